"""The blocked reductions, which stream a matrix until what is left of it fits on the chip."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any

from ...errors import UnsupportedError
from ...planning.algorithm import Algorithm, require, usual
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gemm, Gesvd, Syevd, Sytrd
from ...planning.tasks import Task
from ...planning.views import ALL, Band, View
from ...planning.wrappers import chunked, panels
from ...runtime.builder import ceil_div, round_up
from ...runtime.dtypes import INT32, real_of
from ...tuning import large_blocks
from ..medium import reduction, spectra
from ..medium.gemm import subtraction, tiled
from ..medium.reduction import Factor, Reduced, corner, padded
from . import split


def _update(steps: GpuRecorder, p: Gemm, wanted: View | None, needed: Band = ALL) -> None:
    """A vendor's product can skip neither a matrix, nor the elements that are not `needed`."""
    if wanted:
        tiled(p, steps, wanted)
    elif needed != ALL and split.is_chosen(p, steps):
        split.Product.of(p, steps, p.a.cols, needed).multiply(steps, steps.limits.together)
    else:
        steps.solve(p)


def _tridiagonal_panels(steps: GpuRecorder, a: View, to: Reduced, q: Factor, count: int, wanted: View | None) -> None:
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
    in_tiles = Band(lowest=-round_up(ceil_div(n, ranges), module.constant("RANGE_STEP")))

    for start, width in panels(steps, count, widest):
        rows, (reflectors, tau), (d, e) = n - start, q.after(start), to.after(start)
        own = {name: view.block(rows, view.cols, start) for name, view in {**vectors, "gathered": gathered}.items()}
        task: Task = {
            "rows": rows, "ranges": ranges, "a": corner(a, start), "reflectors": reflectors, "tau": tau, **own,
            "dots": dots, "d": d, "e": e, "totals": totals, "arrivals": steps.zeros(INT32, 1).address,
            "wanted": wanted and wanted.address,
        }  # fmt: skip
        launch = Launch(module, "tridiagonalise_panel", (tiles, 1, 1), threads, module.size_of(), is_cooperative=True)
        steps.launch(launch, task)
        v_w, w_v = (gathered.block(rows - width, 2 * width, start + width, left) for left in (0, width))
        _update(steps, subtraction(corner(a, start + width), v_w, w_v.T, conjugate_b=True), wanted, in_tiles)
    rest = corner(a, count)
    steps.helper("copy_blocks", rest, to=rest, source=rest, orders=None, side=1)


def _bidiagonal_panels(
    steps: GpuRecorder, a: View, to: Reduced, left: Factor, right: Factor, count: int, wanted: View | None
) -> None:
    """The first `count` steps, of one matrix."""
    m, n, together = a.rows, a.cols, steps.limits.together
    module = large_blocks.streamed_bidiagonal(a.dtype, steps.limits)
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
            "arrivals": steps.zeros(INT32, 1).address, "wanted": wanted and wanted.address,
        }  # fmt: skip
        launch = Launch(module, "bidiagonalise_panel", (together, 1, 1), threads, module.size_of(), is_cooperative=True)
        steps.launch(launch, task)
        lower, upper = tall["l"].block(m - end, 2 * width, end), r.block(n - end, 2 * width, end).T
        _update(steps, subtraction(corner(a, end), lower, upper), wanted)


def _stream_each(
    steps: GpuRecorder, record: Callable[..., None], a: View, to: Reduced, factors: list[Factor], wanted: View | None
) -> int:
    """Records the first steps of each matrix in turn, and returns their number."""
    count = large_blocks.streamed_steps(a, steps.limits, is_bidiagonal=len(factors) == 2)
    require(count > 0, f"n is {a.cols}; it is for a matrix that outgrows the chip")
    with steps.repeat(a.batch) as depth:
        one = partial(View.part, count=1, depth=depth)
        own = (Factor(v and one(v), one(tau)) for v, tau in factors)
        record(steps, one(a), Reduced(*map(one, to)), *own, count, wanted and one(wanted))
    return count


def tridiagonalise(steps: GpuRecorder, a: View, to: Reduced, q: Factor, wanted: View | None = None) -> None:
    count = _stream_each(steps, _tridiagonal_panels, a, to, [q], wanted)
    reduction.tridiagonalise(steps, corner(a, count), to.after(count), q.after(count), wanted)


def bidiagonalise(steps: GpuRecorder, a: View, to: Reduced, left: Factor, right: Factor, wanted: View | None) -> None:
    count = _stream_each(steps, _bidiagonal_panels, a, to, [left, right], wanted)
    reduction.bidiagonalise(steps, corner(a, count), to.after(count), left.after(count), right.after(count), wanted)


def _bidiagonalise_again(steps: GpuRecorder, *arguments: Any) -> None:
    """In double precision, a column may be too long to stream."""
    try:
        steps.attempt(bidiagonalise, steps, *arguments)
    except UnsupportedError:
        reduction.bidiagonalise(steps, *arguments)


def gesvd(p: Gesvd, steps: GpuRecorder) -> None:
    require(not p.wanted, "it has too many launches for an SVD that is seldom needed")
    spectra.gesvd(p, steps, bidiagonalise, _bidiagonalise_again)


def syevd(p: Syevd, steps: GpuRecorder) -> None:
    spectra.syevd(p, steps, partial(spectra.reduce_copy, reduce=tridiagonalise), tridiagonalise)


def sytrd(p: Sytrd, steps: GpuRecorder) -> None:
    spectra.sytrd(p, steps, tridiagonalise)


ALGORITHMS = {
    record.__name__: (Algorithm("streamed", chunked(record), is_own_kernel=True, standing=standing),)
    for record, standing in ((gesvd, spectra.svd_standing), (syevd, usual), (sytrd, usual))
}
