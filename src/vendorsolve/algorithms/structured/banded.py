"""Band matrices, by a team for each that goes along its columns.

LAPACK's storage is a dense matrix with other steps. So each triangle of the factors, and its transpose, is a view.
"""

from collections.abc import Callable
from functools import partial

from ...kernels import Module
from ...planning.algorithm import Algorithm, require
from ...planning.launches import GpuRecorder, Launch
from ...planning.recorder import Recorder
from ...planning.structured import Gbtrf, Gbtrs, Pbtrf, Pbtrs
from ...planning.tasks import Task
from ...planning.views import LOWER, View
from ...runtime.builder import ceil_div, ceil_log, round_up
from ...runtime.dtypes import INT32
from ...runtime.routines import INT_MAX
from ...runtime.varying import shifted_down
from ...tuning import structured

ALIGNED = 16  # bytes, of each team's shared memory


def as_dense(ab: View, diagonal: int) -> View:
    """The matrix whose main diagonal is that row of `ab`. Only its band exists."""
    return ab.block(ab.cols, ab.cols, diagonal)._replace(col_step=ab.col_step - ab.row_step)


def by_diagonals(a: View) -> View:
    """Element (i, j) lies i rows below the diagonal in column j."""
    return a._replace(col_step=a.col_step + a.row_step)


def load_band(p: Gbtrf, ab: View, steps: Recorder) -> None:
    """Copies the matrix, and zeroes the rows for the fill."""
    height = p.kl + p.ku + 1
    steps.fill(ab.block(p.kl, ab.cols))
    steps.copy(ab.block(height, ab.cols, p.kl), p.source.block(height, ab.cols, p.kl))


def _lower_triangle(ab: View, lower: bool) -> View:
    """An upper triangle's transpose is the lower one of the conjugate matrix."""
    return as_dense(ab, 0) if lower else as_dense(ab, ab.rows - 1).T


def _chunk(bytes_for: Callable[[int], int], team: int, steps: GpuRecorder) -> int:
    """The longest that leaves room for other blocks, or else that fits at all; or 0."""
    limits = steps.limits
    teams, roomy = max(limits.wave // team, 1), structured.SHARED_PER_WAVE * max(team // limits.wave, 1)
    for room, least in ((min(roomy, limits.shared_bytes // 2 - 1024), 8), (limits.shared_bytes, 1)):
        if chunk := next((c for c in structured.CHUNKS if c >= least and teams * bytes_for(c) <= room), 0):
            return chunk
    return 0


def _launch(steps: GpuRecorder, module: Module, entry: str, count: int, bytes_each: int, task: Task) -> None:
    teams, threads = module.constant("TEAMS"), module.constant("THREADS")
    grid = shifted_down(count + teams - 1, ceil_log(teams)), 1, 1
    steps.launch(Launch(module, entry, grid, threads, teams * bytes_each), task)


def _copy_lower(steps: GpuRecorder, to: View, source: View, below: int) -> None:
    """The band of dense lower triangles. Its last columns are shorter."""
    whole = to.rows - below
    steps.copy(by_diagonals(to).block(below + 1, whole), by_diagonals(source).block(below + 1, whole))
    steps.copy(to.block(below, below, whole, whole), source.block(below, below, whole, whole), LOWER)


def _factor(p: Gbtrf | Pbtrf, steps: GpuRecorder, a: View, source: View, below: int, given_above: int) -> None:
    """`a` and `source` are dense views."""
    n, is_lu = a.rows, isinstance(p, Gbtrf)
    require(n <= INT_MAX // 2, f"n is {n}; the limit is {INT_MAX // 2}")
    below, given_above = min(below, n - 1), min(given_above, n - 1)
    above = min(below + given_above, n - 1) if is_lu else 0
    reach, pitch = above if is_lu else below, round_up(above + below + 1, 2)

    def bytes_for(chunk: int) -> int:
        return round_up((2 * chunk + reach) * pitch * p.dtype.itemsize, 8 * ALIGNED) + 2 * ALIGNED

    def launch(a: View, source: View, team: int, along: int, chunk: int) -> None:
        require(chunk or (reach + 1) * a.col_step <= INT_MAX, "its band has too many elements in a step")
        narrow = below if team == structured.NARROW_TEAM else 0
        shape = {"TEAM_ROWS": team, "TEAM_COLS": 1, "SHARERS": along, "NARROW": narrow, "IS_STAGED": chunk > 0}
        task: Task = {
            "batch": p.batch, "n": n, "below": below, "above": above, "given_above": given_above, "reach": reach,
            "chunk": chunk, "pitch": pitch, "bytes": (size := chunk and bytes_for(chunk)), "a": by_diagonals(a),
            "source": by_diagonals(source), "ipiv": p.ipiv if isinstance(p, Gbtrf) else None, "info": p.info,
        }  # fmt: skip
        module = Module.of("structured/band_factors", p.dtype, steps.limits.wave, **shape)
        _launch(steps, module, "band_lu" if is_lu else "band_cholesky", p.batch, size, task)

    team, along = structured.band_team(below, reach, int(p.batch), steps.limits)
    if chunk := _chunk(bytes_for, team, steps):
        return launch(a, source, team, along, chunk)
    in_place = partial(launch, team=structured.WIDEST_TEAM, along=steps.limits.wave, chunk=0)
    if isinstance(p, Gbtrf):
        with steps.writing(p.a) as ab:
            load_band(p, ab, steps)
            in_place(dense := as_dense(ab, p.kl + p.ku), dense)
    else:
        _copy_lower(steps, dense := as_dense(steps.like(p.a), 0), source, below)
        in_place(dense, dense)
        _copy_lower(steps, a, dense, below)


def gbtrf(p: Gbtrf, steps: GpuRecorder) -> None:
    _factor(p, steps, as_dense(p.a, p.kl + p.ku), as_dense(p.source, p.kl + p.ku), p.kl, p.ku)


def pbtrf(p: Pbtrf, steps: GpuRecorder) -> None:
    _factor(p, steps, _lower_triangle(p.a, p.lower), _lower_triangle(p.source, p.lower), p.a.rows - 1, 0)


def _substitute(
    steps: GpuRecorder, band: View, below: int, x: View, source: View, conjugated: bool, ipiv: View | None = None,
    is_undone: bool = False,
) -> None:  # fmt: skip
    """The arguments are those of kernels/structured/band_solve.cu."""
    require(x.rows <= INT_MAX // 2, f"n is {x.rows}; the limit is {INT_MAX // 2}")
    below = min(below, x.rows - 1)
    team = structured.NARROW_TEAM if below <= structured.NARROW_TEAM else steps.limits.wave
    each = 1 << ceil_log(ceil_div(max(below, 1), team))
    each *= each <= structured.MOST_HELD
    module = Module.of("structured/band_solve", x.dtype, steps.limits.wave, TEAM_ROWS=team, TEAM_COLS=1, EACH=each)
    held = team * each + 1 if each else below

    def ring(chunk: int) -> int:
        return 1 << ceil_log(2 * chunk + held)

    def bytes_for(chunk: int) -> int:
        elements = ring(chunk) + chunk + 2 * chunk * (below + 1)
        size = chunk * (module.size_of("Head") + 2 * INT32.itemsize) + elements * x.dtype.itemsize
        return round_up(size, 8 * ALIGNED) + 2 * ALIGNED

    require(chunk := _chunk(bytes_for, team, steps), f"shared memory has no room for {below} diagonals")
    task: Task = {
        "batch": x.batch, "nrhs": x.cols, "n": x.rows, "below": below, "held": held, "chunk": chunk,
        "ring": ring(chunk),
        "bytes": bytes_for(chunk), "conjugated": conjugated, "is_undone": is_undone, "a": band, "x": x,
        "source": source, "ipiv": ipiv,
    }  # fmt: skip
    _launch(steps, module, "band_substitute", x.batch * x.cols, bytes_for(chunk), task)


def _back_substitute(steps: GpuRecorder, upper: View, above: int, x: View, conjugated: bool) -> None:
    _substitute(steps, by_diagonals(upper.reversed()), above, x.upside_down(), x.upside_down(), conjugated)


def gbtrs(p: Gbtrs, steps: GpuRecorder) -> None:
    factors, conjugated = as_dense(p.a, p.kl + p.ku), p.trans == "C"
    if p.trans == "N":
        _substitute(steps, by_diagonals(factors), p.kl, p.b, p.source, False, p.ipiv)
        _back_substitute(steps, factors, p.kl + p.ku, p.b, False)
    else:
        _substitute(steps, by_diagonals(factors.T), p.kl + p.ku, p.b, p.source, conjugated)
        last_first, x = by_diagonals(factors).T.upside_down().T, p.b.upside_down()
        _substitute(steps, last_first, p.kl, x, x, conjugated, p.ipiv.upside_down(), is_undone=True)


def pbtrs(p: Pbtrs, steps: GpuRecorder) -> None:
    factor, below = _lower_triangle(p.a, p.lower), p.a.rows - 1
    _substitute(steps, by_diagonals(factor), below, p.b, p.source, conjugated=not p.lower)
    _back_substitute(steps, factor.T, below, p.b, conjugated=p.lower)


ALGORITHMS = {
    record.__name__: (Algorithm("columns", record, is_own_kernel=True),) for record in (gbtrf, gbtrs, pbtrf, pbtrs)
}
