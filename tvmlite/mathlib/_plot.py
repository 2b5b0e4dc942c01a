"""Error curves of the library's float32 kernels, beside the published ones; and of a user's record."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tvmlite._extras import require_extra
from tvmlite.mathlib._check import published_fit
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._program import Fitted
from tvmlite.mathlib._published import PUBLISHED
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._reference import mp, reference_of
from tvmlite.mathlib._scalar_kernel import ScalarKernel, choose_kernel, exact_kernel, kernel_of_record

_BINS, _PER_BIN = 200, 1000
_EXACT_POINTS = 600
_COLOURS = {"published": "tab:orange", "fast": "tab:blue", "exact": "tab:green"}
# The axis of x is logarithmic between these, on each side of 0.
_NEAR, _FAR = 1e-3, 104.0


def render(subjects: Sequence[str | Path], image_format: str) -> bytes:
    """A column for each function, or record's file."""
    require_extra("matplotlib.figure", "plotting")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(max(4.2 * len(subjects), 6.4), 6.4), layout="constrained")
    for subject, (upper, lower) in zip(subjects, figure.subplots(2, len(subjects), squeeze=False).T):
        with np.errstate(all="ignore"):
            if isinstance(subject, Path):
                _draw_record(kernel_of_record(subject).record, upper, lower)
            else:
                _draw_function(subject, upper, lower)
        for axes in (upper, lower):
            axes.grid(alpha=0.3)
    figure.savefig(image := io.BytesIO(), format=image_format, dpi=90)
    return image.getvalue()


def _draw_function(function: str, upper: Any, lower: Any) -> None:
    kernels = {
        "published": choose_kernel(function, "float32", table="published") if function in PUBLISHED else None,
        "fast": choose_kernel(function, "float32"),
        "exact": exact_kernel(function, "float32"),
    }
    for label, kernel in kernels.items():
        if kernel is None:
            continue
        style = {"color": _COLOURS[label], "linewidth": 1.2}
        lower.plot(*_kernel_error(function, kernel), label=label, **style)
        fits = [published_fit(kernel.record)] if label == "published" else kernel.program.fitted.values()
        for fitted in fits if label != "exact" else ():
            upper.plot(*_fit_error(fitted), **style)
    upper.set(title=f"{function}: in exact arithmetic", xlabel="the fit's argument", ylabel="relative error")
    lower.set(title=f"{function}: in float32", xlabel="x", ylabel="worst sampled error (ULP)")
    lower.set(yscale="log", ylim=(0.3, 200))
    lower.set_xscale("symlog", linthresh=_NEAR)
    ticks = [tick for tick in (-100, -1, -0.01, 0, 0.01, 1, 100) if _within(tick, lower.get_xlim())]
    lower.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    lower.legend(loc="upper right")


def _within(x: Any, interval: Sequence[float]) -> Any:
    return (interval[0] <= x) & (x <= interval[1])


def _fit_error(fitted: Fitted) -> tuple[np.ndarray, list[float]]:
    """Of one ratio of polynomials. That of a small term is relative to the sum that it goes into."""
    fit, errors = fitted.fit, []
    x = np.linspace(*fit.interval, _EXACT_POINTS)[1:-1]
    for argument in x.tolist():
        t = (mp.mpf(argument) - fit.centre) ** fit.power
        value = mp.polyval(fitted.numerator[::-1], t) / mp.polyval(fitted.denominator[::-1], t)
        value *= mp.fprod(mp.mpf(argument) - root for root in fit.roots)
        truth = reference_of(fit.expression).exact(argument)
        whole = reference_of(fitted.beside).exact(argument) if fitted.beside else truth
        errors.append(float((value - truth) / whole) if whole else np.nan)
    return x, errors


def _kernel_error(function: str, kernel: ScalarKernel) -> tuple[np.ndarray, np.ndarray]:
    """The worst in each of many short stretches."""
    definition, info = DEFINITIONS[function], np.finfo(np.float32)
    tiny = np.geomspace(1e-40, _NEAR, 10 * _PER_BIN, endpoint=False)
    sizes = np.concatenate([tiny, np.geomspace(_NEAR, _FAR, _BINS * _PER_BIN // 2)])
    x = np.concatenate([-sizes[::-1], sizes]).astype(np.float32).reshape(-1, _PER_BIN)
    x = np.clip(x[_within(x, definition.domain).any(axis=1)], *definition.domain)
    truth, y = reference_of(definition.expression).quick(x.ravel().astype(np.float64)), kernel(x.ravel())
    ceiling = 2.0**info.maxexp
    truth, y = (np.clip(values.astype(np.float64), -ceiling, ceiling) for values in (truth, y))
    unit = np.ldexp(float(info.epsneg), np.frexp(np.clip(abs(truth), info.tiny, float(info.max)))[1])
    return x[:, _PER_BIN // 2], (abs(y - truth) / unit).reshape(x.shape).max(axis=1)


def _draw_record(record: Approximation, upper: Any, lower: Any) -> None:
    low, high = record.interval
    is_wide = low > 0 and high > 100 * low
    along = np.linspace(0, 1, 5 * _EXACT_POINTS)
    x = np.geomspace(low, high, len(along)) if is_wide else low * (1 - along) + high * along
    x = np.clip(x, low, high).astype(record.dtype)
    truths = [reference_of(record.function).exact(argument) for argument in x.tolist()]
    errors = np.array([float(y - truth) for y, truth in zip(record(x).tolist(), truths)])
    values = np.array(truths, float)
    upper.plot(x, values, color=_COLOURS["fast"], linewidth=1.2)
    upper.set_title(" ".join(record.function.split())[:70], parse_math=False)
    lower.plot(x, errors / (record.atol + record.rtol * abs(values)), color=_COLOURS["fast"], linewidth=0.6)
    for edge in (-1, 1):
        lower.axhline(edge, color="tab:red", linestyle="--", linewidth=1)
    lower.set(title=f"in {record.dtype}; the bound is {record.atol:g} + {record.rtol:g} |f(x)|")
    lower.set(xlabel="x", ylabel="error / bound")
    for axes in (upper, lower):
        axes.set_xscale("log" if is_wide else "linear")
