"""Least-squares solutions of least norm, from an SVD whose small values are dropped.

With `rcond="noise"` no one cut-off will do. The rounding noise that a dependent column leaves can exceed a true value
of another matrix, and columns in other units make true values tiny. So values are judged as if the columns had one
length, two cuts are tried, and the residuals choose between those and the QR factorisation's answer.
"""

from dataclasses import replace

from ...errors import UnsupportedError
from ...kernels import Module, constants
from ...planning.compound import Lstsq
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gesvd
from ...planning.recorder import Recorder
from ...planning.tasks import Task
from ...planning.views import View
from ...runtime.builder import ceil_log
from ...runtime.dtypes import real_of
from .direct import in_turn, product_into

FEW_PRODUCTS = 1024  # multiplications in Uᴴ B, up to which helpers beat two `gemm`
FUSED_ELEMENTS = 256  # of U, up to which one helper beats two
[CHOOSING_THREADS] = constants("common/lstsq.cu", "CHOOSING_THREADS")
CHOOSING_BLOCKS = 4096


def decompose(p: Lstsq, steps: Recorder, u: View, vh: View, needs_svd: View | None) -> View:
    """Returns the values. With `needs_svd`, only the matrices for which it is not 0 need be decomposed."""
    s = p.s or steps.matrices(real_of(p.dtype), p.batch, u.cols)
    svd = Gesvd(a=p.a, source=p.source, s=s, u=u, vh=vh, info=p.info, wanted=needs_svd)
    try:
        in_turn(steps, replace(svd, orders=needs_svd))
    except UnsupportedError:
        in_turn(steps, svd)
    return s


def count_rank(p: Lstsq, steps: Recorder, s: View | None, needs_svd: View | None, pivots: View | None = None) -> None:
    """Given R's `pivots`, it also clears `needs_svd` where the rank is full, so that the QR answer stands."""
    over, k, rcond = p.rank._replace(dtype=p.dtype), min(p.a.rows, p.a.cols), p.rcond
    steps.helper(
        "count_rank", over, rank=p.rank, info=p.info, needs_svd=needs_svd, s=s, pivots=pivots, k=k, rcond=rcond
    )


def truncated(
    steps: Recorder, to: View, b: View, u: View, values: View, vh: View, rank: View | None, needs_svd: View | None
) -> View | None:
    """V S⁺ Uᴴ B for each column of `values`, side by side. Those that are 0, or past `rank`, are dropped.

    It goes to `to` for the matrices that need an SVD, unless it is returned, in scratch.
    """
    m, k, nrhs = u.rows, u.cols, b.cols
    if m * k * nrhs <= FEW_PRODUCTS:
        projection: Task = {"u": u, "b": b, "s": values, "rank": rank, "m": m, "nrhs": nrhs}
        if kept := steps.matrices(to.dtype, to.batch, k, to.cols) if m * k > FUSED_ELEMENTS else None:
            steps.helper("project", kept, projection=projection, z=kept, needs_svd=needs_svd)
        steps.helper("solve_by_svd", to, projection=projection, x=to, vh=vh, z=kept, needs_svd=needs_svd, k=k)
        return None
    z, found = steps.matrices(to.dtype, to.batch, k, to.cols), steps.like(to)
    along = View.packed(found.address, to.dtype, to.batch, k, nrhs)
    with steps.scope():
        in_turn(steps, product_into(along, u, steps.reading(b), is_adjoint=True))
    steps.helper("divide_rows", z, to=z, source=along, s=values, rank=rank, nrhs=nrhs)
    in_turn(steps, product_into(found, vh, z, is_adjoint=True))
    return found


def cut_noise(p: Lstsq, steps: Recorder, s: View, vectors: View, lengths: View, needs_svd: View | None) -> None:
    """Writes `p.kept`, and starts the rank. `vectors` are the singular vectors on the side of the lines' `lengths`."""
    views = {"kept": p.kept, "s": s, "vectors": vectors, "lengths": lengths, "rank": p.rank, "info": p.info}
    steps.per_column("cut_noise", vectors, **views, needs_svd=needs_svd, coarse=p.cuts[0], fine=p.cuts[1])


def choose(p: Lstsq, steps: Recorder) -> None:
    """Where a matrix needed an SVD, each column of `x` gets the best of the trials, unless it is better itself."""
    views = {name: getattr(p, name) for name in ("b", "x", "trials", "kept", "needs_svd", "rank")} | {"a": p.source}
    views["coarse"] = p.cuts[0]
    if not isinstance(steps, GpuRecorder):
        return steps.helper("choose_solution", p.source, **views, nrhs=p.b.cols)
    wave = steps.limits.wave
    threads = min(max(1 << ceil_log(p.a.rows), wave), CHOOSING_THREADS)
    grid = min(int(p.batch) * p.b.cols, CHOOSING_BLOCKS), 1, 1
    module = Module.of("common/lstsq", p.dtype, wave)
    launch = Launch(module, "choose_solution", grid, threads, module.size_of("ChoosingShared"))
    steps.launch(launch, {"batch": p.batch, "m": p.a.rows, "n": p.a.cols, "nrhs": p.b.cols, **views})
