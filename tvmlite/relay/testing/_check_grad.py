"""`check_grad`: a function's gradients, against the change that a small step in each input makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import FLOATS
from tvmlite.driver._executors import create_executor
from tvmlite.errors import InputError, TVMError
from tvmlite.ir._expr import Call, Constant, Expr, Function, Var
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._traversal import rewrite
from tvmlite.ir._types import TensorType, flatten, tensor_types
from tvmlite.passes._gradient import gradient

_NARROW = [dtype for dtype in FLOATS if dtype != "float64"]


def _in_float64(function: Function) -> Function:
    """Float32 rounds by as much as a small step changes. If some op refuses, `function` as it is."""

    def widened(_: Expr, node: Expr) -> Expr | None:
        match node:
            case Var(type_annotation=TensorType() as type_) if type_.dtype in _NARROW:
                return Var(node.name_hint, TensorType(type_.shape, "float64"))
            case Constant() if node.checked_type.dtype in _NARROW:
                return Constant(node.value.astype("float64"))
            case Call():
                dtypes = (key for key in ("dtype", "out_dtype") if node.attrs.get(key) in _NARROW)
                return Call(node.op, node.args, {**node.attrs, **dict.fromkeys(dtypes, "float64")})
            case Function():
                return Function(node.params, node.body, attrs=node.attrs)
        return None

    try:
        return infer_expr(rewrite(function, widened))
    except TVMError:
        return function


def check_grad(
    func: Function,
    inputs: Sequence[np.ndarray] | None = None,
    test_inputs: Sequence[np.ndarray] | None = None,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    scale: float | None = None,
    mean: float = 0,
    mode: str = "higher_order",
) -> None:
    """Raise AssertionError unless the gradients of `func` match central differences with the step `eps`.

    Without `inputs`, they are drawn from NumPy's global generator, normal with this `mean` and a deviation
    of `scale`: by default a tenth of the mean, or 1 if that is 0. `test_inputs` are those of them to check;
    by default, all floats. The differences are taken in float64, if `func`'s ops allow. It interprets `func`
    twice for each element, so keep the tensors small.
    """
    with_gradients = gradient(func, mode=mode)
    params = with_gradients.params
    if not all(isinstance(param.checked_type, TensorType) for param in params):
        raise InputError(
            "check_grad takes a function of tensors; give each field of a tuple its own parameter"
        )
    if inputs is None:
        # Relay's default is 10 * eps, but so near to 0 most gradients vanish, and wrong rules pass.
        deviation = (abs(mean) / 10 or 1) if scale is None else scale
        types = [param.checked_type for param in params]
        if not all(isinstance(size, int) for type_ in types for size in type_.shape):
            raise InputError("the function has symbolic sizes, so give check_grad a list of inputs")
        inputs = [np.random.normal(mean, deviation, x.concrete_shape).astype(x.dtype) for x in types]
    tested = [
        number
        for number, (param, given) in enumerate(zip(params, inputs))
        if param.checked_type.dtype in FLOATS
        and (test_inputs is None or any(given is x for x in test_inputs))
    ]
    if not tested:
        raise InputError("there is nothing to check: test_inputs must hold float arrays from inputs")

    _, gradients = create_executor().evaluate(with_gradients)(*inputs)
    precise = _in_float64(infer_expr(func))
    run = create_executor().evaluate(precise)
    arrays = [
        np.array(given, param.checked_type.dtype).astype(wide.checked_type.dtype)
        for given, param, wide in zip(inputs, params, precise.params)
    ]
    is_coarse = any(each.dtype in _NARROW for each in tensor_types(precise.body.checked_type))
    doubt = "; or else the differences are too coarse, as the function has no float64 form" * is_coarse

    def results_at(array: np.ndarray, at: Any, value: Any) -> np.ndarray:
        kept, array[at] = array[at], value
        results = [result.numpy() for result in flatten(run(*arrays))]
        array[at] = kept
        return np.concatenate([x.ravel().astype("float64") for x in results if x.dtype.name in FLOATS])

    for number in tested:
        array, slopes = arrays[number], np.zeros(arrays[number].shape)
        for at in np.ndindex(array.shape):
            # The step that is really taken is rounded to the input's dtype.
            above, below = (array.dtype.type(float(array[at]) + step) for step in (eps, -eps))
            if above == below:
                raise InputError(f"eps={eps:g} does not change the {array.dtype} {array[at]}; raise it")
            rise = results_at(array, at, above) - results_at(array, at, below)
            if np.isnan(rise).any():
                raise InputError("the function is NaN or infinite at these inputs; give others, or a `mean`")
            slopes[at] = rise.sum() / (float(above) - float(below))
        found, name = gradients[number].numpy().astype("float64"), params[number].name_hint
        np.testing.assert_allclose(
            found, slopes, rtol, atol, equal_nan=False, err_msg=f"the gradient of %{name}{doubt}"
        )
