"""L D Lᴴ with Bunch and Kaufman's pivots: one launch factors a panel, and a product updates the rest."""

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.structured import Sytrf, Sytrs
from ...planning.tasks import Task
from ...planning.views import ALL, LOWER, triangle
from ...planning.wrappers import chunked, panels, within_grid
from ...runtime.dtypes import INT32, is_complex
from ...tuning import structured
from ...tuning.schur import crew_size
from ..composite.direct import in_turn
from ..crews import launch_crews, search_boards
from ..medium.gemm import subtraction
from .unpacked import SYTRS, as_lower, rows_as_lower

WIDTH, COLUMNS = constants("structured/ldl.cu", "WIDTH", "COLUMNS")


def _module(p: Sytrf | Sytrs, steps: GpuRecorder, threads: int) -> Module:
    return Module.of(
        "structured/ldl", p.dtype, steps.limits.wave, THREADS=threads, AHEAD=64 // max(p.dtype.itemsize, 8)
    )


def sytrf(p: Sytrf, steps: GpuRecorder) -> None:
    n, to, source = p.a.rows, as_lower(p.a, p.lower), as_lower(p.source, p.lower)
    threads = next(
        (each for each in (steps.limits.wave, *structured.LDL_THREADS) if each >= n), structured.LDL_THREADS[-1]
    )
    module, crew = _module(p, steps, threads), crew_size(p.a, threads, steps.limits)
    # The products write both triangles, so the other one must be put back afterwards, or the work done in a copy.
    is_direct = n <= WIDTH or (p.a != p.source and to.is_column_major)
    a = to if is_direct else steps.like(to)
    steps.copy(a, source, ALL if n <= WIDTH else LOWER)
    is_on_chip = crew == 1 and n <= threads
    left, right = (steps.matrices(p.dtype, p.batch, n, COLUMNS) for _ in range(2))
    task: Task = {
        "n": n, "hermitian": p.hermitian, "is_reversed": not p.lower, "a": a, "l": left, "w": right,
        "candidates": None if is_on_chip else steps.matrices(p.dtype, p.batch, n, 2),
        "ipiv": rows_as_lower(p.ipiv, p.lower), "info": p.info,
        "next": steps.matrices(INT32, p.batch, 1), "boards": search_boards(steps, module, crew, p.batch),
    }  # fmt: skip
    for start, width in panels(steps, n, WIDTH):
        end = start + width
        part, shared = {**task, "start": start, "end": end}, 2 * n * p.dtype.itemsize * is_on_chip
        launch_crews(steps, module, "ldl_panel", crew, p.batch, part, threads=threads, more_shared=shared)
        factors = left.block(n - end, COLUMNS, end), right.block(n - end, COLUMNS, end).T
        with steps.unless_zero(n - end):
            in_turn(
                steps, subtraction(a.block(n - end, n - end, end, end), *factors, p.hermitian and is_complex(p.dtype))
            )
    steps.copy(to, a, LOWER)
    if n > WIDTH:
        steps.copy(p.a, p.source, triangle(not p.lower, strict=True))


def sytrs(p: Sytrs, steps: GpuRecorder) -> None:
    n, wave = p.a.rows, steps.limits.wave
    x, source, ipiv = (rows_as_lower(each, p.lower) for each in (p.b, p.source, p.ipiv))
    task: Task = {
        "n": n, "hermitian": p.hermitian, "is_reversed": not p.lower, "a": as_lower(p.a, p.lower), "x": x,
        "source": source, "ipiv": ipiv,
    }  # fmt: skip
    shared = n * (p.dtype.itemsize + INT32.itemsize)
    steps.launch(Launch(_module(p, steps, wave), "ldl_solve", (x.cols, p.batch, 1), wave, shared), task)


ALGORITHMS = {
    "sytrf": (Algorithm("panels", chunked(sytrf), is_own_kernel=True),),
    "sytrs": (
        Algorithm("columns", within_grid(sytrs), is_own_kernel=True, standing=structured.direct_ldl_standing),
        SYTRS,
    ),
}
