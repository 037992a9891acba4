"""Right-looking Cholesky factorisation, with look-ahead."""

from dataclasses import replace
from functools import partial

from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder
from ...planning.problems import Potrf
from ...planning.views import LOWER
from ...planning.wrappers import chunked, load_potrf, panels
from ...tuning import large_blocks
from ..medium.cholesky import factor_columns
from ..medium.gemm import subtraction
from .lookahead import update_and_factor


def right_looking(p: Potrf, steps: GpuRecorder) -> None:
    p, n, widest = p.as_lower(), p.a.rows, large_blocks.LARGE_CHOLESKY_BLOCK
    load_potrf(p, p.a, steps)

    def factor(start: int, width: int) -> None:
        panel = p.a.block(n - start, width, start, start)
        columns = replace(p, a=panel, source=panel, clean=False)
        factor_columns(columns, steps, start, large_blocks.cholesky_panel(p.dtype))

    with steps.scope():
        factor(0, min(n, widest))
    for start, width in panels(steps, max(n - widest, 0), widest):
        end = start + widest
        done, rest = p.a.block(n - end, widest, end, start), p.a.block(n - end, n - end, end, end)
        update = subtraction(rest, done, done.T, conjugate_b=True)
        update_and_factor(steps, update, width, partial(factor, end, width), large_blocks.spared(steps.limits), LOWER)


ALGORITHMS = {"potrf": (Algorithm("lookahead", chunked(right_looking), is_own_kernel=True),)}
