"""Operators written as tensor expressions. Each is the compute rule of the Relay op of its name."""

# isort: skip_file
from tvmlite.topi import generic, nn, testing, util, utils
from tvmlite.topi._creation import (
    arange, from_sizes, full, full_like, ones, ones_like, shape_of, zeros, zeros_like,
)  # fmt: skip
from tvmlite.topi._elementwise import (
    abs, acos, acosh, add, asin, asinh, atan, atanh, bitwise_and, bitwise_not, bitwise_or, bitwise_xor,
    cast, cast_like, ceil, clip, cos, cosh, divide, elemwise_sum, equal, erf, exp, expm1, fast_erf,
    fast_exp, fast_sigmoid, fast_tanh, floor, floor_divide, floor_mod, greater, greater_equal, identity,
    isfinite, isinf, isnan, less, less_equal, log, log10, log1p, log2, logical_and, logical_not, logical_or,
    logical_xor, maximum, minimum, mod, multiply, negative, not_equal, power, reinterpret, rint, round,
    rsqrt, sigmoid, sign, sin, sinh, sqrt, square, subtract, tan, tanh, trunc, where,
)  # fmt: skip
from tvmlite.topi._indexing import concatenate, split, stack, strided_slice, take, trilu
from tvmlite.topi._reduction import (
    all, any, argmax, argmin, max, mean, min, prod, std, sum, variance,
)  # fmt: skip
from tvmlite.topi._shape import (
    broadcast_to, broadcast_to_like, expand_dims, repeat, reshape, reshape_like, squeeze, tile, transpose,
)  # fmt: skip

__all__ = [
    "generic", "nn", "testing", "util", "utils", "abs", "acos", "acosh", "add", "all", "any", "arange",
    "argmax", "argmin", "asin", "asinh", "atan", "atanh", "bitwise_and", "bitwise_not", "bitwise_or",
    "bitwise_xor", "broadcast_to", "broadcast_to_like", "cast", "cast_like", "ceil", "clip", "concatenate",
    "cos", "cosh", "divide", "elemwise_sum", "equal", "erf", "exp", "expand_dims", "expm1", "fast_erf",
    "fast_exp", "fast_sigmoid", "fast_tanh", "floor", "floor_divide", "floor_mod", "from_sizes", "full",
    "full_like", "greater", "greater_equal", "identity", "isfinite", "isinf", "isnan", "less", "less_equal",
    "log", "log10", "log1p", "log2", "logical_and", "logical_not", "logical_or", "logical_xor", "max",
    "maximum", "mean", "min", "minimum", "mod", "multiply", "negative", "not_equal", "ones", "ones_like",
    "power", "prod", "reinterpret", "repeat", "reshape", "reshape_like", "rint", "round", "rsqrt", "shape_of",
    "sigmoid", "sign", "sin", "sinh", "split", "sqrt", "square", "squeeze", "stack", "std", "strided_slice",
    "subtract", "sum", "take", "tan", "tanh", "tile", "transpose", "trilu", "trunc", "variance", "where",
    "zeros", "zeros_like",
]  # fmt: skip
