"""A graph that knows its values: each call is interpreted as it is added, for each choice of the sizes.

While only exactly rounded ops lead to a value, it must match bit for bit. After an op that may round
otherwise (a sum, a library function) it has a bound on the error of each element, and goes on only into ops
that can pass that bound along.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np

import tvmlite
from tvmlite import relay
from tvmlite.arith._dtypes import FLOATS
from tvmlite.driver._interpreter import Interpreter, evaluate_op
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.ir._types import with_sizes


class Unsuitable(Exception):
    """The op that was drawn does not apply to the values that were drawn."""


@dataclass(eq=False)
class Value:
    """An input or a constant."""

    expr: relay.Expr
    arrays: list  # One for each choice of sizes.
    is_exact = True

    @property
    def shape(self):
        return self.expr.checked_type.shape

    @property
    def dtype(self):
        return self.expr.checked_type.dtype

    @functools.cached_property
    def errors(self):
        return [np.zeros(array.shape) if self.dtype in FLOATS else array for array in self.arrays]

    def compare(self, got, n, where):
        """Check a result for the nth choice of sizes."""
        got, want = np.asarray(got), self.arrays[n]
        assert (got.shape, got.dtype) == (want.shape, want.dtype), f"{where}: {got.dtype}{got.shape}"
        if got.tobytes() == want.tobytes():
            return
        with np.errstate(all="ignore"):
            right = (got == want) & (np.signbit(got) == np.signbit(want)) | (got != got) & (want != want)
            if not (self.is_exact or right.all()):
                right = np.isinf(self.errors[n]) | (np.abs(got.astype(float) - want) <= self.errors[n])
        assert right.all(), f"{where}: {got[~right][:4]} for {want[~right][:4]}, {(~right).sum()} in all"


@dataclass(eq=False)
class Step(Value):
    """The result of `build(*operands)`."""

    build: Callable
    operands: tuple
    bound: Callable | None  # One of graph_bounds. Without it, the operands must be exact.
    rounds: bool  # Whether two right answers may differ even for exact operands.
    sizes: list

    def __post_init__(self):
        self.is_exact = all(x.is_exact for x in self.operands) and not (self.rounds and self.dtype in FLOATS)
        self._functions = {}
        is_op = isinstance(self.expr, relay.Call) and self.expr.op_name
        self._is_one_op = is_op and list(map(id, self.expr.args)) == [id(x.expr) for x in self.operands]

    def run(self, sizes, *arrays):
        """Interpret the step alone, in the dtypes of these arrays."""
        arrays, dtypes = list(map(np.asarray, arrays)), tuple(array.dtype for array in arrays)
        if self._is_one_op and all(dtype == x.dtype for dtype, x in zip(dtypes, self.operands)):
            return evaluate_op(self.expr, arrays, sizes)  # It need not be built again.
        if dtypes not in self._functions:
            params = [
                relay.var("p", shape=x.shape, dtype=each.name) for x, each in zip(self.operands, dtypes)
            ]
            self._functions[dtypes] = relay.Function(params, self.build(*params))
            assert self._functions[dtypes].checked_type
        return Interpreter(tvmlite.IRModule()).call(self._functions[dtypes], arrays, sizes)

    @functools.cached_property
    def errors(self):
        """Bounds cost more than values, and most results have the same bits. So they wait to be asked for."""
        if self.is_exact:
            return super().errors
        return [self._error(n) for n in range(len(self.sizes))]

    @np.errstate(all="ignore")
    def _error(self, n):
        wide = [x.arrays[n].astype(float) if x.dtype in FLOATS else x.arrays[n] for x in self.operands]
        op, result = functools.partial(self.run, self.sizes[n]), self.arrays[n]
        error = self.bound(op, wide, [x.errors[n] for x in self.operands], result)
        error = np.asarray(error, float)
        return np.where(np.abs(result) + error < float(ml_dtypes.finfo(result.dtype).max), error, np.inf)


class Program:
    """Steps, and the module that returns those which are `shown` or which no other step uses."""

    def __init__(self, sizes, most_elements=math.inf):
        self.sizes, self.most_elements = sizes, most_elements
        self.steps, self.shown = [], set()
        self.anchors = []  # Inputs that the module has even if no step uses them: they tell it the sizes.

    def shapes(self, shape):
        """A shape for each choice of sizes."""
        shapes = [with_sizes(tuple(shape), sizes) for sizes in self.sizes]
        if max(map(math.prod, shapes)) > self.most_elements:
            raise Unsuitable
        return shapes

    def constant(self, array, dtype=None):
        array = np.asarray(array).astype(dtype or array.dtype)
        return Value(relay.const(array, array.dtype.name), [array] * len(self.sizes))

    def call(self, build, *operands, bound=None, rounds=False):
        try:
            expr = build(*(x.expr for x in operands))
            self.shapes(expr.checked_type.shape)
        except TypeCheckError as error:
            raise Unsuitable from error
        step = Step(expr, [], build, operands, bound, rounds, self.sizes)
        if not step.is_exact and (bound is None or step.dtype not in FLOATS):
            raise Unsuitable
        try:
            for n, sizes in enumerate(self.sizes):
                step.arrays.append(step.run(sizes, *(x.arrays[n] for x in operands)))
        except InputError as error:  # An index is out of range, or the op assumes otherwise of the sizes.
            raise Unsuitable from error
        self.steps.append(step)
        return step

    @functools.cached_property
    def inputs(self):
        values = [*self.anchors, *(x for step in self.steps for x in step.operands)]
        return [x for x in dict.fromkeys(values) if isinstance(x.expr, relay.Var)]

    @functools.cached_property
    def outputs(self):
        used = {x for step in self.steps for x in step.operands}
        return [step for step in self.steps if step in self.shown or step not in used]

    @functools.cached_property
    def module(self):
        body = relay.Tuple([x.expr for x in self.outputs])
        return tvmlite.IRModule.from_expr(relay.Function([x.expr for x in self.inputs], body))

    def compare(self, run, what):
        """Check `run(*inputs)` for each choice of sizes."""
        for n, sizes in enumerate(self.sizes):
            results = run(*(x.arrays[n] for x in self.inputs))
            for position, (value, got) in enumerate(zip(self.outputs, results, strict=True)):
                value.compare(got, n, f"{what}, sizes {sizes}, output {position}")

    def only(self, parts):
        """The program with some of its steps, constants and anchors. Inputs stand for what else they read."""
        smaller, copies = Program(self.sizes), {}
        smaller.anchors = [x for x in self.anchors if x in parts]

        def copy(x):
            if x not in copies:
                is_kept = x in parts or isinstance(x.expr, relay.Var)
                name = f"value:{len(copies)}"
                copies[x] = x if is_kept else Value(relay.var(name, shape=x.shape, dtype=x.dtype), x.arrays)
            return copies[x]

        for step in (step for step in self.steps if step in parts):
            operands = map(copy, step.operands)
            copies[step] = smaller.call(step.build, *operands, bound=step.bound, rounds=step.rounds)
        smaller.shown = {copies[step] for step in self.shown if step in parts}
        return smaller

    def parts(self):
        constants = [x for step in self.steps for x in step.operands if isinstance(x.expr, relay.Constant)]
        return list(dict.fromkeys([*self.steps, *constants, *self.anchors]))
