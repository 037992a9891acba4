"""The least-squares solution of least norm, at any rank. No algorithm here writes to the caller's matrix."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from ...planning.algorithm import require
from ...planning.compound import Lstsq, Pinv
from ...planning.problems import Gemm, Geqrf, Ormqr
from ...planning.recorder import Recorder
from ...planning.scaling import measure, rescale
from ...planning.views import View, triangle
from ...planning.wrappers import R, sparing
from ...runtime.builder import ceil_div
from ...runtime.dtypes import INT32, real_of
from ...runtime.steps import Load
from .direct import column_lengths, in_turn
from .full_rank import scaled_lines, solve_and_flag, substitution
from .truncation import choose, count_rank, cut_noise, decompose, truncated

SUMMED_ROWS = 2048  # of a piece of a residual
LENDING_ORDER = 128  # above this order, `pinv` saves workspace by keeping singular vectors in its output


def by_svd(p: Lstsq, steps: Recorder) -> None:
    require(not p.cuts, 'rcond is "noise"; it needs a QR factorisation')
    m, n, k = p.a.rows, p.a.cols, min(p.a.rows, p.a.cols)
    u, vh = steps.matrices(p.dtype, p.batch, m, k), steps.matrices(p.dtype, p.batch, k, n)
    count_rank(p, steps, s := decompose(p, steps, u, vh, None), None)
    if found := truncated(steps, p.x, p.b, u, s, vh, p.rank, None):
        steps.copy(p.x, found)


def _lends(p: Lstsq) -> bool:
    return p.is_inverse and p.a.rows > LENDING_ORDER


def _settle(p: Lstsq, lower: bool, steps: Recorder, is_skippable: bool = True) -> None:
    """By an SVD of the triangle `p.a`, for the matrices that need one. If it drops nothing, the QR answer stands."""
    assert p.needs_svd
    skipped = p.needs_svd if is_skippable else None
    u, lengths = steps.like(p.a), None
    if p.cuts:
        lengths = steps.matrices(real_of(p.dtype), p.batch, p.a.rows)
        scaled_lines(steps, u, p.a, lower, lengths)
    else:
        steps.extract(u, p.a, triangle(lower))
    vh = p.x if _lends(p) else steps.like(p.a)
    s = decompose(replace(p, a=u, source=u), steps, u, vh, skipped)
    if p.trials and p.kept and lengths:
        cut_noise(p, steps, s, u if lower else vh.T, lengths, p.needs_svd)
        to, found = (
            p.trials,
            truncated(steps, p.trials, p.b, u, p.kept.block(s.rows, len(p.cuts)), vh, None, p.needs_svd),
        )
    else:
        count_rank(p, steps, s, p.needs_svd, p.a.diagonal())
        to, found = p.x, truncated(steps, p.x, p.b, u, s, vh, p.rank, p.needs_svd)
    if _lends(p):
        in_turn(steps, substitution(p, lower))
    if found:
        steps.copy_where(to, found, p.needs_svd)


def _settle_after_waiting(p: Lstsq, lower: bool, steps: Recorder) -> None:
    assert p.needs_svd
    steps.fill(needs_none := steps.like(p.needs_svd))
    count_rank(p, steps, None, needs_none)
    found = steps.download(p.needs_svd)
    with steps.repeat(p.batch) as depth, steps.unless_zero(Load(found.stepping(depth, INT32.itemsize), INT32.itemsize)):
        _settle(p.with_views(lambda view: view.part(1, depth=depth)), lower, steps)


def qr_first(p: Lstsq, steps: Recorder, waits: bool = False) -> None:
    """A = Q R leaves R X = Qᴴ B. If A is wide, Aᵀ = Q R leaves Rᵀ Y = B, and X is conj(Q) Y."""
    is_wide, nrhs = p.a.rows < p.a.cols or p.is_inverse, p.b.cols
    source = p.source.T if is_wide else p.source
    a, k = steps.like(source), source.cols
    tau, b = steps.matrices(p.dtype, p.batch, k), p.b if is_wide else steps.like(p.b)
    solutions = [view for view in (p.x, p.trials) if view]
    in_turn(steps, Geqrf(a=a, source=source, tau=tau))
    if is_wide:
        for x in solutions:
            steps.fill(x.block(x.rows - k, x.cols, top=k))
    else:
        in_turn(steps, Ormqr(a=a, tau=tau, c=b, source=p.b, left=True, trans="C"))
    r, needs_svd = a.block(k, k).T if is_wide else a.block(k, k), p.needs_svd or steps.matrices(INT32, p.batch, 1)
    trials = p.trials and p.trials.block(k, p.trials.cols)
    square = replace(p, a=r, source=r, b=b.block(k, nrhs), x=p.x.block(k, nrhs), trials=trials, needs_svd=needs_svd)
    with steps.scope():
        if p.s:  # every matrix gets an SVD
            in_turn(steps, substitution(square, is_wide))
            steps.fill(needs_svd)
            steps.renumber(needs_svd, needs_svd, k)
            _settle(square, is_wide, steps, is_skippable=False)
        else:
            solve_and_flag(square, is_wide, a.rows, steps, needs_svd, solves=waits or not _lends(square))
            (_settle_after_waiting if waits else _settle)(square, is_wide, steps)
    if is_wide:
        for x in solutions:
            in_turn(steps, Ormqr(a=a, tau=tau, c=x.T, source=x.T, left=False, trans="C", is_padded=True))


# A medium SVD that is skipped on the device still makes its launches. Waiting for the proof saves them.
qr_waiting = partial(qr_first, waits=True)


def pinv(p: Pinv, steps: Recorder) -> None:
    """The identity on the right is of the short side's order, and is a view of one line with a 1 in its middle."""
    a, x = (p.a.T, p.x.T) if p.a.rows >= p.a.cols else (p.a, p.x)
    k = a.rows
    line = steps.matrices(p.dtype, 1, 2 * k)
    steps.fill(line.block(k, 1))
    steps.fill(middle := line.block(k, 1, top=k), 1)
    identity = middle._replace(batch=p.batch, cols=k, col_step=-1, stride=0)
    rank = steps.matrices(INT32, p.batch, 1)
    steps.solve(Lstsq(a=a, source=a, b=identity, x=x, rank=rank, info=p.info, rcond=p.rcond, is_inverse=True))


def _residual_parts(p: Lstsq, steps: Recorder) -> View:
    """Columns with the lengths of the residuals. One wavefront sums a column, so long ones are measured in pieces."""
    m, nrhs = p.b.rows, p.b.cols
    count = ceil_div(m, SUMMED_ROWS) if m > 4 * SUMMED_ROWS else 1
    height = ceil_div(m, count)
    pieces = steps.matrices(p.dtype, p.batch, height, count * nrhs)
    rest = pieces._replace(rows=count * height, cols=nrhs, col_step=count * height)
    steps.fill(rest.block(rest.rows - m, nrhs, top=m))
    in_turn(steps, Gemm(a=p.source, b=p.x, c=rest.block(m, nrhs), source=p.b, alpha=-1, beta=1))
    return rest if count == 1 else column_lengths(steps, pieces, nrhs)


@contextmanager
def _in_range(p: Lstsq, steps: Recorder) -> Iterator[Lstsq]:
    """Scales A and B, since a finite matrix's norm may overflow."""
    assert p.s
    of_a, of_b, a, b = measure(steps, p.source), measure(steps, p.b), steps.like(p.a), steps.like(p.b)
    rescale(steps, a, p.source, down=of_a)
    rescale(steps, b, p.b, down=of_b)
    yield replace(p, a=a, source=a, b=b)
    rescale(steps, p.x, p.x, up=of_b, down=of_a)
    rescale(steps, p.s, p.s, up=of_a)


def completed(solve: Callable[[Lstsq, R], None]) -> Callable[[Lstsq, R], None]:
    """Adds what needs the caller's own matrix: its scale, the choice among trials, and the residuals."""

    def solve_and_choose(p: Lstsq, steps: R) -> None:
        if p.cuts:
            trials = steps.matrices(p.dtype, p.batch, p.x.rows, len(p.cuts) * p.x.cols)
            kept = steps.matrices(real_of(p.dtype), p.batch, min(p.a.rows, p.a.cols), len(p.cuts) + 1)
            p = replace(p, trials=trials, kept=kept, needs_svd=steps.matrices(INT32, p.batch, 1))
        with steps.scope():
            solve(p, steps)
        if p.cuts:
            choose(p, steps)

    def record(p: Lstsq, steps: R) -> None:
        if p.is_reduced:
            return solve(p, steps)
        with steps.scope(), _in_range(p, steps) if p.s else nullcontext(p) as scaled:
            solve_and_choose(scaled, steps)
        if p.squares and not p.b.is_empty:
            parts = _residual_parts(p, steps)
            steps.per_column("sum_squares", parts, sums=p.squares, a=parts, takes_root=False)

    return sparing(record)
