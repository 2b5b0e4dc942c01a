"""`check_grad`: a function's gradients, against the change that a small step in each input makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import FLOATS
from tvmlite.driver._executors import create_executor
from tvmlite.errors import InputError
from tvmlite.ir._expr import Function
from tvmlite.ir._types import TensorType, flatten
from tvmlite.passes._gradient import gradient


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
    of `scale` (by default, 10 * eps). `test_inputs` are those of them to check; by default, all floats. It
    interprets `func` twice for each element, so keep the tensors small, and make them float64.
    """
    with_gradients = gradient(func, mode=mode)
    params = with_gradients.params
    if not all(isinstance(param.checked_type, TensorType) for param in params):
        raise InputError(
            "check_grad takes a function of tensors; give each field of a tuple its own parameter"
        )
    if inputs is None:
        deviation = 10 * eps if scale is None else scale
        types = [param.checked_type for param in params]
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
    run = create_executor().evaluate(func)
    arrays = [np.array(given, param.checked_type.dtype) for given, param in zip(inputs, params)]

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
                raise InputError(f"eps={eps:g} does not change the {array.dtype} {array[at]}; use float64")
            rise = results_at(array, at, above) - results_at(array, at, below)
            slopes[at] = rise.sum() / (float(above) - float(below))
        found, name = gradients[number].numpy().astype("float64"), params[number].name_hint
        np.testing.assert_allclose(
            found, slopes, rtol, atol, equal_nan=False, err_msg=f"the gradient of %{name}"
        )
