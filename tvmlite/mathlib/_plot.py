"""Error curves of the published float32 kernels and of ours."""

import io
from collections.abc import Sequence

import numpy as np

from tvmlite._extras import require_extra
from tvmlite.mathlib._definitions import DEFINITIONS as ELEMENTWISE
from tvmlite.mathlib._published import PUBLISHED
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._scalar_kernel import default_kernels
from tvmlite.mathlib._sweep import ulp_errors

_BINS, _PER_BIN = 200, 1000


def render(functions: Sequence[str], image_format: str) -> bytes:
    require_extra("matplotlib.figure", "plotting")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(functions), 6.4), layout="constrained")
    for function, (fit, kernel) in zip(functions, figure.subplots(2, len(functions), squeeze=False).T):
        records = {"published": PUBLISHED[function], "tvmlite": default_kernels()[function, "float32"].record}
        for (label, record), colour in zip(records.items(), ("tab:orange", "tab:blue")):
            fit.plot(*_fit_error(record), label=label, color=colour, linewidth=1.2)
            kernel.plot(*_kernel_error(record), label=label, color=colour, linewidth=1.2)
        fit.set(title=f"{function}: in exact arithmetic", ylabel="relative error")
        fit.set(xlabel="reduced argument" if function == "exp" else "x")
        kernel.set(title=f"{function}: in float32", xlabel="x", ylabel="worst sampled error (ULP)")
        kernel.set(yscale="log", ylim=(0.3, 200))
        if function != "exp":  # Room for both the tiny inputs and the saturation.
            kernel.set_xscale(
                "function", functions=(lambda x: np.sign(x) * abs(x) ** 0.25, lambda x: x**3 * abs(x))
            )
            kernel.set(xticks=[0, 0.01, 0.1, 1, 4, 10], xticklabels=["0", "0.01", "0.1", "1", "4", "10"])
            kernel.set(xlim=(-1e-5, 10))
        for axes in (fit, kernel):
            axes.grid(alpha=0.3)
        kernel.legend(loc="upper center")
    figure.savefig(image := io.BytesIO(), format=image_format, dpi=90)
    return image.getvalue()


def _fit_error(record: Approximation) -> tuple[np.ndarray, np.ndarray]:
    x = np.linspace(record.interval[0], record.interval[1], 1000)[1:]
    t, factor = (x, 1) if record.function == "exp" else (x * x, x)
    value = factor * np.polyval(record.numerator[::-1], t) / np.polyval(record.denominator[::-1], t)
    return x, value / ELEMENTWISE[record.function].truth(x) - 1


def _kernel_error(record: Approximation) -> tuple[np.ndarray, np.ndarray]:
    if record.function == "exp":
        x = np.linspace(-104, 89, _BINS * _PER_BIN)
    else:
        tiny = np.geomspace(1e-40, 1e-6, 20 * _PER_BIN)
        x = np.concatenate([tiny, np.linspace(1e-6**0.25, 10**0.25, _BINS * _PER_BIN) ** 4])
    x = x.astype(np.float32)
    errors, _ = ulp_errors(record(x), ELEMENTWISE[record.function].truth(x.astype(np.float64)))
    return x[_PER_BIN // 2 :: _PER_BIN], errors.reshape(-1, _PER_BIN).max(axis=1)
