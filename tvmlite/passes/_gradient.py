"""FirstOrderGradient: make a function return its gradients beside its value, by reverse-mode differentiation.

The gradient of a node says how much the sum of the function's result changes with each element of the node.
At the result it is all ones. The pass visits each node after all of its users, adds up the shares that they
gave it, and asks the op's rule (ops/_gradients.py) for the shares of its arguments. An op with no rule is
unfolded from its formula into ops that have one (ops/_unfold.py), and the walk goes on through those.

>>> from tvmlite import IRModule, relay
>>> x = relay.var("x", shape=())
>>> show(FirstOrderGradient()(IRModule.from_expr(relay.exp(x) + x)))
def @main(%x: float32) -> (float32, (float32,)) {
  %0 = exp(%x);
  %1 = add(%0, %x);
  %2 = ones_like(%1);
  %3 = multiply(%2, %0);
  %4 = add(%2, %3);
  %5 = (%4,);
  (%1, %5)
}
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tvmlite import ops as op
from tvmlite._messages import did_you_mean
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir._declared import as_declared
from tvmlite.ir._expr import Call, Expr, Function, GlobalVar, If, Tuple, TupleGetItem, unwrapped
from tvmlite.ir._infer import infer_expr, infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import GRADIENT, Op
from tvmlite.ir._traversal import operands
from tvmlite.ir._types import TupleType, match_types, tensor_types
from tvmlite.ir.transform import ModulePass, Pass, register_pass
from tvmlite.ops._gradients import added
from tvmlite.ops._unfold import NoFormula, tensors_in, unfolded
from tvmlite.passes._inline import inlined_functions

_MODES = ("first_order", "higher_order")

_Path = tuple[int, ...]  # The fields that lead to one tensor in nested tuples.


class _Sweep:
    """One walk from a function's result back to its parameters."""

    def __init__(self, function: Function) -> None:
        self.shares: dict[Expr, dict[_Path, list[Expr]]] = defaultdict(lambda: defaultdict(list))
        # Whether each node depends on a float parameter. No other node needs a gradient, or a rule.
        self.varies: dict[Expr, bool] = {param: _holds_floats(param) for param in function.params}
        self.waiting: list[Expr] = []  # Each node lies above its arguments.
        self.enter(function.body)
        for path, result in tensors_in(function.body):
            self.give(function.body, path, op.ones_like(result))
        while self.waiting:
            if (node := self.waiting.pop()) in self.shares:
                self.pass_on(node)
                del self.shares[node]

    def enter(self, root: Expr) -> None:
        for node in post_order(root, lambda node: () if node in self.varies else operands(node)):
            if node not in self.varies:
                self.varies[node] = any(self.varies[child] for child in operands(node))
                self.waiting.append(node)

    def give(self, node: Expr, path: _Path, share: Expr) -> None:
        if self.varies[node] and share.checked_type.dtype in FLOATS:
            self.shares[node][path].append(share)

    def pass_on(self, node: Expr) -> None:
        if isinstance(node, Call) and isinstance(node.op, Op) and node.op.has_attr(GRADIENT):
            for arg, share in _by_rule(node, self.gradient_of(node)):
                for path, tensor in tensors_in(share):
                    self.give(arg, path, tensor)
            return
        source = self.source_of(node)
        for path, shares in self.shares[node].items():
            self.give(*source(path), functools.reduce(added, shares))

    def source_of(self, node: Expr) -> Callable[[_Path], tuple[Expr, _Path]]:
        """For a node with no rule: where each of its tensors comes from, unchanged."""
        match node:
            case Tuple():
                return lambda path: (node.fields[path[0]], path[1:])
            case TupleGetItem():
                return lambda path: (node.tuple_value, (node.index, *path))
            case Call(op=Op()):
                self.enter(simpler := _simpler(node))
                return lambda path: (simpler, path)
            case If():
                raise UnsupportedError(
                    "gradients are first-order, and do not pass through an `if`; choose with relay.where"
                )
        raise UnsupportedError("gradients are first-order, and do not pass through recursion; unroll it")

    def gradient_of(self, node: Expr) -> Expr:
        """The sum of the shares that `node` was given, or zeros for a tensor that got none."""
        shares = self.shares[node]
        totals = (
            functools.reduce(added, shares[path]) if path in shares else op.zeros_like(tensor)
            for path, tensor in tensors_in(node)
        )
        return _nested(node.checked_type, totals)


def _holds_floats(value: Expr) -> bool:
    return any(tensor.dtype in FLOATS for tensor in tensor_types(value.checked_type))


def _nested(type_: Any, tensors: Iterator[Expr]) -> Expr:
    if isinstance(type_, TupleType):
        return Tuple([_nested(field, tensors) for field in type_.fields])
    return next(tensors)


def _simpler(call: Call) -> Expr:
    try:
        return unfolded(call)
    except NoFormula as reason:
        raise UnsupportedError(
            f"{call.op_name} has no gradient rule, and none follows from its formula: {reason}. "
            f"Give it one with relay.op.register_gradient({call.op_name!r}, rule)."
        ) from None


def _by_rule(call: Call, grad: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Each argument with its share. The rule may be a user's, so what it returns is checked."""
    shares = call.op.get_attr(GRADIENT)(call, grad)
    if not isinstance(shares, Sequence | Tuple) or len(shares) != len(call.args):
        raise TypeCheckError(
            f"the gradient rule of {call.op_name} must return a list with one gradient for each of its "
            f"{len(call.args)} argument(s)"
        )
    for number, arg in enumerate(call.args):
        if (share := unwrapped(shares[number])) is None or not _holds_floats(arg):
            continue
        try:
            if not isinstance(share, Expr):
                raise TypeCheckError(f"expected an expression or None, got a {type(share).__name__}")
            match_types([arg.checked_type], [share.checked_type])
        except TypeCheckError as error:
            raise TypeCheckError(
                f"the gradient rule of {call.op_name} is wrong for argument {number}: {error}. A gradient "
                "has the type of its argument; relay.collapse_sum_like sums over axes that were broadcast."
            ) from None
        yield arg, as_declared(share, arg.checked_type)


def _with_gradients(function: Function) -> Function:
    """For a typed function with its calls and lets inlined."""
    if not _holds_floats(function.body):
        raise TypeCheckError(
            f"only floats have gradients, and the result is {function.body.checked_type}; use float tensors"
        )
    gradients = map(_Sweep(function).gradient_of, function.params)
    return infer_expr(Function(function.params, Tuple([function.body, Tuple(gradients)])))


def gradient(expr: Expr, mod: IRModule | None = None, mode: str = "higher_order") -> Function:
    """A function with the parameters of `expr` that returns `(value, (gradient of each parameter, ...))`.

    The gradients are those of the sum of all floats in the value. `expr` is a function, or the GlobalVar of
    one in `mod`, which also holds the functions that it calls. TVM's two modes, "first_order" and
    "higher_order", agree on programs without `if` and recursion; those two are refused in either mode.
    """
    if mode not in _MODES:
        raise InputError(f"there is no mode {mode!r}.{did_you_mean(mode, _MODES)} Use one of {_MODES}.")
    if not isinstance(expr, Function | GlobalVar) or not isinstance(mod, IRModule | None):
        raise InputError(
            "gradient takes a function, and perhaps its module: gradient(relay.Function(params, loss)), or "
            "gradient(mod['main'], mod)"
        )
    module = IRModule() if mod is None else mod.clone()
    name = "main"
    while name in module:
        name += "_"
    module[name] = module._graph(expr) if isinstance(expr, GlobalVar) else expr
    return _with_gradients(inlined_functions(infer_module(module), [name])[name])


@register_pass
def FirstOrderGradient() -> Pass:
    """Make each function of a module return `(value, (gradient of each parameter, ...))`."""

    def transform(mod: IRModule, _: Any) -> IRModule:
        functions = inlined_functions(infer_module(mod), [name for name, _ in mod._graphs()])
        return mod._but({name: _with_gradients(function) for name, function in functions.items()})

    return ModulePass(transform, 0, "FirstOrderGradient")
