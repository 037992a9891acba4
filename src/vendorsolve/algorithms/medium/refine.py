"""A steeply graded matrix's values, found again in double precision.

Where many lines are of one size, a Householder reduction mixes them into smaller ones, even if they are sorted. The
launches here end at once for any other matrix, so the host need not wait to know.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ...kernels import Module
from ...planning.launches import HELPER_THREADS, GpuRecorder, Launch
from ...planning.tasks import Task
from ...planning.views import ALL, LOWER, Band, View
from ...runtime.builder import ceil_div
from ...runtime.dtypes import double_of
from .reduction import Factor, Reduce, Reduced, padded


@contextmanager
def refined(steps: GpuRecorder, source: View, band: Band, values: View, steep: View, reduce: Reduce) -> Iterator[None]:
    """Reads `source` first, since the steps added inside may overwrite it, and writes `values` last."""
    if (wide := double_of(source.dtype)) == source.dtype:
        yield
        return
    module, is_singular = Module.of("medium/refine", wide, steps.limits.wave), band == ALL
    reduced = Reduced.room(steps, source._replace(dtype=wide))
    with steps.scope():
        a = padded(steps, wide, source.batch, source.rows, source.cols)
        side = 0 if is_singular else 1 if band == LOWER else -1
        steps.launch_over(module, "widen", a, ALL, {"to": a, "source": source, "wanted": steep, "side": side})
        unused = Factor(None, steps.matrices(wide, a.batch, a.cols))
        reduce(steps, a, reduced, *[unused] * (1 + is_singular), steep)
    yield
    threads = HELPER_THREADS // 4
    task: Task = {"n": a.cols, "is_singular": is_singular, **reduced._asdict(), "values": values, "wanted": steep}
    steps.launch(Launch(module, "bisect", (ceil_div(a.cols, threads), a.batch, 1), threads), task)
