"""Eigenvalues and the SVD: a reduction, divide and conquer on the diagonals, and the reflectors applied in blocks."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from math import sqrt

from ...kernels import Module
from ...planning.algorithm import Algorithm, Standing, require
from ...planning.launches import GpuRecorder, Launch, Limits
from ...planning.ordering import Ordering, order_lines
from ...planning.problems import Batched, Gesvd, Syevd, Sytrd
from ...planning.scaling import measure, normalise
from ...planning.screening import restore_gesvd, restore_syevd
from ...planning.tasks import Task
from ...planning.views import ALL, LOWER, Band, View, triangle
from ...planning.wrappers import chunked, sparing
from ...tuning.cards import Card, Cost, one_pass
from ...tuning.phases import USABLE_SHARE, chip_bytes
from ..composite.orthogonal import TALL
from .divide import divide_and_conquer
from .orthogonal import Reflectors
from .reduction import Factor, Reduce, Reduced, bidiagonalise, tridiagonalise, working_copy
from .refine import refined

LONGEST_UNBLOCKED = 16 << 10  # bytes of a column; with longer ones, too few fit on a multiprocessor
LONGEST_COLUMN = 16 << 10  # bytes; each block of the reduction works on a whole column at every step
NEARLY_SQUARE = 4  # rows to a column, below which a QR factorisation saves the SVD too little
OUTGROWN = 2  # times what the chip holds; the reduction of a larger matrix is bound by memory


def _transform_back(steps: GpuRecorder, factor: Factor, vectors: View, wanted: View | None = None) -> None:
    """Blocks of reflectors are faster. But they are many launches, and a vendor's product cannot skip a matrix."""
    assert factor.v
    if wanted and (column_bytes := vectors.rows * vectors.dtype.itemsize) <= LONGEST_UNBLOCKED:
        wave, grid = steps.limits.wave, (vectors.cols, vectors.batch, 1)
        launch = Launch(Module.of("common/lstsq", vectors.dtype, wave), "reflect_if_wanted", grid, wave, column_bytes)
        task: Task = {"rows": vectors.rows, "count": factor.tau.rows, "v": factor.v, "tau": factor.tau}
        return steps.launch(launch, {**task, "c": vectors, "wanted": wanted})
    with steps.scope():
        Reflectors.given(steps, factor.v, factor.tau).multiply(steps, vectors, adjoint=False)


def reduce_copy(
    p: Syevd, steps: GpuRecorder, order: Ordering, to: Reduced, q: Factor, reduce: Reduce = tridiagonalise
) -> None:
    reduce(steps, working_copy(steps, p.source, order, triangle(p.lower)), to, q)


def _reduce_by_vendor(p: Syevd, steps: GpuRecorder, order: Ordering, to: Reduced, q: Factor) -> None:
    """For matrices that outgrow the chip. The vendor's divide and conquer would lose a graded one's small values."""
    n = p.a.rows
    require(n > 1, "n is 1; it takes at least 2")
    normalise(steps, a := steps.like(p.a), p.source, order, triangle(p.lower))
    problem = Sytrd(
        a=a, source=a, d=to.d, e=to.e.block(n - 1, 1), tau=q.tau.block(n - 1, 1, 1), info=p.info, lower=True
    )
    steps.record(next(each for each in steps.candidates(problem) if not each.is_own_kernel), problem)
    if q.v:
        v = q.v.block(n - 1, n - 1, 1, 1)
        steps.helper("unpack_reflectors", v, to=v, source=a.block(n - 1, n - 1, top=1), conjugated=False)


def syevd(p: Syevd, steps: GpuRecorder, reduce: Reduce = reduce_copy, again: Reduce = tridiagonalise) -> None:
    order = order_lines(steps, p.source, band := triangle(p.lower), p.info)
    with refined(steps, p.source, band, p.w, order.steep, again, is_overwritten=p.vectors and p.source == p.a):
        with steps.scope():
            [q], reduced = Factor.rooms(steps, p.a, [p.a.rows], p.vectors), Reduced.room(steps, p.a)
            with steps.scope():
                reduce(p, steps, order, reduced, q)
            divide_and_conquer(steps, *reduced, p.w, [p.a] * p.vectors, is_singular=False)
            if p.vectors:
                _transform_back(steps, q, p.a)
        restore_syevd(p, steps, order)


def gesvd(p: Gesvd, steps: GpuRecorder, reduce: Reduce = bidiagonalise, again: Reduce = bidiagonalise) -> None:
    p = p.as_tall()
    order, vectors = order_lines(steps, p.source, info=p.info), [p.vh.T, p.u] if p.u and p.vh else []
    is_overwritten = bool(vectors) and p.source == p.a
    with nullcontext() if p.wanted else refined(steps, p.source, ALL, p.s, order.steep, again, is_overwritten):
        with steps.scope():
            left, right = Factor.rooms(steps, p.a, (p.a.rows, p.a.cols), bool(p.u))
            reduced = Reduced.room(steps, p.a)
            with steps.scope():
                reduce(steps, working_copy(steps, p.source, order, ALL), reduced, left, right, p.wanted)
            divide_and_conquer(steps, *reduced, p.s, vectors, is_singular=True, wanted=p.wanted)
            for factor, side in zip((right, left), vectors, strict=False):
                _transform_back(steps, factor, side, p.wanted)
        restore_gesvd(p, steps, order)


def sytrd(p: Sytrd, steps: GpuRecorder, reduce: Reduce = tridiagonalise) -> None:
    if not p.lower:
        p = replace(p.with_views(View.reversed), lower=True)
    n, [q] = p.a.rows, Factor.rooms(steps, p.a, [p.a.rows], is_wanted=True)
    assert q.v
    (d, e), max_abs = Reduced.room(steps, p.a), measure(steps, p.source, LOWER)
    reduce(steps, working_copy(steps, p.source, max_abs, LOWER), Reduced(d, e), q)
    steps.copy(p.a, p.source, triangle(lower=False, strict=True))
    steps.copy(p.a.block(n, n - 1), q.v.block(n, n - 1, left=1), Band(lowest=2))
    steps.copy(p.tau, q.tau.block(n - 1, 1, top=1))
    steps.helper("pack_tridiagonal", p.a.block(n, 1), a=p.a, to_d=p.d, to_e=p.e, d=d, e=e, max_abs=max_abs)
    steps.fill(p.info)


def svd_standing(p: Gesvd, limits: Limits) -> Standing:
    """Factoring a tall matrix first costs launches, and pays only where the reduction is short of room."""
    a, room = p.as_tall().a, chip_bytes(limits)
    fits = int(a.batch) * a.matrix_bytes <= room and a.rows * a.dtype.itemsize <= LONGEST_COLUMN
    gains_little = a.rows < NEARLY_SQUARE * a.cols and a.matrix_bytes <= OUTGROWN * room
    return Standing.USUAL if fits or gains_little or a.rows < TALL * a.cols else Standing.UNSUITED


def _traffic(p: Batched, card: Card) -> float:
    """What does not fit on the chip is read and written at each step, and for the SVD read again."""
    n, size = p.order, p.dtype.itemsize
    held = min(sqrt(card.multiprocessors * card.shared_bytes * USABLE_SHARE / size), n)
    passes = 3 if isinstance(p, Gesvd) else 2
    return one_pass(p, card) + passes * size * ((n**3 - held**3) / 3 - held**2 * (n - held))


COST = Cost(traffic=_traffic)
ALGORITHMS = {
    "sytrd": (Algorithm("resident", chunked(sytrd), is_own_kernel=True, cost=COST),),
    "syevd": (
        Algorithm("resident", chunked(syevd), is_own_kernel=True, cost=COST),
        Algorithm("blocked", chunked(partial(syevd, reduce=_reduce_by_vendor)), is_own_kernel=True),
    ),
    "gesvd": (Algorithm("resident", sparing(gesvd), is_own_kernel=True, standing=svd_standing, cost=COST),),
}
