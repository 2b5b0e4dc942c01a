"""Running sums and products."""

from collections.abc import Callable

from tvmlite.arith import _dims
from tvmlite.arith._dtypes import FLOATS, as_dtype
from tvmlite.arith._expr import apply, identity_of
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._loops import Loops, from_loops
from tvmlite.tir._nodes import Buffer
from tvmlite.topi._axes import checked_axis
from tvmlite.topi._shape import view


def total_dtype(dtype: str) -> str:
    """Floats run on as doubles, so that the error does not grow along the axis."""
    return "float64" if dtype in FLOATS else dtype


def _scan(name: str, combiner: str, word: str) -> Callable[..., Tensor]:
    def scan(
        data: Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool | None = None
    ) -> Tensor:
        dtype = as_dtype(dtype or data.dtype)
        if dtype == "bool":
            raise TypeCheckError("it gives numbers, not bool; name a dtype for the result")
        data = view(data, [_dims.product(data.shape)]) if axis is None else data
        axis, shape = checked_axis(axis or 0, data.ndim), data.shape
        outer, length, inner, wide = shape[:axis], shape[axis], shape[axis + 1 :], total_dtype(dtype)

        def fill(loops: Loops, result: Buffer, terms: Buffer) -> None:
            with loops.in_parallel(outer) as i:
                totals = loops.local("totals", inner, wide)
                with loops.grid(inner) as j:
                    loops.set(totals[j], identity_of(combiner, wide))
                with loops.over(length, "k") as k, loops.grid(inner) as j:
                    at = (*i, k, *j)
                    if exclusive:
                        loops.set(result[at], totals[j])
                    loops.set(totals[j], apply(combiner, totals[j], terms[at].astype(dtype).astype(wide)))
                    if not exclusive:
                        loops.set(result[at], totals[j])

        return from_loops(shape, dtype, [data], fill, name)

    scan.__name__ = name
    scan.__doc__ = (
        f"The running {word} along an axis (by default, of the flattened data). If `exclusive`, each leaves "
        "out its own element."
    )
    return scan


cumsum, cumprod = _scan("cumsum", "add", "sum"), _scan("cumprod", "multiply", "product")
