"""Right-looking LU with look-ahead, whose panels spread over many multiprocessors.

It works on a row-major matrix, where a swap moves whole sectors of memory.
"""

from dataclasses import replace
from functools import partial

from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Getrf
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import counting_from_one, panels
from ...runtime.builder import ceil_div, round_up
from ...runtime.dtypes import BYTE
from ...tuning import large_blocks
from ..medium.gemm import subtract_product, subtraction
from ..medium.substitution import Triangle, solve
from .lookahead import TallPanel, update_and_factor


def _factor_panel(p: Getrf, steps: GpuRecorder, kernel: TallPanel, start: int, width: int) -> None:
    rows = p.a.rows - start
    letters = kernel.blocks(rows) * kernel.module.size_of("Candidate")
    task: Task = {
        "rows": rows, "cols": width, "first": start, "a": p.a.block(rows, width, start, start), "ipiv": p.ipiv,
        "info": p.info, "mail": steps.zeros(BYTE, p.batch, width * letters).address,
    }  # fmt: skip
    steps.launch(kernel.launch("factor_tall_panel", rows, p.batch, more_shared=letters), task)


def _swap_and_solve(p: Getrf, steps: GpuRecorder, columns: View, left: int, start: int, width: int) -> View:
    """For the `width` pivots from `start` on, in the `columns` from `left` on. Returns U's rows beside the pivots."""
    module, wave = Module.of("medium/pivots", p.dtype, steps.limits.wave), steps.limits.wave
    if others := columns.cols - width:
        grid = min(ceil_div(others, module.constant("SEGMENT")), steps.limits.together), p.batch, 1
        task: Task = {
            "m": p.a.rows, "n": columns.cols, "start": start, "left": start - left, "width": width, "a": columns,
            "ipiv": p.ipiv,
        }  # fmt: skip
        steps.launch(Launch(module, "swap_long_rows", grid, round_up(2 * width, wave)), task)
    end = start + width - left
    upper = columns.block(width, columns.cols - end, start, end)
    with steps.unless_zero(upper.cols):
        solve(steps, Triangle(p.a, lower=True, is_unit=True).block(start, width), upper, upper)
    return upper


def _factor_block(p: Getrf, steps: GpuRecorder, kernel: TallPanel, left: int, cols: int) -> None:
    m, columns = p.a.rows, p.a.block(p.a.rows, cols, left=left)
    for offset, width in panels(steps, cols, kernel.module.constant("WIDTH")):
        start, end = left + offset, left + offset + width
        _factor_panel(p, steps, kernel, start, width)
        upper = _swap_and_solve(p, steps, columns, left, start, width)
        with steps.unless_zero(upper.cols):
            rest, lower = p.a.block(m - end, upper.cols, end, end), p.a.block(m - end, width, end, start)
            subtract_product(steps, rest, lower, upper)


def _right_looking(kernel: TallPanel, p: Getrf, steps: GpuRecorder) -> None:
    m, n, widest = p.a.rows, p.a.cols, large_blocks.LARGE_LU_BLOCK
    pivots = min(m, n)
    with steps.writing(p.a.T, p.source.T) as transposed:
        p = replace(p, a=transposed.T)
        _factor_block(p, steps, kernel, 0, min(pivots, widest))
        for start, width in panels(steps, max(pivots - widest, 0), widest):
            end, upper = start + widest, _swap_and_solve(p, steps, p.a, 0, start, widest)
            rest, lower = p.a.block(m - end, n - end, end, end), p.a.block(m - end, widest, end, start)
            factor = partial(_factor_block, p, steps, kernel, end, width)
            update_and_factor(steps, subtraction(rest, lower, upper), width, factor, kernel.spared(p.a, steps))
        last = (pivots - 1) // widest * widest
        _swap_and_solve(p, steps, p.a, 0, last, pivots - last)


def getrf(p: Getrf, steps: GpuRecorder) -> None:
    module = large_blocks.tall_lu_panel(p.a, steps.limits)
    TallPanel(module, module.constant("THREADS")).in_chunks(p, steps, _right_looking)


ALGORITHMS = {"getrf": counting_from_one(Algorithm("lookahead", getrf, is_own_kernel=True))}
