"""Reading an `@R.function`. A binding only names a node of the graph, which is typed on its own line."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Const
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir._expr import Call, Expr, Function, GlobalVar, If, TupleGetItem, Var, as_operands, unwrapped
from tvmlite.ir._infer import infer_expr, infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import LINK, Op
from tvmlite.ir._types import FuncType, TupleType, Type, tensor_types
from tvmlite.relax._block_builder import as_expr
from tvmlite.script import _relax_types
from tvmlite.script._evaluator import Evaluator, is_namespace
from tvmlite.script._module import Deferred
from tvmlite.script._relax_ops import Ops
from tvmlite.script._relax_types import as_type, check_type, size_from
from tvmlite.script._source import Definition
from tvmlite.tir._expression_printer import identifier
from tvmlite.tir._nodes import PrimFunc

ANONYMOUS = "?"  # As the name of a `T.SizeVar`: a size that equals no other.
_MAKING_SIZES = ("int32", "int64", "SizeVar", "Var", "var", "min", "max")
_MOST_ITEMS = 100_000
_LONGEST_CHAIN = 64  # Of functions that each wait, on Python's stack, for the type of the next.


@dataclass(frozen=True)
class Dataflow:
    """What `R.dataflow()` gives."""


@dataclass(frozen=True)
class Outputs:
    """What `R.output(...)` gives."""


@dataclass(frozen=True)
class FunctionAttrs:
    values: Mapping[str, Any]


class _Siblings:
    """The functions of a class, as `cls` shows them. Each is read when it is first needed."""

    def __init__(self, waiting: Mapping[str, Deferred], module: IRModule, class_name: str) -> None:
        self.waiting, self.module, self.class_name = waiting, module, class_name
        self.parsers: dict[str, Parser] = {}
        self.depth = 0
        self.stored = {identifier(name): name for name, _ in module.items()}

    def parser(self, key: str) -> Parser:
        if key not in self.parsers:
            self.parsers[key] = Parser(self.waiting[key].definition, self.waiting[key].options, self)
        return self.parsers[key]

    def member(self, key: str) -> Any:
        if key in self.waiting:
            if self.depth == _LONGEST_CHAIN:
                raise UnsupportedError(
                    f"calls to later functions go at most {_LONGEST_CHAIN} deep; define {key} before its "
                    "callers, or declare its result type"
                )
            self.depth += 1
            type_ = self.parser(key).type()
            self.depth -= 1
            return GlobalVar(self.parser(key).name, type_)
        if (name := key if key in self.module else self.stored.get(key)) is None:
            raise InputError(
                f"{self.class_name} has no {key!r}.{did_you_mean(key, [*self.stored, *self.waiting])}"
            )
        return self.module._loops(name) or GlobalVar(name, self.module[name].checked_type)


def read_functions(waiting: Mapping[str, Deferred], module: IRModule, class_name: str) -> None:
    siblings = _Siblings(waiting, module, class_name)
    module.update({siblings.parser(key).name: siblings.parser(key).function() for key in waiting})
    module.update(infer_module(module))


class Parser(Evaluator):
    """Reads the signature when it is made, and the body when it is asked for the `function`."""

    def __init__(
        self,
        definition: Definition,
        options: Mapping[str, Any],
        siblings: _Siblings | None = None,
        sizes: Mapping[str, Size] | None = None,
    ) -> None:
        super().__init__(definition.source, definition.names, definition.is_python)
        self.node, self.siblings, self.sizes = definition.node, siblings, dict(sizes or {})
        self.attrs: dict[str, Any] = {"Private": 1} if options.get("private") else {}
        if siblings:
            self.names[siblings.class_name] = siblings
        self.body = self.after_declarations(self.node.body)
        self.name = self.node.name
        # A name that is no identifier prints as "global_symbol".
        if (symbol := str(self.attrs.get("global_symbol"))) != self.name == identifier(symbol) and siblings:
            self.name = self.attrs.pop("global_symbol")
        self.params = self.parameters(self.node.args)
        self.declared: Any = self.node.returns and self.annotation(self.node.returns)
        self.is_begun = False
        self.result: Function | None = None

    def after_declarations(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """Read the sizes and attributes that open the body. The signature's strings may name those sizes."""
        params = {arg.arg for arg in self.node.args.args}
        for count, statement in enumerate(body):
            nodes = list(ast.walk(statement))
            called = {getattr(node.func, "attr", "") for node in nodes if isinstance(node, ast.Call)}
            is_declaration = called <= {*_MAKING_SIZES, "func_attr"} and isinstance(
                statement, ast.Assign | ast.Expr
            )
            if not is_declaration or any(getattr(node, "id", None) in params for node in nodes):
                return body[count:]
            self.statement(statement)
        return []

    def parameters(self, arguments: ast.arguments) -> list[Var]:
        if (
            arguments.vararg
            or arguments.kwarg
            or arguments.kwonlyargs
            or arguments.posonlyargs
            or arguments.defaults
        ):
            raise self.source.error(self.node, "a function has plain parameters, with no defaults and no *")
        params: dict[str, Var] = {}
        for arg in arguments.args:
            type_ = arg.annotation and self.annotation(arg.annotation)
            if not isinstance(type_, Type):
                example = f"{arg.arg}: R.Tensor(('n', 4), 'float32')"
                raise self.source.error(arg, f"a parameter needs a shape and a dtype, as in {example}")
            if arg.arg in params:
                raise self.source.error(arg, f"two parameters are called {arg.arg}")
            params[arg.arg] = Var(arg.arg, type_)
        self.names.update(params)
        return list(params.values())

    def annotation(self, node: ast.expr) -> Any:
        with self.source.located(node):
            return as_type(self.value(node))

    def type(self) -> Type:
        """The function's type, for a call to it. The body is read only if the signature does not say."""
        params = [param.checked_type for param in self.params]
        is_declared = self.result is None and isinstance(self.declared, Type)
        if is_declared and (self.is_begun or _symbols_in([self.declared]) <= _symbols_in(params)):
            return FuncType(params, self.declared)
        if self.result is None and self.is_begun:
            raise TypeCheckError(f"{self.name} is recursive, so it needs a result type: -> R.Tensor(...)")
        return self.function().checked_type

    def function(self) -> Function:
        if self.result is None:
            self.is_begun = True
            *steps, last = self.body or [self.node]
            self.statements(steps)
            if not isinstance(last, ast.Return) or last.value is None:
                raise self.source.error(last, f"{self.name} must end by returning its result")
            with self.source.located(last):
                body = self.expression(last.value)
                if self.declared:
                    check_type(self.declared, body.checked_type)
                self.result = infer_expr(Function(self.params, body, attrs=self.attrs))._called(self.name)
        return self.result

    def expression(self, node: ast.expr) -> Expr:
        with self.source.located(node):
            return infer_expr(as_expr(_plain(self.value(node))))

    def statements(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            self.statement(node)

    def statement(self, node: ast.stmt) -> None:
        with self.source.located(node):
            match node:
                case ast.Assign(targets=[target]):
                    self.bind(target, self.value(node.value))
                case ast.AnnAssign(value=ast.expr() as written):
                    check_type(
                        self.annotation(node.annotation), (value := self.expression(written)).checked_type
                    )
                    self.bind(node.target, value)
                case ast.With(items=[item]) if self.value(item.context_expr) == Dataflow():
                    self.dataflow(node.body)
                case ast.If():
                    self.branches(node)
                case ast.FunctionDef():
                    self.names[node.name] = self.local_function(node)
                case ast.Pass() | ast.Expr(value=ast.Constant()):
                    pass
                case ast.Expr():
                    self.effect(self.value(node.value))
                case ast.Return():
                    raise InputError(
                        "return comes once, as the function's last line; in an if, assign instead"
                    )
                case _:
                    raise InputError(
                        "a graph function holds only assignments, `with R.dataflow()`, if and def; to repeat "
                        "something, use relax.BlockBuilder"
                    )

    def effect(self, value: Any) -> None:
        if isinstance(value, Outputs):
            raise InputError("R.output goes on the last line of a `with R.dataflow()` block")
        if not isinstance(value, FunctionAttrs):
            raise InputError("nothing uses this value, and calls have no side effects; give it a name")
        self.attrs |= value.values

    def dataflow(self, body: list[ast.stmt]) -> None:
        """Of the names that the block binds, only its outputs are seen after it."""
        *steps, last = body
        outputs = {}
        with self.scope():
            self.statements(steps)
            match last:
                case ast.Expr(value=ast.Call(args=args) as call) if isinstance(self.value(call), Outputs):
                    for arg in args:
                        if not isinstance(arg, ast.Name):
                            raise self.source.error(arg, "R.output takes names; give this value one first")
                        outputs[arg.id] = self.names[arg.id]
                case _:
                    self.statement(last)
            hidden = {name: _Hidden(name) for name in self.names.maps[0] if name not in self.names.parents}
        self.names.update(hidden | outputs)

    def branches(self, node: ast.If) -> None:
        target, other = _assigned(node.body), _assigned(node.orelse)
        if target is None or other is None or target.id != other.id:
            raise InputError("an if needs an else, and both must end by assigning to the same name")
        parts = [self.expression(node.test)]
        for body in (node.body, node.orelse):
            with self.scope():
                self.statements(body)
                parts.append(self.expression(target))
        self.bind(target, infer_expr(If(*parts)))

    def local_function(self, node: ast.FunctionDef) -> Function:
        definition = Definition(node, self.source, self.names, self.is_python, in_class=True)
        decorators = [self.value(each) for each in node.decorator_list]
        deferred = self.call(decorators[0], [definition], {}) if len(decorators) == 1 else None
        if not isinstance(deferred, Deferred):
            raise InputError("a function inside a graph function takes the decorator @R.function")
        return Parser(definition, deferred.options, self.siblings, self.sizes).function()

    def bind(self, target: ast.expr, value: Any) -> None:
        if not isinstance(target, ast.Name):
            if isinstance(value, Expr) and isinstance(value.checked_type, TupleType):
                value = [infer_expr(TupleGetItem(value, n)) for n in range(len(value.checked_type.fields))]
        elif isinstance(value, Expr) or (
            isinstance(value, tuple) and any(isinstance(x, Expr) for x in value)
        ):
            value = infer_expr(as_expr(_plain(value)))._called(target.id)
        elif isinstance(value, Dim) and value == _dims.symbol(ANONYMOUS):
            value = _dims.any_size()
        super().bind(target, value)
        if isinstance(target, ast.Name) and isinstance(value, Dim):
            self.sizes[target.id] = self.names[target.id]

    def value(self, node: ast.expr) -> Any:
        if getattr(node, "id", None) == "metadata" and "metadata" not in self.names:
            raise self.source.error(
                node, "this constant's data was left out; use script(show_meta=True), or pass metadata in"
            )
        if isinstance(value := super().value(node), _Hidden):
            raise self.source.error(node, f"{value.name} is inside a dataflow block; list it in R.output")
        return value

    def attribute(self, owner: Any, name: str, written: str) -> Any:
        if isinstance(owner, _Siblings):
            return owner.member(name)
        if isinstance(owner, Ops):
            return owner.__getattr__(name)
        if is_namespace(owner) and "_OPS" in vars(owner) and name not in (*owner.__all__, *owner._ABSENT):
            return owner._OPS.__getattr__(name)
        return super().attribute(owner, name, written)

    def subscript(self, owner: Any, index: Any) -> Any:
        if not isinstance(owner, Expr):
            return owner[_plain(index)]
        if not isinstance(type_ := owner.checked_type, TupleType) or type(index := _plain(index)) is not int:
            raise TypeCheckError(
                "[] takes a field of a tuple by its number; for a tensor, use R.strided_slice"
            )
        return infer_expr(TupleGetItem(owner, index + len(type_.fields) if index < 0 else index))

    def operate(self, operation: str, *operands: Any) -> Any:
        if not any(isinstance(each, Expr) for each in operands):
            return super().operate(operation, *operands)
        if operation == "if_then_else":
            return infer_expr(If(*map(as_expr, _plain(operands))))
        op = Op.get("mod" if operation == "floor_mod" else operation)  # As in Relax.
        return infer_expr(Call(op, as_operands(_plain(operands))))

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if isinstance(function, PrimFunc):
            raise TypeCheckError(f"{function.name} is a PrimFunc, which fills its results; use R.call_tir")
        arguments, keywords = _plain([arguments, keywords])
        for name in ("dtype", "out_dtype"):  # TVM 0.19 prints "void" where none was given.
            keywords |= {name: None} if keywords.get(name) == "void" else {}
        if function is _relax_types.Tensor:
            arguments = list(map(self.with_sizes, arguments))
            keywords = {name: self.with_sizes(value) for name, value in keywords.items()}
        elif isinstance(function, Expr):
            arguments = list(map(as_expr, arguments))
        result = unwrapped(super().call(function, arguments, keywords))
        return self.linked(result) if isinstance(result, Expr) else result

    def with_sizes(self, value: Any) -> Any:
        return [size_from(size, self.sizes) for size in value] if isinstance(value, list | tuple) else value

    def linked(self, value: Expr) -> Expr:
        """Typed, and pointed at the module's PrimFunc if it names one."""
        value = infer_expr(value)
        link = value.op.get_attr(LINK) if isinstance(value, Call) and value.op_name else None
        return link(value, self.siblings.module) if link and self.siblings else value


@dataclass(frozen=True)
class _Hidden:
    name: str


def _symbols_in(types: Sequence[Type]) -> set[Any]:
    return set(_dims.symbols_in(size for each in tensor_types(TupleType(types)) for size in each.shape))


def _assigned(body: list[ast.stmt]) -> ast.Name | None:
    """The name that the last statement binds."""
    match body[-1:]:
        case [ast.Assign(targets=[ast.Name() as target]) | ast.AnnAssign(target=ast.Name() as target)]:
            return target
        case [ast.If(body=inner)]:
            return _assigned(inner)
    return None


def _plain(value: Any) -> Any:
    """`value`, with Python's numbers for `T.int64(4)` and the like."""
    count = 0

    def convert(item: Any) -> Any:
        nonlocal count
        if (count := count + 1) > _MOST_ITEMS:
            raise UnsupportedError(f"a value holds at most {_MOST_ITEMS:,} items; pass an array in by name")
        if isinstance(item, list | tuple):
            return (list if isinstance(item, list) else tuple)(map(convert, item))
        if isinstance(item, dict):
            return dict(zip(item, map(convert, item.values())))
        return item.value.item() if isinstance(item, Const) else item

    return convert(value)
