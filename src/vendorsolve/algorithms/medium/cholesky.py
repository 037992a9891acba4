"""Left-looking Cholesky factorisation."""

from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Potrf
from ...planning.tasks import Task
from ...planning.wrappers import chunked, panels
from ...runtime.builder import ceil_div
from ...runtime.dtypes import INT32
from ...tuning import blocks
from .gemm import product


def left_looking(p: Potrf, steps: GpuRecorder) -> None:
    """Each panel takes its update from all the columns before it, in one product, and is then factored."""
    p, n = p.as_lower(), p.a.rows
    threads = blocks.cholesky_threads(n, p.dtype)
    widest = blocks.line_width(p.dtype, threads, steps.limits)
    shared = widest * (threads + 3) * p.dtype.itemsize + 32  # `Shared` in kernels/medium/cholesky.cu
    module = Module.of(
        "medium/cholesky", p.dtype, steps.limits.wave, WIDTH=widest, THREADS=threads, SHARED_BYTES=shared
    )
    arrivals = steps.zeros(INT32, p.batch)
    layers = 2 if p.clean or p.a != p.source else 1  # the second writes the other triangle

    for start, width in panels(steps, n, widest):
        rows = n - start
        done = p.a.block(rows, start, top=start)
        update = product(steps, done, done.block(width, start).T, conjugate_b=True)
        panel, source = (view.block(rows, width, start, start) for view in (p.a, p.source))
        task: Task = {
            "width": width, "rows": rows, "first": start, "a": panel.T, "source": source.T, "product": update.T,
            "clean": p.clean, "info": p.info, "arrivals": arrivals,
        }  # fmt: skip
        grid = max(ceil_div(int(rows) - widest, threads - widest), 1), p.batch, layers
        steps.launch(Launch(module, "factor_cholesky", grid, threads, shared), task)


ALGORITHMS = {"potrf": (Algorithm("panels", chunked(left_looking), is_own_kernel=True),)}
