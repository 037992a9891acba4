"""Householder QR of a few long columns, in one launch."""

from ...kernels import Module
from ...planning.algorithm import Algorithm, Standing, require
from ...planning.launches import GpuRecorder, Launch, Limits
from ...planning.problems import Geqrf
from ...planning.tasks import Task
from ...planning.wrappers import chunked
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.dtypes import INT32
from ...tuning import blocks, shapes


def geqrf(p: Geqrf, steps: GpuRecorder) -> None:
    m, n, wave, threads = p.a.rows, p.a.cols, steps.limits.wave, blocks.THIN_THREADS
    require(n <= blocks.THIN_WIDTH, f"n is {n}; it takes at most {blocks.THIN_WIDTH}")
    require(m >= n, f"m is {m}; it takes at least n, which is {n}")
    module = Module.of("medium/thin", p.dtype, wave, WIDTH=1 << ceil_log(n), THREADS=threads)
    slots, fixed = module.constant("SLOTS"), module.size_of()
    held = blocks.thin_rows(p.a, steps.limits.shared_bytes - fixed, steps.limits)
    count = ceil_div(m, held)
    task: Task = {
        "rows": m, "cols": n, "held": held, "a": p.a, "source": p.source, "tau": p.tau,
        "mail": steps.matrices(p.dtype, p.batch, 2 * count * slots) if count > 1 else None,
        "arrivals": steps.zeros(INT32, p.batch) if count > 1 else None,
    }  # fmt: skip
    shared = fixed + held * n * p.dtype.itemsize
    steps.launch(Launch(module, "factor_thin", (count, p.batch, 1), threads, shared, count > 1), task)


def standing(p: Geqrf, limits: Limits) -> Standing:
    return Standing.SUITED if shapes.has_few_long_columns(p.a, limits) else Standing.UNSUITED


ALGORITHMS = {"geqrf": (Algorithm("thin", chunked(geqrf), is_own_kernel=True, standing=standing),)}
