"""Eigenvalues and the SVD: a reduction, divide and conquer on the diagonals, and the reflectors applied in blocks."""

from dataclasses import replace

from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gesvd, Syevd, Sytrd
from ...planning.tasks import Task
from ...planning.views import LOWER, Band, View, triangle
from ...planning.wrappers import chunked
from .divide import divide_and_conquer
from .orthogonal import Reflectors
from .reduction import Factor, bidiagonalise, tridiagonalise

LONGEST_UNBLOCKED = 16 << 10  # bytes of a column; with longer ones, too few fit on a multiprocessor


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


def syevd(p: Syevd, steps: GpuRecorder) -> None:
    q = Factor.room(steps, p.a, p.a.rows, p.vectors)
    d, e, peaks = tridiagonalise(steps, p.source, triangle(p.lower), q)
    divide_and_conquer(steps, d, e, p.w, [p.a] * p.vectors, is_singular=False)
    if p.vectors:
        _transform_back(steps, q, p.a)
    steps.fill(p.info)
    steps.restore(peaks, p.info, p.w, p.a if p.vectors else None)


def gesvd(p: Gesvd, steps: GpuRecorder) -> None:
    p = p.as_tall()
    left, right = (Factor.room(steps, p.a, rows, bool(p.u)) for rows in (p.a.rows, p.a.cols))
    d, e, peaks = bidiagonalise(steps, p.source, left, right, p.wanted)
    vectors = [p.vh.T, p.u] if p.u and p.vh else []
    divide_and_conquer(steps, d, e, p.s, vectors, is_singular=True, wanted=p.wanted)
    for factor, side in zip((right, left), vectors, strict=False):
        _transform_back(steps, factor, side, p.wanted)
    steps.fill(p.info)
    steps.restore(peaks, p.info, p.s, p.u, p.vh)


def sytrd(p: Sytrd, steps: GpuRecorder) -> None:
    if not p.lower:
        p = replace(p.with_views(View.reversed), lower=True)
    n, q = p.a.rows, Factor.room(steps, p.a, p.a.rows, is_wanted=True)
    assert q.v
    d, e, peaks = tridiagonalise(steps, p.source, LOWER, q)
    steps.copy(p.a, p.source, triangle(lower=False, strict=True))
    steps.copy(p.a.block(n, n - 1), q.v.block(n, n - 1, left=1), Band(lowest=2))
    steps.copy(p.tau, q.tau.block(n - 1, 1, top=1))
    steps.helper("pack_tridiagonal", p.a.block(n, 1), a=p.a, to_d=p.d, to_e=p.e, d=d, e=e, peaks=peaks)
    steps.fill(p.info)


ALGORITHMS = {
    record.__name__: (Algorithm("resident", chunked(record), is_own_kernel=True),) for record in (sytrd, syevd, gesvd)
}
