"""Householder QR with look-ahead, whose panels spread over many multiprocessors."""

from functools import partial

from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder
from ...planning.problems import Gemm, Geqrf
from ...planning.tasks import Task
from ...planning.wrappers import panels
from ...tuning import large_blocks
from ..medium.gemm import subtraction
from ..medium.orthogonal import Reflectors
from .lookahead import TallPanel, update_and_factor


def _factor_block(p: Geqrf, steps: GpuRecorder, kernel: TallPanel, left: int, cols: int) -> None:
    turns, widest = map(kernel.module.constant, ("TURNS", "WIDTH"))
    for offset, width in panels(steps, cols, widest):
        start, rows = left + offset, p.a.rows - left - offset
        v, overlaps = (steps.matrices(p.dtype, p.batch, height, width) for height in (rows, width))
        tau, numbers = p.tau.block(width, 1, start), turns * (kernel.blocks(rows) + 1) * widest
        task: Task = {
            "rows": rows, "cols": width, "a": p.a.block(rows, width, start, start), "tau": tau, "v": v,
            "overlaps": overlaps, "mail": steps.zeros(p.dtype, p.batch, numbers).address,
        }  # fmt: skip
        steps.launch(kernel.launch("factor_tall_qr", rows, p.batch), task)
        rest = p.a.block(rows, cols - offset - width, start, start + width)
        Reflectors(v, tau, overlaps, rows).apply(steps, rest, adjoint=True)


def _update(p: Geqrf, steps: GpuRecorder, start: int, width: int) -> Gemm:
    """What is left of applying a finished block to the columns after it, once its weights are known."""
    m, end = p.a.rows, start + width
    whole, overlaps = (steps.matrices(p.dtype, p.batch, height, width) for height in (m, width))
    v, rest = whole.block(m - start, width, start), p.a.block(m - start, p.a.cols - end, start, end)
    steps.fill(whole.block(start, width))
    steps.helper("unpack_reflectors", v, to=v, source=p.a.block(m - start, width, start, start), conjugated=False)
    block = Reflectors(v, p.tau.block(width, 1, start), overlaps, m)
    block.find_overlaps(steps)
    return subtraction(rest, v, block.weights(steps, v, rest, adjoint=True))


def _right_looking(kernel: TallPanel, p: Geqrf, steps: GpuRecorder) -> None:
    count, widest = p.tau.rows, large_blocks.LARGE_QR_BLOCK
    steps.copy(p.a, p.source)
    _factor_block(p, steps, kernel, 0, min(count, widest))
    for start, width in panels(steps, max(count - widest, 0), widest):
        factor = partial(_factor_block, p, steps, kernel, start + widest, width)
        update_and_factor(steps, _update(p, steps, start, widest), width, factor, kernel.spared(p.a, steps))
    if p.a.cols > count:
        last = (count - 1) // widest * widest
        steps.solve(_update(p, steps, last, count - last))


def geqrf(p: Geqrf, steps: GpuRecorder) -> None:
    module = large_blocks.tall_qr_panel(p.a, steps.limits)
    TallPanel(module, module.constant("ROWS")).in_chunks(p, steps, _right_looking)


ALGORITHMS = {"geqrf": (Algorithm("lookahead", geqrf, is_own_kernel=True),)}
