"""Calls to the kernels of `mathlib`, which are the only external functions that a script can name."""

import json
from collections.abc import Mapping

from tvmlite._messages import did_you_mean
from tvmlite.arith import _intrinsics
from tvmlite.arith._expr import Expr, apply
from tvmlite.errors import FormatError, TypeCheckError, UnsupportedError
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._scalar_kernel import (
    ScalarKernel,
    choose_kernel,
    default_kernels,
    exact_kernel,
)
from tvmlite.script import _scalars
from tvmlite.script._forms import Address, KernelCall
from tvmlite.tir._nodes import RowCall

_USUAL = "_usual"


def _kernel(name: str, records: Mapping[str, str]) -> ScalarKernel:
    exact = [exact_kernel(function, dtype) for function in DEFINITIONS for dtype in ("float16", "float32")]
    known = {kernel.name: kernel for kernel in (*default_kernels().values(), *exact)}
    if name in known:
        return known[name]
    if name.endswith(_USUAL):  # Lowering has opened a kernel that has rare lanes.
        whole = name.removesuffix(_USUAL)
        part = _kernel(whole, {whole: records[name]} if name in records else {}).usual_part
        if part.name == name:
            return part
    if name not in records:
        raise UnsupportedError(
            f"a script calls no C functions, only the fast kernels; {name!r} is not one."
            f"{did_you_mean(name, known)} For the usual functions, write T.exp and so on."
        )
    record = Approximation.from_dict(json.loads(records[name]))
    # The name goes into generated code, so it must be the one that the record itself would get.
    names = [f"approximation_{record._digest()}"]
    if record.function in (*DEFINITIONS, "softmax"):
        names.append(f"fast_{record.function}_f{record.dtype[-2:]}_{record._digest()}")
        published = choose_kernel(record.function, record.dtype, table="published")
        if published and published.name == name and published.record.to_dict() == record.to_dict():
            return published
    if name not in names:
        raise FormatError(f"the record of the kernel {name!r} has changed since it was printed")
    return ScalarKernel(name, record)


def called(call: KernelCall, records: Mapping[str, str]) -> Expr | RowCall:
    """`records` holds the JSON of each kernel that is not a default one."""
    kernel = _kernel(call.name, records)
    if kernel.record.form != "softmax_term":
        if len(call.arguments) != 1 or call.dtype != kernel.dtype:
            raise TypeCheckError(f'write T.call_pure_extern("{kernel.dtype}", "{kernel.name}", x)')
        return apply(_intrinsics.of_kernel(kernel), _scalars.expression(call.arguments[0], kernel.dtype))
    match call.arguments:
        case (Address() as source, Address() as target, length):
            return RowCall(kernel, source.element, target.element, _scalars.size_of(length, "a row's length"))
    raise TypeCheckError(
        f"{kernel.name} takes T.address_of(source[...]), T.address_of(target[...]) and a length"
    )
