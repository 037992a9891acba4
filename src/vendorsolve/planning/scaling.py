"""Scales matrices by powers of two, which round nothing, so that no solver meets overflow or underflow."""

import numpy as np

from ..kernels import constants
from ..runtime.dtypes import DType, is_complex, real_of
from .ordering import Ordering
from .problems import NOT_FINITE
from .recorder import Recorder
from .tasks import Task
from .views import ALL, Band, View

NO_CEILING = 1 << 20  # above any exponent, so that nothing is scaled down
CEILINGS = {size: constants("common/scalar.cuh", "CEILING", REAL_BYTES=size)[0] for size in (4, 8)}


def usual_ceiling(dtype: DType) -> int:
    """A matrix is scaled down only until its peak is near 2**ceiling."""
    return CEILINGS[real_of(dtype).itemsize]


def sized(view: View) -> Task:
    return {"at": view, "rows": view.rows, "cols": view.cols}


def measure(steps: Recorder, a: View, band: Band = ALL) -> View:
    """Each matrix's peak: its largest real or imaginary part, not finite if any is not. A triangle is Hermitian."""
    max_abs = steps.zeros(real_of(a.dtype), a.batch)
    steps.helper("measure", a, band, max_abs=max_abs, source=a, hermitian=band != ALL)
    return max_abs


def normalise(
    steps: Recorder, to: View, source: View, found: View | Ordering, band: Band = ALL, ceiling: int = 0
) -> None:
    """Copy, with a triangle mirrored, and scaled by a power of two that brings the peak between 1 and the ceiling.

    `found` is the peaks, or an ordering to sort by as well. A matrix that is zero or not finite becomes the
    identity, which no solver stumbles on.
    """
    max_abs, rows, cols = found[:3] if isinstance(found, Ordering) else (found, None, None)
    views = {"to": to, "source": source, "max_abs": max_abs, "row_places": rows, "col_places": cols}
    steps.helper("normalise", to, band, **views, ceiling=ceiling or usual_ceiling(to.dtype), hermitian=band != ALL)


def rescale(
    steps: Recorder, to: View, source: View, band: Band = ALL, *, up: View | None = None, down: View | None = None,
    ceiling: int = 0,
) -> None:  # fmt: skip
    """Copy, multiplied and divided by the scales that `normalise` takes out for those peaks."""
    ceiling = ceiling or usual_ceiling(to.dtype)
    steps.helper("rescale", to, band, to=to, source=source, up=up, down=down, ceiling=ceiling)


def restore(
    steps: Recorder, found: View | Ordering, info: View, values: View, left: View | None = None,
    right: View | None = None, ceiling: int = 0,
) -> None:  # fmt: skip
    """Turn the results for normalised matrices into those for the caller's. `found` is as for `normalise`.

    The values get their scale back, and the rows of the left and right vectors, which are columns, their order. Where
    the input was not finite, all become NaN and `info` says so.
    """
    max_abs, rows, cols, graded = found[:4] if isinstance(found, Ordering) else (found, None, None, None)
    sides = [view for view in (left, right) if view]
    # One pass visits them all, and the largest covers the rest.
    cover = max(sides or [values], key=lambda view: int(view.rows) * int(view.cols))
    # A value's real and imaginary parts become neighbouring columns.
    parts = values.real_parts(real_of(values.dtype))._replace(cols=2) if is_complex(values.dtype) else values
    with steps.scope():
        vectors = [view and {**sized(view), "unsorted": graded and steps.like(view)} for view in (left, right)]
        if graded and sides:
            steps.helper("unsort", cover, vectors=vectors, places=[rows, cols], graded=graded)
        steps.helper(
            "restore", cover, values=sized(parts._replace(col_step=1)), vectors=vectors, max_abs=max_abs,
            graded=graded, info=info, ceiling=ceiling or usual_ceiling(values.dtype), code=NOT_FINITE,
        )  # fmt: skip


def dither(
    steps: Recorder, to: View, source: View, band: Band = ALL, hermitian: bool = False, thorough: bool = False
) -> None:
    """Copy a normalised matrix, moving its entries off the diagonal by an ulp or two, and away from underflow.

    In a constant or graded matrix, a Householder reduction meets ever smaller columns, until the vendors' norms
    underflow. Noise keeps them large enough. Zeros stay, so that a diagonal matrix keeps its exact answer, unless
    `thorough`, which also moves tiny entries by as much as rounding moves the largest.
    """
    eps = float(np.finfo(to.dtype).eps)
    least = eps if thorough else eps**2
    steps.helper("dither", to, band, to=to, source=source, least=least, moves_zeros=thorough, hermitian=hermitian)
