"""The single-precision product on float16 tensor cores. kernels/large/split.cu says how it keeps its accuracy."""

from dataclasses import replace

from ...kernels import Module
from ...planning.algorithm import Algorithm, require
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gemm
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import chunked, panels
from ...runtime.builder import ceil_div
from ...runtime.dtypes import name_of, real_of
from ...runtime.steps import Address

DEEPEST = 4096  # terms that are split at once, which bounds the workspace


def _split(steps: GpuRecorder, module: Module, x: View, conjugated: bool, is_doubled: bool) -> tuple[Address, int, int]:
    """The slabs of x's rows, in scratch; and their counts of tiles and of chunks."""
    lines, chunk, slabs, parts = map(module.constant, ("LINES", "CHUNK", "SLABS", "PARTS"))
    tiles, chunks = ceil_div(x.rows * (parts if is_doubled else 1), lines), ceil_div(x.cols * parts, chunk)
    to = steps.scratch(x.batch * (tiles * chunks * slabs * module.size_of("Slab")))
    threads, shared = module.constant("SPLITTING_THREADS"), module.size_of("SplittingShared")
    task: Task = {"rows": x.rows, "cols": x.cols, "conjugated": conjugated, "is_doubled": is_doubled, "x": x, "to": to}
    steps.launch(Launch(module, "split", (tiles, chunks, x.batch), threads, shared), task)
    return to, tiles, chunks


def _multiply(p: Gemm, steps: GpuRecorder) -> None:
    module = Module.of("large/split", p.dtype, steps.limits.wave)
    with steps.scope():
        a, down, chunks = _split(steps, module, p.a, p.conjugate_a, is_doubled=False)
        b, across, _ = _split(steps, module, p.b.T, p.conjugate_b, is_doubled=True)
        task: Task = {
            "m": p.c.rows, "n": p.c.cols, "down": down, "across": across, "chunks": chunks, "batch": p.batch, "a": a,
            "b": b, "c": p.c, "source": p.source, "alpha": p.alpha, "beta": p.beta,
        }  # fmt: skip
        grid = min(down * across * int(p.batch), steps.limits.together), 1, 1
        steps.launch(Launch(module, "multiply_split", grid, module.constant("THREADS"), module.size_of()), task)


def gemm(p: Gemm, steps: GpuRecorder) -> None:
    require(real_of(p.dtype).itemsize == 4, f"dtype is {name_of(p.dtype)}; it takes float32 or complex64")
    require(steps.limits.has_warpgroups, "it needs the tensor cores of an H100 or its like")
    p = p.transposed() if p.c.runs_along_rows else p  # a wavefront stores whole sectors only down a column
    (m, n), k = (p.c.rows, p.c.cols), p.a.cols
    first = min(k, DEEPEST)
    _multiply(replace(p, a=p.a.block(m, first), b=p.b.block(first, n)), steps)
    for start, depth in panels(steps, k - first, DEEPEST):
        a, b = p.a.block(m, depth, left=first + start), p.b.block(depth, n, top=first + start)
        _multiply(replace(p, a=a, b=b, source=p.c, beta=1), steps)


ALGORITHMS = {"gemm": (Algorithm("split", chunked(gemm), is_own_kernel=True),)}
