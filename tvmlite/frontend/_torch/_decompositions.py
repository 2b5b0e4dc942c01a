"""Which ATen ops torch is to spell out in simpler ones."""

import functools
import math
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.nn import functional

from tvmlite.frontend._torch._graph import converter_of

# torch counts these among its core ops, so it decomposes them only if asked.
_ALSO = """_native_batch_norm_legit _native_batch_norm_legit_functional _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d addmv diagonal elu grid_sampler_2d hardtanh leaky_relu
    linalg_vector_norm native_batch_norm native_group_norm unfold upsample_bicubic2d upsample_bilinear2d
    upsample_nearest1d upsample_nearest2d upsample_nearest3d"""


def _multi_head_attention(
    query: Any,
    key: Any,
    value: Any,
    width: int,
    heads: int,
    in_weight: Any,
    in_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Any, Any]:
    query, key, value = (
        functional.linear(*operands).unflatten(-1, (heads, width // heads)).transpose(1, 2)
        for operands in zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3))
    )
    scores = query @ key.transpose(2, 3) * (width // heads) ** -0.5
    if mask is not None:
        is_for_padding = mask_type == 1 and mask.ndim == 2
        scores = scores.masked_fill((mask[:, None, None] if is_for_padding else mask).bool(), -math.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, None if not need_weights else weights.mean(1) if average_attn_weights else weights


def _encoder_layer(x: Any, *arguments: Any) -> Any:
    attention, (use_gelu, norm_first, epsilon) = arguments[:6], arguments[6:9]
    first_norm, second_norm, widen, narrow = (arguments[start : start + 2] for start in range(9, 17, 2))
    mask, mask_type = (*arguments[17:], None, None)[:2]
    activation = functional.gelu if use_gelu else functional.relu

    def attend(y: Any) -> Any:
        return _multi_head_attention(y, y, y, *attention, mask, False, False, mask_type)[0]  # type: ignore

    def feed_forward(y: Any) -> Any:
        return functional.linear(activation(functional.linear(y, *widen)), *narrow)

    for block, norm in ((attend, first_norm), (feed_forward, second_norm)):
        if norm_first:
            x = x + block(functional.layer_norm(x, x.shape[-1:], *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), x.shape[-1:], *norm, epsilon)
    return x


# torch.nn's fast paths for inference, which torch cannot decompose.
_OURS = {
    torch.ops.aten._native_multi_head_attention.default: _multi_head_attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}


@functools.cache
def decompositions() -> dict[Any, Any]:
    more = get_decompositions([getattr(torch.ops.aten, name) for name in _ALSO.split()])
    table = {**torch.export.default_decompositions().materialize(), **more, **_OURS}
    return {target: rule for target, rule in table.items() if not converter_of(target)}
