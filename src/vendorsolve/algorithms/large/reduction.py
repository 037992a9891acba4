"""The blocked reductions, which stream a matrix until what is left of it fits on the chip."""

from collections.abc import Callable
from functools import partial
from math import isqrt

from ...planning.algorithm import Algorithm, last_resort, require
from ...planning.launches import GpuRecorder, Launch
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import chunked, panels
from ...runtime.dtypes import INT32, real_of
from ...tuning import large_blocks
from ..medium import reduction, spectra
from ..medium.gemm import subtract_product, subtraction
from ..medium.reduction import Factor, Reduced, corner, padded


def _tridiagonal_panels(steps: GpuRecorder, a: View, to: Reduced, q: Factor, count: int) -> None:
    """The first `count` steps, of one matrix."""
    n, module = a.rows, large_blocks.streamed_tridiagonal(a.dtype, steps.limits)
    ranges = (isqrt(8 * steps.limits.together + 1) - 1) // 2  # so that each tile of the triangle has a block
    tiles = ranges * (ranges + 1) // 2
    largest = tiles * module.constant("MOST_ROWS")
    require(n <= largest, f"n is {n}; on this card it takes at most {largest}")
    widest, threads = map(module.constant, ("WIDTH", "THREADS"))
    vectors = {name: padded(steps, a.dtype, 1, n, cols) for name, cols in (("column", 1), ("products", ranges))}
    gathered, dots = padded(steps, a.dtype, 1, n, 3 * widest), steps.matrices(a.dtype, 1, 2 * widest)
    totals = steps.matrices(real_of(a.dtype), 1, tiles, 2)

    for start, width in panels(steps, count, widest):
        rows, (reflectors, tau), (d, e) = n - start, q.after(start), to.after(start)
        own = {name: view.block(rows, view.cols, start) for name, view in {**vectors, "gathered": gathered}.items()}
        task: Task = {
            "rows": rows, "ranges": ranges, "a": corner(a, start), "reflectors": reflectors, "tau": tau, **own,
            "dots": dots, "d": d, "e": e, "totals": totals, "arrivals": steps.zeros(INT32, 1).address,
        }  # fmt: skip
        launch = Launch(module, "tridiagonalise_panel", (tiles, 1, 1), threads, module.size_of(), is_cooperative=True)
        steps.launch(launch, task)
        v_w, w_v = (gathered.block(rows - width, 2 * width, start + width, left) for left in (0, width))
        steps.solve(subtraction(corner(a, start + width), v_w, w_v.T, conjugate_b=True))


def _bidiagonal_panels(steps: GpuRecorder, a: View, to: Reduced, left: Factor, right: Factor, count: int) -> None:
    """The first `count` steps, of one matrix."""
    (m, n), module, together = (
        (a.rows, a.cols),
        large_blocks.streamed_bidiagonal(a.dtype, steps.limits),
        steps.limits.together,
    )
    widest, threads, slots, lines, stage, pack = map(
        module.constant, ("WIDTH", "THREADS", "SLOTS", "MOST_LINES", "STAGE", "PACK")
    )
    require(m <= (tallest := min(stage * pack, together * lines)), f"m is {m}; on this card it takes at most {tallest}")
    widths = {"l": 2 * widest, "column": 1, "products": together}
    tall = {name: padded(steps, a.dtype, 1, m, cols) for name, cols in widths.items()}
    sums = steps.matrices(a.dtype, 2, slots, together)
    r, lead = steps.matrices(a.dtype, 1, n, 2 * widest), steps.matrices(a.dtype, 1, 1).address

    for start, width in panels(steps, count, widest):
        (u, u_tau), (v, v_tau), (d, e), end = left.after(start), right.after(start), to.after(start), start + width
        own = {name: view.block(view.rows - start, view.cols, start) for name, view in {**tall, "r": r}.items()}
        task: Task = {
            "rows": m - start, "cols": n - start, "a": corner(a, start), "left": u, "left_tau": u_tau, "right": v,
            "right_tau": v_tau, **own, "sums": sums, "d": d, "e": e, "lead": lead,
            "arrivals": steps.zeros(INT32, 1).address,
        }  # fmt: skip
        launch = Launch(module, "bidiagonalise_panel", (together, 1, 1), threads, module.size_of(), is_cooperative=True)
        steps.launch(launch, task)
        subtract_product(
            steps, corner(a, end), tall["l"].block(m - end, 2 * width, end), r.block(n - end, 2 * width, end).T
        )


def _stream_each(steps: GpuRecorder, record: Callable[..., None], a: View, to: Reduced, *factors: Factor) -> int:
    """Records the first steps of each matrix in turn, and returns their number."""
    count = large_blocks.streamed_steps(a, steps.limits)
    require(count > 0, f"n is {a.cols}; it is for a matrix that outgrows the chip")
    with steps.repeat(a.batch) as depth:
        one = partial(View.part, count=1, depth=depth)
        record(steps, one(a), Reduced(*map(one, to)), *(Factor(v and one(v), one(tau)) for v, tau in factors), count)
    return count


def tridiagonalise(steps: GpuRecorder, a: View, to: Reduced, q: Factor) -> None:
    count = _stream_each(steps, _tridiagonal_panels, a, to, q)
    reduction.tridiagonalise(steps, corner(a, count), to.after(count), q.after(count))


def bidiagonalise(steps: GpuRecorder, a: View, to: Reduced, left: Factor, right: Factor, wanted: View | None) -> None:
    require(not wanted, "a vendor's product cannot skip a matrix")
    count = _stream_each(steps, _bidiagonal_panels, a, to, left, right)
    reduction.bidiagonalise(steps, corner(a, count), to.after(count), left.after(count), right.after(count), None)


_RECORDS = {
    "gesvd": partial(spectra.gesvd, reduce=bidiagonalise),
    "sytrd": partial(spectra.sytrd, reduce=tridiagonalise),
    "syevd": partial(spectra.syevd, reduce=partial(spectra.reduce_copy, reduce=tridiagonalise)),
}
ALGORITHMS = {
    name: (Algorithm("streamed", chunked(each), is_own_kernel=True, standing=last_resort),)
    for name, each in _RECORDS.items()
}
