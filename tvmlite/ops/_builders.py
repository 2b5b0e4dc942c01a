"""The functions that build calls to ops: in `relay.op`, and in `relay` itself."""

# isort: skip_file
# ruff: noqa: F401
from tvmlite.ops import _tensor
from tvmlite.ops._indexed import gather, gather_nd, one_hot, scatter_elements, scatter_nd
from tvmlite.ops._nn import einsum
from tvmlite.ops._sequential import cumprod, cumsum, topk
from tvmlite.ops._shape import (
    arange, broadcast_to, broadcast_to_like, concatenate, expand_dims, from_sizes, full_like, ndarray_size,
    ones, ones_like, repeat, reshape, reshape_like, reverse, shape_of, slice_like, split, squeeze, stack,
    strided_slice, tile, transpose, zeros, zeros_like,
)  # fmt: skip
from tvmlite.ops._spellings import (
    collapse_sum_like, full, layout_transform, logsumexp, mean_std, mean_variance, take, trilu, variance,
)  # fmt: skip
from tvmlite.ops._tensor import (
    all, any, argmax, argmin, cast, cast_like, clip, copy, elemwise_sum, max, mean, min, prod, reinterpret,
    std, sum, where,
)  # fmt: skip

globals().update(_tensor.ELEMENTWISE)
__all__ = [name for name in dir() if not name.startswith("_")]
