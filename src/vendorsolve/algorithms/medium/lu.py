"""Right-looking LU with partial pivoting: narrow panels make up a block, and each block updates the rest."""

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Getrf
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import by_height, chunked, counting_from_one, shrinking_panels
from ...runtime.builder import ceil_div
from ...runtime.dtypes import INT32
from ...runtime.steps import ZERO
from ...tuning import blocks
from .gemm import subtract_product
from .substitution import Triangle, solve

[SWAPPED_COLUMNS] = constants("medium/pivots.cu", "SWAPPED_COLUMNS")


def _factor_block(p: Getrf, steps: GpuRecorder, a: View, start: int, first: int, end: int) -> None:
    """Factors the columns from `first` to `end` of `a`, which starts at row and column `start` of the matrix."""
    width, threads, each = blocks.lu_panel(int(a.rows) - first, p.dtype, steps.limits)
    applying = blocks.lu_applying_threads(threads * each, p.dtype)
    shape = {"WIDTH": width, "THREADS": threads, "EACH": each, "APPLYING": applying}
    module, moves = (
        Module.of("medium/lu", p.dtype, steps.limits.wave, **shape),
        steps.matrices(INT32, p.batch, 2 * width),
    )
    with steps.repeat(ceil_div(end - first, width)) as depth:
        task: Task = {
            "m": a.rows, "n": a.cols, "start": start, "corner": ZERO.moved(first).stepping(depth, width), "a": a,
            "ipiv": p.ipiv, "info": p.info, "moves": moves,
        }  # fmt: skip
        steps.launch(Launch(module, "factor_panel", (p.batch, 1, 1), threads, module.size_of("FactoringShared")), task)
        grid = ceil_div(a.cols, width), p.batch, 1
        steps.launch(Launch(module, "apply_panel", grid, applying, module.size_of("ApplyingShared")), task)


def _swap_other_columns(p: Getrf, steps: GpuRecorder, a: View, start: int, width: int) -> None:
    module, grid = Module.of("medium/pivots", p.dtype, steps.limits.wave), ceil_div(a.cols - width, SWAPPED_COLUMNS)
    task: Task = {"m": a.rows, "n": a.cols, "start": start, "left": start, "width": width, "a": a, "ipiv": p.ipiv}
    steps.launch(Launch(module, "swap_rows", (grid, p.batch, 1), 2 * blocks.lu_block(a.cols)), task)


def getrf(p: Getrf, steps: GpuRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    with steps.writing(p.a, p.source) as a:
        if not blocks.lu_needs_blocks(a):
            for first, end in by_height(m, min(m, n), blocks.LU_WIDTHS[0]):
                _factor_block(p, steps, a, 0, first, end)
            return
        for start, width in shrinking_panels(steps, m, min(m, n), blocks.lu_block(n)):
            end = start + width
            _factor_block(p, steps, a.block(m - start, width, start, start), start, 0, width)
            _swap_other_columns(p, steps, a, start, width)
            upper, lower = a.block(width, n - end, start, end), a.block(m - end, width, end, start)
            solve(steps, Triangle(a, lower=True, is_unit=True).block(start, width), upper, upper)
            subtract_product(steps, a.block(m - end, n - end, end, end), lower, upper)


ALGORITHMS = {"getrf": counting_from_one(Algorithm("panels", chunked(getrf), is_own_kernel=True))}
