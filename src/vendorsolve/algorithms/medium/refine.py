"""A steeply graded matrix's values, found again in double precision.

Where many lines are of one size, a Householder reduction mixes them into smaller ones, even if they are sorted. The
launches here end at once for any other matrix, so the host need not wait to know.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ...kernels import Module
from ...planning.launches import HELPER_THREADS, GpuRecorder, Launch
from ...planning.tasks import Task
from ...planning.views import ALL, LOWER, Band, View
from ...runtime.builder import ceil_div
from ...runtime.dtypes import double_of
from .reduction import Factor, Reduce, Reduced, padded


def _reduce_wide(steps: GpuRecorder, module: Module, source: View, band: Band, steep: View, reduce: Reduce) -> Reduced:
    wide, is_singular = double_of(source.dtype), band == ALL
    reduced = Reduced.room(steps, source._replace(dtype=wide))
    with steps.scope():
        a = padded(steps, wide, source.batch, source.rows, source.cols)
        side = 0 if is_singular else 1 if band == LOWER else -1
        steps.launch_over(module, "widen", a, ALL, {"to": a, "source": source, "wanted": steep, "side": side})
        unused = Factor(None, steps.matrices(wide, a.batch, a.cols))
        reduce(steps, a, reduced, *[unused] * (1 + is_singular), steep)
    return reduced


@contextmanager
def refined(
    steps: GpuRecorder, source: View, band: Band, values: View, steep: View, reduce: Reduce, is_overwritten: bool
) -> Iterator[None]:
    """Its launches come after the steps added inside, whose time hides the host's, unless those overwrite `source`."""
    if (wide := double_of(source.dtype)) == source.dtype:
        yield
        return
    module, is_singular = Module.of("medium/refine", wide, steps.limits.wave), band == ALL
    reduce_wide = partial(_reduce_wide, steps, module, source, band, steep, reduce)
    reduced = reduce_wide() if is_overwritten else None
    yield
    reduced, n = reduced or reduce_wide(), source.cols
    threads = HELPER_THREADS // 4
    task: Task = {"n": n, "is_singular": is_singular, **reduced._asdict(), "values": values, "wanted": steep}
    steps.launch(Launch(module, "bisect", (ceil_div(n, threads), source.batch, 1), threads), task)
