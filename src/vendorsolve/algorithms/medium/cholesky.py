"""Left-looking Cholesky factorisation."""

from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Potrf
from ...planning.tasks import Task
from ...planning.wrappers import chunked, panels
from ...runtime.builder import ceil_div
from ...runtime.dtypes import INT32
from ...tuning import blocks
from .gemm import product


def factor_columns(p: Potrf, steps: GpuRecorder, first: int, widest: int) -> None:
    """`p.a` is the lower triangle's columns from `first` on, or some of them, which those before have updated.

    Each panel takes its update from all of these columns before it, in one product, and is then factored.
    """
    m, n, module = p.a.rows, p.a.cols, blocks.cholesky_tile(p.a, steps.limits)
    step, below, threads = map(module.constant, ("STEP", "BELOW", "THREADS"))
    counters = steps.zeros(INT32, p.batch, 2)

    for start, width in panels(steps, n, widest):
        rows = m - start
        done = p.a.block(rows, start, top=start)
        update = product(steps, done, done.block(width, start).T, conjugate_b=True) if n > widest else None
        panel, source = (view.block(rows, width, start, start) for view in (p.a, p.source))
        task: Task = {
            "width": width, "rows": rows, "first": first + start, "depth": start, "a": panel, "source": source,
            "product": update, "clean": p.clean, "info": p.info, "counters": counters,
        }  # fmt: skip
        tiles = sum(max(ceil_div(int(rows) - top - step, below), 1) for top in range(0, width, step))
        steps.launch(Launch(module, "factor_cholesky", (p.batch, tiles, 1), threads, module.size_of()), task)


def left_looking(p: Potrf, steps: GpuRecorder) -> None:
    factor_columns(p.as_lower(), steps, 0, blocks.cholesky_width(p.a, steps.limits))


ALGORITHMS = {"potrf": (Algorithm("panels", chunked(left_looking), is_own_kernel=True),)}
