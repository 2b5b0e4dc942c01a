"""An ONNX graph that grows a node at a time, and knows the value of every tensor in it.

onnxruntime runs each node as it is added, in two runs with their own data and symbolic sizes. It also runs it
on copies of the operands that carry noise, a little more than rounding would add. How far the noise moves a
result is the tolerance for that result. A node that it moves far, such as a Floor next to a whole number, is
left out.
"""

import functools
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_models import onnxruntime_session
from onnxruntime.capi import onnxruntime_pybind11_state as ort

RUNS = range(2)
OPSETS = range(9, 29)  # onnxruntime reads none that is later.
FLOATS = ("float16", "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPES = (*FLOATS, *INTEGERS, "bool")
REJECTIONS = (ort.Fail, ort.InvalidArgument, ort.InvalidGraph, ort.NotImplemented, ort.RuntimeException)

# For each float: the noise of one node, and the most that may build up, over the tensor's largest magnitude.
_NOISE = {"float16": (1e-3, 2e-2), "float32": (2e-6, 2e-4), "float64": (1e-13, 1e-6)}
_MOST_ELEMENTS, _LARGEST = 3000, 2000
# ONNX does not define these on an empty tensor, and onnxruntime dies of the second.
_NEED_A_MEAN = {"ReduceMean", "InstanceNormalization"}
_NEVER_ROUND = {
    "Abs", "Cast", "CastLike", "Ceil", "CenterCropPad", "Clip", "Concat", "Constant", "ConstantOfShape",
    "DepthToSpace", "Dropout", "Expand", "EyeLike", "Flatten", "Floor", "Gather", "GatherElements",
    "GatherND", "GlobalMaxPool", "Hardmax", "Identity", "Max", "MaxPool", "Min", "Neg", "OneHot", "Pad",
    "ReduceMax", "ReduceMin", "Relu", "Reshape", "Round", "Scatter", "Sign", "Slice", "SpaceToDepth", "Split",
    "Squeeze", "ThresholdedRelu", "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze", "Where",
}  # fmt: skip


class Unfit(Exception):
    """The node cannot be added: onnxruntime rejects it, or its result is no good for comparing."""


def sizes_in(run, shape):
    """A size is an int if both runs share it, and otherwise a pair."""
    return tuple(size if isinstance(size, int) else size[run] for size in shape)


def least(size):
    return size if isinstance(size, int) else min(size)


def is_fixed(*sizes):
    return all(isinstance(size, int) for size in sizes)


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _magnitude(array):
    return float(np.abs(array[np.isfinite(array)].astype("float64")).max(initial=1))


@dataclass(eq=False)
class Value:
    name: str
    runs: list  # For each run: the array, and two copies with opposite noise.
    is_constant: bool = False  # Whether it depends on no input.
    is_stored: bool = False  # As an initializer.

    def __post_init__(self):
        self.arrays = first, second = [copies[0] for copies in self.runs]
        if first.ndim != second.ndim:
            raise Unfit("rank depends on sizes")
        self.shape = [a if a == b else (a, b) for a, b in zip(first.shape, second.shape)]
        self.dtype, self.rank = first.dtype.name, first.ndim

    def spread(self, run):
        """How far the noise has moved any element."""
        plain, *noisy = self.runs[run]
        if self.dtype not in FLOATS:
            return 0 if all(np.array_equal(plain, each) for each in noisy) else np.inf
        moves = np.abs(np.array(noisy, "float64") - plain)
        moves = np.where((noisy == plain) | (np.isnan(noisy) & np.isnan(plain)), 0, moves)
        return np.inf if np.isnan(moves).any() else moves.max(initial=0)

    def declared(self):
        shape = [size if is_fixed(size) else "n{}_{}".format(*size) for size in self.shape]
        return helper.make_tensor_value_info(self.name, code_of(self.dtype), shape)


@functools.cache
def schema_of(op_type, opset):
    """The names of an operator's inputs and attributes, and the dtypes of its first input; or None."""
    if not onnx.defs.has(op_type, opset) or (schema := onnx.defs.get_schema(op_type, opset)).deprecated:
        return None
    allowed = schema.inputs[0].types if schema.inputs else ()
    dtypes = [x for x in DTYPES if f"tensor({onnx.TensorProto.DataType.Name(code_of(x)).lower()})" in allowed]
    return [each.name for each in schema.inputs], set(schema.attributes), dtypes


def _reads(node):
    inner = [name for each in node.attribute for child in each.g.node for name in child.input]
    return [name for name in (*node.input, *inner) if name]


class Graph:
    """`g.Add(x, y)` adds a node and returns its Value, or raises Unfit.

    A keyword becomes an attribute or an input, as the opset has it, and is dropped if the opset has neither.
    """

    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.rng.choice([*OPSETS, *OPSETS[4:], *OPSETS[-6:]])
        self.usual_dtype = self.rng.choice(["float32"] * 6 + ["float64", "float16", "int32", "int64"])
        self.symbols = []
        if self.chance(0.5):
            self.symbols = [tuple(self.rng.sample(range(2, 8), 2)) for _ in range(2)]
            self.symbols += [(self.rng.randint(2, 5), self.rng.choice([1, 1, 1, 0]))] * self.chance(0.4)
        self.nodes, self.values, self.pool, self.unfit = [], {}, [], Counter()

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def one_of(self, *choices):
        return self.rng.choice(choices)

    def maybe(self, *choices):
        """One of these, or None, which leaves an attribute or an input out."""
        return self.rng.choice(choices) if self.chance(0.6) else None

    # Operands.

    def size(self):
        if self.symbols and self.chance(0.35):
            return self.rng.choice(self.symbols)
        return self.one_of(1, 2, 2, 3, 3, 4, 4, 5, 6, 8, self.one_of(7, 16, 17, 33))

    def tensor(self, shape, dtype, low=None, high=None, stored=0.5):
        """A new input or, with the probability `stored`, a constant. `low` and `high` are included."""
        is_quarters = self.chance(0.3)  # These make ties, zeros and halves.

        def draw(shape):
            if dtype not in FLOATS:
                first = (0 if dtype[0] in "ub" else -9) if low is None else low
                last = (1 if dtype == "bool" else 9) if high is None else high
                return self.numbers.integers(first, last + 1, shape)
            if low is not None:
                return self.numbers.uniform(low, high, shape)
            return (
                self.numbers.integers(-10, 11, shape) / 4 if is_quarters else self.numbers.normal(size=shape)
            )

        return self.given([np.asarray(draw(sizes_in(run, shape))).astype(dtype) for run in RUNS], stored)

    def given(self, arrays, stored=0.5):
        if arrays[0].shape == arrays[1].shape and self.chance(stored):
            return self.constant(arrays[0])
        return self._keep(Value(f"x{len(self.values)}", [[array] * 3 for array in arrays]))

    def weight(self, shape, dtype, low=-1, high=1):
        return self.tensor(shape, dtype, *((low, high) if dtype in FLOATS else ()), stored=0.85)

    def constant(self, value, dtype=None):
        array = np.asarray(value, dtype)
        if self.chance(0.15):
            return self.add("Constant", value=numpy_helper.from_array(array), pooled=False)
        return self._keep(Value(f"w{len(self.values)}", [[array] * 3] * 2, is_constant=True, is_stored=True))

    def _keep(self, value):
        self.values[value.name] = value
        return value

    def pick(self, op_type, ranks=range(6), dtypes=DTYPES, shape=None):
        """A first operand for this operator: a recent result if one fits, or else a new input."""
        dtypes = [dtype for dtype in self.schema(op_type)[2] if dtype in dtypes]
        fitting = [x for x in self.pool if x.dtype in dtypes and x.rank in ranks]
        if fitting and self.chance(0.9):
            return fitting[-1] if self.chance(0.6) else self.rng.choice(fitting)
        if not dtypes:
            raise Unfit("not in this opset")
        usual = next((x for x in (self.usual_dtype, "float32") if x in dtypes), None)
        dtype = usual if usual and self.chance(0.85) else self.rng.choice(dtypes)
        rank = self.rng.choice([rank for rank in ranks for _ in range(3 if 2 <= rank <= 4 else 1)])
        shape = [self.size() for _ in range(rank)]
        while max(np.prod(sizes_in(run, shape)) for run in RUNS) > _MOST_ELEMENTS // 4:
            shape[self.rng.randrange(rank)] = 2
        self.pool.append(self.tensor(shape, dtype, stored=0.04))
        return self.pool[-1]

    def like(self, shape, dtype):
        """An earlier tensor of this type, or a new one."""
        fitting = [x for x in self.pool if x.dtype == dtype and x.shape == list(shape)]
        return self.rng.choice(fitting) if fitting and self.chance(0.7) else self.tensor(shape, dtype)

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return list(shape)
        return [1 if self.chance(0.3) else size for size in shape[self.rng.randint(0, len(shape)) :]]

    def partner(self, x, dtype=None):
        """A tensor that broadcasts with `x`, in either direction."""
        shape = self.narrowed(x.shape)
        if self.chance(0.15):
            shape = [self.size() if size == 1 else size for size in [1, *x.shape][self.chance(0.7) :]]
        return self.like(shape, dtype or x.dtype)

    def axis(self, x, axis=None):
        """An axis, spelled from either end."""
        axis = self.rng.randrange(x.rank) if axis is None else axis
        return axis - x.rank if self.opset >= 11 and self.chance(0.4) else axis

    def axes(self, x):
        return [self.axis(x, n) for n in self.rng.sample(range(x.rank), self.rng.randint(1, x.rank))]

    # Nodes.

    def schema(self, op_type):
        if (schema := schema_of(op_type, self.opset)) is None:
            raise Unfit("not in this opset")
        return schema

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return functools.partial(self.add, op_type)

    def add(self, op_type, *operands, outputs=1, is_exact=False, pooled=True, **keywords):
        """`is_exact` says that the node has only one right result, to the bit."""
        input_names, attribute_names, _ = self.schema(op_type)
        if op_type in _NEED_A_MEAN and not all(array.size for array in operands[0].arrays):
            raise Unfit("the mean of nothing")
        operands, attributes = dict(enumerate(operands)), {}
        for name, value in keywords.items():
            if name in input_names and value is not None:
                operands[input_names.index(name)] = value
            elif name in attribute_names and value is not None:
                if isinstance(value, Value):
                    raise Unfit("not in this opset")
                attributes[name] = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        operands = {n: self._operand(x) for n, x in operands.items() if x is not None}
        inputs = [operands[n].name if n in operands else "" for n in range(max(operands, default=-1) + 1)]
        names = [f"t{len(self.values) + n}" for n in range(outputs)]
        node = helper.make_node(op_type, inputs, names, **attributes)
        results = self._results(node, is_exact or op_type in _NEVER_ROUND)
        self.nodes.append(node)
        for value in map(self._keep, results):
            if pooled and all(np.isfinite(array).all() for array in value.arrays):
                self.pool.append(value)
        return results[0] if outputs == 1 else results

    def _operand(self, x):
        if isinstance(x, Value):
            return x
        dtype = np.asarray(x).dtype
        is_typed = isinstance(x, np.ndarray | np.generic)
        return self.constant(x, "float32" if dtype == "float64" and not is_typed else dtype)

    def _results(self, node, is_exact):
        model = self.model([node], node.output, lambda value: value.is_stored)
        fed = [self.values[each.name] for each in model.graph.input]
        # These divide by a difference, so rounding inside them counts as much as noise in what they read.
        is_touchy = node.op_type.endswith("Normalization")
        copies = {x.name: [self._with_noise(*run) if is_touchy else run for run in x.runs] for x in fed}
        try:
            session = onnxruntime_session(model, optimise=False)
            runs = [
                [session.run(None, {name: x[run][copy] for name, x in copies.items()}) for copy in range(3)]
                for run in RUNS
            ]
        except REJECTIONS:
            raise Unfit("onnxruntime rejects it") from None
        is_constant, results = all(x.is_constant for x in fed), []
        for n, name in enumerate(node.output):
            arrays = [[outputs[n] for outputs in run] for run in runs]
            if any(x.size > _MOST_ELEMENTS or x.ndim > 6 or x.shape != y.shape for x, y, _ in arrays):
                raise Unfit("too large")
            value = Value(name, [x if is_exact else self._with_noise(*x) for x in arrays], is_constant)
            for run, array in enumerate(value.arrays):
                if _magnitude(array) > (_LARGEST if value.dtype in FLOATS else 10**6):
                    raise Unfit("too large")
                if value.spread(run) > _NOISE.get(value.dtype, (0, 0))[1] * _magnitude(array):
                    raise Unfit("too sensitive to rounding")
            results.append(value)
        return results

    def _with_noise(self, plain, above, below):
        if plain.dtype.name not in FLOATS:
            return [plain, above, below]
        # Away from the plain value, or this node's noise could cancel that of its operands.
        signs = np.select([above > plain, above < plain], [1, -1], self.numbers.choice([-1, 1], plain.shape))
        noise = self.numbers.uniform(0.5, 1, plain.shape) * signs
        noise = noise * _NOISE[plain.dtype.name][0] * _magnitude(plain)
        return [plain, np.asarray(above + noise, plain.dtype), np.asarray(below - noise, plain.dtype)]

    def model(self, nodes, outputs, is_stored=lambda value: value.is_constant):
        """A model of these nodes. What they read and do not make is an initializer or an input."""
        made = {name for node in nodes for name in node.output}
        free = [
            self.values[x] for x in dict.fromkeys(x for node in nodes for x in _reads(node)) if x not in made
        ]
        graph = helper.make_graph(
            nodes,
            "random",
            [x.declared() for x in free if not is_stored(x)],
            [self._result_type(name) for name in outputs],
            [numpy_helper.from_array(x.arrays[0], x.name) for x in free if is_stored(x)],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def _result_type(self, name):
        if name not in self.values:
            return helper.make_empty_tensor_value_info(name)
        return helper.make_tensor_value_info(name, code_of(self.values[name].dtype), None)

    def sources_of(self, name, nodes):
        """Those of the nodes that this result depends on."""
        needed, sources = {name}, []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                needed.update(_reads(node))
                sources.append(node)
        return sources[::-1]

    def unread(self, nodes):
        """The results that none of these nodes reads."""
        read = {name for node in nodes for name in _reads(node)}
        return [name for node in nodes for name in node.output if name not in read]
