"""The least-squares solution of least norm, at any rank."""

from collections.abc import Callable
from dataclasses import replace

from ...errors import UnsupportedError
from ...kernels import Module
from ...planning.algorithm import require
from ...planning.compound import Lstsq
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gemm, Geqrf, Gesvd, Ormqr, Trsm
from ...planning.recorder import Recorder
from ...planning.tasks import Task
from ...planning.views import UPPER, View
from ...planning.wrappers import R
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.dtypes import INT32, real_of
from ...runtime.steps import Load
from ...runtime.varying import shifted_down
from .direct import column_lengths, in_turn

FEW_PRODUCTS = 1024  # for each row of the solution; so few are done sooner by one launch than by two `gemm`
THREADS, LANES = 256, 16  # of a block and of a matrix, as in kernels/common/lstsq.cu
FUSED_SIDES = 64  # the most that one matrix's lanes solve for
SUMMED_ROWS = 2048  # of a piece of a residual
LOOSE = 8  # room for this condition number, beyond which Frobenius norms overstate it too much to prove full rank


def _product(to: View, a: View, b: View, is_adjoint: bool = False) -> Gemm:
    return Gemm(a=a.T if is_adjoint else a, b=b, c=to, source=to, alpha=1, beta=0, conjugate_a=is_adjoint)


def _each_matrix(p: Lstsq) -> View:
    return p.rank._replace(dtype=p.dtype)


def by_svd(p: Lstsq, steps: Recorder, doubts: View | None = None) -> None:
    """With `doubts`, only the matrices for which it is not 0 are solved, and the others get full rank."""
    m, n, k = p.a.rows, p.a.cols, min(p.a.rows, p.a.cols)
    u, vh = steps.matrices(p.dtype, p.batch, m, k), steps.matrices(p.dtype, p.batch, k, n)
    s = p.s or steps.matrices(real_of(p.dtype), p.batch, k)
    svd = Gesvd(a=p.a, source=p.source, s=s, u=u, vh=vh, info=p.info)
    try:
        in_turn(steps, replace(svd, orders=doubts))
    except UnsupportedError:
        in_turn(steps, replace(svd, wanted=doubts))
    steps.helper("count_rank", _each_matrix(p), rank=p.rank, info=p.info, doubts=doubts, s=s, k=k, rcond=p.rcond)
    if m * k * p.b.cols <= FEW_PRODUCTS:
        return steps.helper("solve_by_svd", p.x, x=p.x, u=u, vh=vh, b=p.b, s=s, rank=p.rank, doubts=doubts, m=m, k=k)
    z, x = steps.matrices(p.dtype, p.batch, k, p.b.cols), steps.like(p.x)
    in_turn(steps, _product(z, u, steps.reading(p.b), is_adjoint=True))
    steps.helper("divide_rows", z, z=z, s=s, rank=p.rank)
    in_turn(steps, _product(x, vh, z, is_adjoint=True))
    steps.helper("copy_where", x, to=p.x, source=x, counts=doubts, least=0) if doubts else steps.copy(p.x, x)


def _substitute_in_one_launch(p: Lstsq, lower: bool, steps: GpuRecorder, doubts: View) -> None:
    a, b, x = (p.a.reversed(), p.b.upside_down(), p.x.upside_down()) if lower else (p.a, p.b, p.x)
    module = Module.of("common/lstsq", p.dtype, steps.limits.wave)
    per_block = THREADS // LANES
    grid = shifted_down(p.batch + per_block - 1, ceil_log(per_block)), 1, 1
    task: Task = {"batch": p.batch, "k": a.rows, "sides": b.cols, "a": a, "b": b, "x": x, "doubts": doubts}
    steps.launch(Launch(module, "solve_and_doubt", grid, THREADS), {**task, "rcond": p.rcond})


def _substitute(p: Lstsq, pair: View, lower: bool, long_side: int, steps: Recorder) -> View:
    """Solves as if at full rank, and returns the doubts. `pair` is the triangle, and room for its inverse."""
    k, rcond = p.a.rows, p.rcond
    inverse, doubts = pair.block(k, k, left=k), steps.matrices(INT32, p.batch, 1)
    squareness = max(k / (long_side - k + 1) / 2, 1)  # an ordinary matrix's condition number grows with this
    is_loose = LOOSE * squareness * k * rcond > 1
    if isinstance(steps, GpuRecorder) and k <= LANES and p.b.cols <= FUSED_SIDES and not is_loose:
        _substitute_in_one_launch(p, lower, steps, doubts)
        return doubts
    solve = Trsm(a=p.a, b=p.x, source=p.b, left=True, lower=lower, trans="N", unit_diagonal=False, alpha=1)
    steps.fill(inverse, 1)
    in_turn(steps, solve, replace(solve, b=inverse, source=inverse))
    with steps.scope():
        # A Frobenius norm is up to √k times the largest singular value. The root of a Gram matrix's is up to ∜k times.
        if is_loose:
            pair, rcond = steps.like(pair), rcond**2
            grams = (_product(pair.block(k, k, left=left), a, a, True) for left, a in ((0, p.a), (k, inverse)))
            in_turn(steps, *grams)
        lengths = column_lengths(steps, pair)
        steps.per_column("doubt_rank", pair.block(k, 1), doubts=doubts, lengths=lengths, rcond=rcond)
    return doubts


def _after_qr(p: Lstsq, steps: Recorder, settle: Callable[[Lstsq, Recorder, View], None]) -> None:
    """A = Q R leaves R X = Qᴴ B. If A is wide, Aᵀ = Q R leaves Rᵀ Y = B, and X is conj(Q) Y."""
    require(not p.s, "it finds no singular values")
    is_wide, sides = p.a.rows < p.a.cols, p.b.cols
    a, source = (p.a.T, p.source.T) if is_wide else (p.a, p.source)
    k = a.cols
    tau, pair = steps.matrices(p.dtype, p.batch, k), steps.matrices(p.dtype, p.batch, k, 2 * k)
    triangle, b = pair.block(k, k), p.b if is_wide else steps.like(p.b)
    in_turn(steps, Geqrf(a=a, source=source, tau=tau))
    steps.extract(triangle.T if is_wide else triangle, a, UPPER)
    if is_wide:
        steps.fill(p.x)
    else:
        in_turn(steps, Ormqr(a=a, tau=tau, c=b, source=p.b, left=True, trans="C"))
    square = replace(p, a=triangle, source=triangle, b=b.block(k, sides), x=p.x.block(k, sides))
    with steps.scope():
        settle(square, steps, _substitute(square, pair, is_wide, a.rows, steps))
    if is_wide:
        in_turn(steps, Ormqr(a=a, tau=tau, c=p.x.T, source=p.x.T, left=False, trans="C"))


def qr_first(p: Lstsq, steps: Recorder) -> None:
    _after_qr(p, steps, by_svd)


def _settle_after_waiting(p: Lstsq, steps: Recorder, doubts: View) -> None:
    no_doubts = steps.matrices(INT32, p.batch, 1)
    steps.fill(no_doubts)
    steps.helper("count_rank", _each_matrix(p), rank=p.rank, info=p.info, doubts=no_doubts, s=None, k=p.a.rows, rcond=0)
    found = steps.download(doubts)
    with steps.repeat(p.batch) as depth, steps.unless_zero(Load(found.stepping(depth, INT32.itemsize), INT32.itemsize)):
        by_svd(p.with_views(lambda view: view.part(1, depth=depth)), steps)


def qr_waiting(p: Lstsq, steps: Recorder) -> None:
    """A medium SVD that is skipped on the device still makes its launches. Waiting for the proof saves them."""
    _after_qr(p, steps, _settle_after_waiting)


def _residual_parts(p: Lstsq, steps: Recorder) -> View:
    """Columns with the lengths of the residuals. One wavefront sums a column, so long ones are measured in pieces."""
    m, sides = p.b.rows, p.b.cols
    count = ceil_div(m, SUMMED_ROWS) if m > 4 * SUMMED_ROWS else 1
    height = ceil_div(m, count)
    pieces = steps.matrices(p.dtype, p.batch, height, count * sides)
    rest = pieces._replace(rows=count * height, cols=sides, col_step=count * height)
    steps.fill(rest.block(rest.rows - m, sides, top=m))
    in_turn(steps, Gemm(a=p.source, b=p.x, c=rest.block(m, sides), source=p.b, alpha=-1, beta=1))
    return rest if count == 1 else column_lengths(steps, pieces, sides)


def with_residuals(solve: Callable[[Lstsq, R], None]) -> Callable[[Lstsq, R], None]:
    def record(p: Lstsq, steps: R) -> None:
        with steps.scope():
            solve(replace(p, a=steps.like(p.a)) if p.squares and p.a == p.source else p, steps)
        if p.squares and not p.b.is_empty:
            parts = _residual_parts(p, steps)
            steps.per_column("sum_squares", parts, sums=p.squares, a=parts, takes_root=False)

    return record
