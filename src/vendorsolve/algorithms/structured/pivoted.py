"""The rank-revealing factorisations: QR with column pivoting, and Cholesky with diagonal pivoting."""

from ...kernels import Module
from ...planning.algorithm import Algorithm, require
from ...planning.launches import GpuRecorder
from ...planning.problems import Geqrf
from ...planning.structured import Geqp3, Pstrf
from ...planning.tasks import Task
from ...planning.views import UPPER
from ...planning.wrappers import chunked, panels
from ...runtime.builder import ceil_div, ceil_log, round_up
from ...runtime.dtypes import INT32, real_of
from ...tuning import structured
from ...tuning.schur import crew_size
from ..composite.direct import in_turn
from ..crews import launch_crews, search_boards

ROWS_A_LANE, FEWEST_LANES, LOADS_AHEAD = 16, 8, 8
TINY_QR = 32  # the longest side for which a matrix gets one wavefront
CREW_BYTES, CREW_COLUMNS = 64 << 10, 8  # the least of a matrix, and of its columns, that are worth another block


def _steps_in_a_launch(bytes_each: int, batch: int, steps: GpuRecorder) -> int:
    """`bytes_each` are what a block passes over in a step."""
    return max(structured.LAUNCH_BYTES // max(bytes_each * ceil_div(batch, steps.limits.together), 1), 1)


def geqp3(p: Geqp3, steps: GpuRecorder) -> None:
    m, n, limits, real = p.a.rows, p.a.cols, steps.limits, real_of(p.dtype)
    fits_one_block = p.a.matrix_bytes <= limits.shared_bytes * 3 // 4
    crew = 1 if fits_one_block else min(crew_size(p.a.T, CREW_COLUMNS, limits), ceil_div(p.a.matrix_bytes, CREW_BYTES))
    each = ceil_div(n, crew)
    lanes = min(max(1 << ceil_log(ceil_div(m, ROWS_A_LANE)), FEWEST_LANES), limits.wave)
    threads = (
        limits.wave
        if max(m, n) <= TINY_QR
        else structured.PIVOTED_THREADS[each * lanes > structured.PIVOTED_THREADS[0]]
    )

    def module(is_on_chip: bool) -> Module:
        shape = {"THREADS": threads, "SHARERS": lanes, "AHEAD": LOADS_AHEAD, "IS_ON_CHIP": is_on_chip}
        return Module.of("structured/pivoted_qr", p.dtype, limits.wave, **shape)

    vectors, columns = m * p.dtype.itemsize + each * (real.itemsize + INT32.itemsize), each * m * p.dtype.itemsize
    is_on_chip = module(True).size_of() + vectors + columns <= limits.shared_bytes
    task: Task = {
        "m": m, "n": n, "each": each, "a": p.a, "source": p.source, "tau": p.tau, "jpvt": p.jpvt,
        "work": None if is_on_chip else steps.like(p.a), "boards": search_boards(steps, module(True), crew, p.batch),
        "offers": steps.matrices(p.dtype, p.batch, m, 2 * crew) if crew > 1 else None,
        "lengths": None if is_on_chip else steps.matrices(real, p.batch, n),
        "places": None if is_on_chip else steps.matrices(INT32, p.batch, n),
    }  # fmt: skip
    most = min(m, n) if is_on_chip else _steps_in_a_launch(columns, int(p.batch), steps)
    for start, count in panels(steps, min(m, n), most):
        part: Task = {**task, "start": start, "end": start + count}
        shared = vectors + columns * is_on_chip
        launch_crews(steps, module(is_on_chip), "pivoted_qr", crew, p.batch, part, threads=threads, more_shared=shared)


def qr_first(p: Geqp3, steps: GpuRecorder) -> None:
    """A's triangle has the same pivots. With its columns in that order, A needs no more."""
    n = p.a.cols
    require(p.a.rows >= 2 * n, "it needs at least twice as many rows as columns")
    work, r, places = steps.like(p.a), steps.matrices(p.dtype, p.batch, n, n), steps.like(p.jpvt)
    in_turn(steps, Geqrf(a=work, source=p.source, tau=p.tau))
    steps.extract(r, work, UPPER)
    in_turn(steps, Geqp3(a=r, source=r, jpvt=p.jpvt, tau=p.tau))
    steps.renumber(places, p.jpvt, -1)
    steps.helper("pick_columns", work, to=work, source=p.source, places=places)
    in_turn(steps, Geqrf(a=p.a, source=work, tau=p.tau))


def pstrf(p: Pstrf, steps: GpuRecorder) -> None:
    n, most, real = p.a.rows, p.factor.cols, real_of(p.dtype)
    threads = steps.limits.wave if n <= steps.limits.wave else structured.PIVOTED_THREADS[n > 256]
    module = Module.of("structured/pivoted_cholesky", p.dtype, steps.limits.wave, THREADS=threads)
    crew = crew_size(p.a, structured.PIVOTED_ROWS, steps.limits) if n > threads else 1
    held, row_bytes = round_up(ceil_div(n, crew), steps.limits.wave), most * p.dtype.itemsize
    # Only a crew has its multiprocessors to itself, so that shared memory costs it nothing.
    held *= crew > 1 and module.size_of() + (held + 1) * row_bytes <= steps.limits.shared_bytes
    with steps.writing(p.factor) as factor:
        task: Task = {
            "n": n, "most": most, "tol": -1 if p.tol is None else p.tol, "a": p.a, "l": factor, "piv": p.piv,
            "rank": p.rank, "rest": steps.matrices(real, p.batch, n), "least": steps.matrices(real, p.batch, 1),
            "places": steps.like(p.piv), "held": held, "boards": search_boards(steps, module, crew, p.batch),
        }  # fmt: skip
        in_a_launch = most if held else _steps_in_a_launch(factor.matrix_bytes // crew, int(p.batch), steps)
        for start, count in panels(steps, most, in_a_launch) if most else [(0, 0)]:
            part: Task = {**task, "start": start, "end": start + count}
            shared = (held + 1) * row_bytes
            launch_crews(steps, module, "pivoted_cholesky", crew, p.batch, part, threads=threads, more_shared=shared)
    if p.zero_based:
        steps.renumber(p.piv, p.piv, -1)


ALGORITHMS = {
    "geqp3": (
        Algorithm("columns", chunked(geqp3), is_own_kernel=True),
        Algorithm("qr_first", chunked(qr_first), is_own_kernel=True, standing=structured.qr_first_standing),
    ),
    "pstrf": (Algorithm("columns", chunked(pstrf), is_own_kernel=True),),
}
