"""Type inference: one walk from the leaves up, asking each op for its result type.

A node's type is cached on the node, and typed subgraphs are skipped, so inference after a pass costs only
what the pass changed. Nodes are rebuilt only to give a type to a variable or a function that had none,
and to give a let's variable the very type of its value.
"""

from typing import Any

from tvmlite.arith._walk import post_order
from tvmlite.errors import TVMError, TypeCheckError, UnsupportedError
from tvmlite.ir._declared import with_exact_lets
from tvmlite.ir._expr import Call, Expr, Function, GlobalVar, If, Let, Tuple, TupleGetItem, Var
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import LINK, WEIGHT_TYPES, Op
from tvmlite.ir._origin import described, raised_at
from tvmlite.ir._printer import excerpt
from tvmlite.ir._traversal import let_values, operands, unbound_among
from tvmlite.ir._types import FuncType, TensorType, TupleType, Type, match_types, with_sizes


def infer_expr(expr: Expr) -> Any:
    """`expr` with every node typed."""
    return _Inference(expr, {}).run(expr)


def infer_module(module: IRModule) -> IRModule:
    """`module` with every node typed. Callees go first; a recursive function must declare its type."""
    if all(_is_final(function, module) for _, function in module._graphs()):
        return module._but({})
    signatures = {name: _declared_type(function) for name, function in module._graphs()}

    def callees(function: Any) -> list[Any]:
        if function is module:
            return [function for _, function in module._graphs()]
        names = (node.name_hint for node in _untyped_nodes(function, module) if isinstance(node, GlobalVar))
        return [module[name] for name in names if name in signatures]

    names_of = module._names_by_function()
    order: list[Any] = post_order(module, callees)[:-1]
    typed: dict[Function, Function] = {}
    for function in order:
        typed[function] = _Inference(module, signatures).run(function)
        signatures.update(dict.fromkeys(names_of[function], typed[function]._type))
    return module._but({name: typed[function] for name, function in module._graphs()})


def _declared_type(function: Function) -> Type | None:
    params = [param._type for param in function.params if param._type]
    complete = len(params) == len(function.params)
    return FuncType(params, function.ret_type) if complete and function.ret_type else None


def _is_final(node: Expr, program: Expr | IRModule) -> bool:
    """A type is checked again once an op is redefined; and in a module, if it rests on a global function."""
    if node._type is None or node._typed_in < Op._edition:
        return False
    return not (node._uses_globals and isinstance(program, IRModule))


def _untyped_nodes(root: Expr, program: Expr | IRModule) -> list[Expr]:
    return post_order(root, lambda node: () if _is_final(node, program) else node.children)


class _Inference:
    def __init__(self, program: Expr | IRModule, signatures: dict[str, Type | None]) -> None:
        self.program = program
        self.signatures = signatures
        self.done: dict[Expr, Expr] = {}
        self.has_loose_lets = False  # One whose variable is declared with other sizes than its value has.

    def run(self, root: Any) -> Any:
        order = _untyped_nodes(root, self.program)
        values = let_values(order)
        for node in order:
            if _is_final(node, self.program):
                self.done[node] = node
                continue
            try:
                if isinstance(node, Var):
                    value = self.done.get(values.get(node, node))
                    self.done[node] = node if value is None else Var(node.name_hint, self.type_of(value))
                else:
                    self.done[node] = self.typed(node)
            except (TVMError, TypeError, ValueError, IndexError, OverflowError) as error:
                kind = UnsupportedError if isinstance(error, UnsupportedError) else TypeCheckError
                lines = [
                    f"{self.describe(node)}{error}",
                    described(raised_at(error), "The op's definition failed"),
                    described(node._origin, "It was made"),
                    excerpt(self.program, node),
                ]
                if node._typed_in < Op._edition:
                    lines.append("It was well typed until an op was defined again. Make the graph again too.")
                located = kind("\n".join(filter(None, lines)))
                located._node = node
                raise located from None
        self.type_of(typed := self.done[root])
        return (
            infer_expr(with_exact_lets(typed))
            if self.has_loose_lets and not isinstance(typed, Function)
            else typed
        )

    def describe(self, node: Expr) -> str:
        if not isinstance(node, Call):
            return ""
        callee = node.op_name or (f"@{node.op.name_hint}" if isinstance(node.op, GlobalVar) else "a function")
        types = ", ".join(str(self.done[arg]._type or "no type") for arg in node.args)
        return f"cannot apply {callee} to ({types}): "

    def type_of(self, node: Any) -> Type:
        if node._type is None:
            raise TypeCheckError(
                f"the type of %{node.name_hint} cannot be inferred; give it one, as in "
                f"relay.var({node.name_hint!r}, shape=(2, 3), dtype='float32')"
            )
        return node._type

    def typed(self, node: Expr) -> Expr:
        if isinstance(node, GlobalVar):
            return self.typed_global(node)
        if isinstance(node, Call) and isinstance(node.op, Op):
            self.type_weights(node)
        node = node.with_children([self.done[child] for child in node.children])
        if isinstance(node, Call) and isinstance(node.op, Op) and node.op._is_redefined:
            node = _with_current_attrs(node)
        link = node.op.get_attr(LINK) if isinstance(node, Call) and isinstance(node.op, Op) else None
        if link and isinstance(self.program, IRModule):
            node = link(node, self.program)
        if isinstance(node, Function) and self.has_loose_lets:
            node = node.with_body(infer_expr(with_exact_lets(node.body, node.params)))
        types = [self.type_of(child) for child in node.children]
        type_ = _rule(node, types)
        if isinstance(node, Let) and types[0] != types[1]:
            # A copy takes the type, so that the caller's node is never skipped as finished.
            node, self.has_loose_lets = Let(node.var, node.value, node.body)._for(node), True
        if isinstance(node, Function) and node.ret_type != types[-1]:
            node = Function(node.params, node.body, types[-1], attrs=node.attrs)._for(node)
        uses_globals = link is not None or any(child._uses_globals for child in node.children)
        node.__dict__.update(_type=type_, _uses_globals=uses_globals, _typed_in=Op._edition)
        return node

    def typed_global(self, node: GlobalVar) -> Expr:
        name = node.name_hint
        if isinstance(self.program, IRModule) and self.program._loops(name):
            raise TypeCheckError(f"@{name} is a PrimFunc, which fills its results; call it with call_tir")
        if name not in self.signatures:
            raise TypeCheckError(f"there is no function @{name} here; add it to the module and run InferType")
        if self.signatures[name] is None:
            raise TypeCheckError(f"@{name} is recursive, so it needs typed parameters and a return type")
        return node if node._type == self.signatures[name] else GlobalVar(name, self.signatures[name])

    def type_weights(self, call: Call) -> None:
        """Give untyped weights the types that the op expects beside its first argument."""
        untyped = [arg for arg in call.args[1:] if isinstance(arg, Var) and self.done[arg]._type is None]
        if untyped and (rule := call.op.get_attr(WEIGHT_TYPES)):
            for arg, type_ in zip(call.args[1:], rule(self.type_of(self.done[call.args[0]]), call.attrs)):
                if isinstance(arg, Var) and arg in untyped:
                    self.done[arg] = Var(arg.name_hint, type_)


def _with_current_attrs(call: Call) -> Expr:
    """The call may be older than its op's list of attributes."""
    attrs = call.op._complete_attrs(call.attrs)
    return call if attrs == call.attrs else Call(call.op, call.args, attrs)._for(call)


def _rule(node: Expr, types: list[Type]) -> Type:
    """The type of `node`, from the types of its children."""
    match node, types:
        case Call(op=Op() as op), _:
            return op._result_type(tuple(types), node.attrs)
        case Call(), [*arguments, FuncType() as callee]:
            return with_sizes(callee.ret_type, match_types(callee.arg_types, arguments))
        case Call(), _:
            raise TypeCheckError(f"only ops and functions can be called, not a {types[-1]}")
        case Tuple(), _:
            return TupleType(types)
        case TupleGetItem(), [TupleType(fields=fields)] if 0 <= node.index < len(fields):
            return fields[node.index]
        case TupleGetItem(), _:
            raise TypeCheckError(f"{types[0]} has no field {node.index}")
        case Let(), [value, declared, body]:
            return with_sizes(body, match_types([declared], [value]))
        case If(), [condition, first, second]:
            if condition != TensorType((), "bool"):
                raise TypeCheckError(f"a condition is a scalar bool, not {condition}; for tensors use where")
            if first != second:
                raise TypeCheckError(f"both branches of an if must have one type, not {first} and {second}")
            return first
    assert isinstance(node, Function)
    # The functions inside it have passed this check already.
    if unbound := unbound_among(post_order(node.body, operands), node.params):
        name = unbound[0].name_hint
        advice = (
            f"Its parameter %{name} is another variable: each call of relay.var makes a new one. If you ran "
            "that call again, make the graph again too."
            if any(param.name_hint == name for param in node.params)
            else "There are no closures: add it to the parameters."
        )
        raise TypeCheckError(f"a function uses %{name}, which is not one of its parameters. {advice}")
    if node.ret_type is not None:
        match_types([node.ret_type], types[-1:])
    return FuncType(types[:-1], types[-1])
