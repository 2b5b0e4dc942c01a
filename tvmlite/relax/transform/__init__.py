"""Relax's passes. Those of `relay.transform` work on the same modules."""

from tvmlite.ir.transform import ModulePass, Pass
from tvmlite.relax._legalize import LegalizeOps
from tvmlite.relax.transform import legalize_ops
from tvmlite.relax.transform._bind_params import BindParams
from tvmlite.relax.transform._fuse_tir import FuseTIR
from tvmlite.relay.transform import FastMath

__all__ = ["BindParams", "FastMathTransform", "FuseTIR", "LegalizeOps", "legalize_ops"]


def FastMathTransform(rtol: float | None = None, table: str | None = None, atol: float | None = None) -> Pass:
    """FastMath as Relax has it: at level 0, so that any pipeline runs it."""
    fast_math = FastMath(rtol, table, atol=atol)
    return ModulePass(lambda mod, _: fast_math(mod), 0, "FastMathTransform")
