"""The names that a user's op cannot take. Passes may know these ops by name.

Any other built-in op gives its name up, so that adding one never breaks a program that defines its own.
A pass must know such an op by `Op._built_in_as`.
"""

_NAMES = """
    abs acos acosh add all any arange argmax argmin asin asinh atan atanh bitwise_and bitwise_not
    bitwise_or bitwise_xor broadcast_to broadcast_to_like call_tir cast cast_like ceil clip concatenate
    copy cos cosh divide elemwise_sum equal erf exp expand_dims expm1 fast_erf fast_exp fast_sigmoid
    fast_tanh floor floor_divide floor_mod from_sizes full full_like greater greater_equal identity
    isfinite isinf isnan less less_equal log log10 log1p log2 logical_and logical_not logical_or
    logical_xor max maximum mean min minimum mod multiply negative nn.adaptive_avg_pool2d nn.avg_pool1d
    nn.avg_pool2d nn.avg_pool3d nn.batch_flatten nn.batch_matmul nn.batch_norm nn.bias_add nn.conv1d
    nn.conv2d nn.conv3d nn.dense nn.dropout nn.fast_softmax nn.global_avg_pool2d nn.global_max_pool2d
    nn.layer_norm nn.leaky_relu nn.log_softmax nn.matmul nn.max_pool1d nn.max_pool2d nn.max_pool3d
    nn.pad nn.prelu nn.relu nn.softmax nn.upsampling not_equal ones ones_like power prod reinterpret
    repeat reshape reshape_like rint round rsqrt shape_of sigmoid sign sin sinh split sqrt square
    squeeze stack std strided_slice subtract sum take tan tanh tile transpose trilu trunc unpack_panels
    variance where zeros zeros_like
"""
RESERVED = frozenset(_NAMES.split())
