"""Patterns over dataflow graphs, and rewriting by them. docs/patterns.md is the guide.

>>> from tvmlite import relay
>>> class ExpOfLog(DFPatternCallback):
...     x = wildcard()
...     pattern = is_op("exp")(is_op("log")(x))
...     def callback(self, pre, post, node_map):
...         return node_map[self.x][0]
>>> print(rewrite(ExpOfLog(), -relay.exp(relay.log(relay.var("x")))))
free_var %x;
negative(%x)
"""

from tvmlite import _names
from tvmlite.ir._pattern_rewrite import DFPatternCallback, rewrite
from tvmlite.ir._patterns import (
    DFPattern,
    has_attr,
    has_dtype,
    has_shape,
    has_type,
    is_constant,
    is_expr,
    is_if,
    is_op,
    is_tuple,
    is_tuple_get_item,
    is_var,
    match,
    wildcard,
)

__all__ = [
    "DFPattern", "DFPatternCallback", "has_attr", "has_dtype", "has_shape", "has_type", "is_constant",
    "is_expr", "is_if", "is_op", "is_tuple", "is_tuple_get_item", "is_var", "match", "rewrite", "wildcard",
]  # fmt: skip

_names.attach(__name__)
