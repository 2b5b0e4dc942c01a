"""The passes over graphs, one to a file. Users reach them through `relay.transform`."""

# ruff: noqa: F401
from tvmlite.ir.transform import InferType
from tvmlite.passes._a_normal_form import ToANormalForm
from tvmlite.passes._alter_op_layout import AlterOpLayout
from tvmlite.passes._canonicalize_ops import CanonicalizeOps
from tvmlite.passes._combine_parallel_dense import CombineParallelDense
from tvmlite.passes._common_subexpr import EliminateCommonSubexpr
from tvmlite.passes._convert_layout import ConvertLayout
from tvmlite.passes._dead_code import DeadCodeElimination
from tvmlite.passes._defuse_ops import DefuseOps
from tvmlite.passes._fast_math import FastMath
from tvmlite.passes._float_products import IntegerProductsInFloats
from tvmlite.passes._fold_constant import FoldConstant
from tvmlite.passes._fold_scale_axis import (
    BackwardFoldScaleAxis,
    FoldScaleAxis,
    ForwardFoldScaleAxis,
)
from tvmlite.passes._fuse_ops import FuseOps
from tvmlite.passes._gradient import FirstOrderGradient, gradient
from tvmlite.passes._graph_normal_form import ToGraphNormalForm
from tvmlite.passes._inline import Inline
from tvmlite.passes._legalize import Legalize
from tvmlite.passes._pack_weights import PackWeights
from tvmlite.passes._quantize_weights import QuantizeWeights
from tvmlite.passes._simplify_expr import SimplifyExpr
from tvmlite.passes._simplify_inference import SimplifyInference
from tvmlite.passes._unused_functions import RemoveUnusedFunctions

__all__: list[str] = []
