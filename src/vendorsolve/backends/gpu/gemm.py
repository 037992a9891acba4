"""The own matrix product. It is slower than the vendors', but takes any steps and needs no handle."""

from ...kernels import Module
from ...runtime.builder import ceil_div
from ...runtime.steps import Pack
from ..problems import Gemm
from ..sparse import factor
from .recorder import GpuRecorder, Launch

THREADS, SIDE, DEPTH = 256, 64, 16  # as in kernels/gemm.cu


def tiled(p: Gemm, steps: GpuRecorder) -> None:
    m, n = p.c.rows, p.c.cols
    task: Pack = {
        "m": m, "n": n, "k": p.a.cols, "a": [*p.a.words, p.conjugate_a], "b": [*p.b.words, p.conjugate_b],
        "c": p.c.words, "source": p.source.words, "alpha": factor(p.alpha), "beta": factor(p.beta),
    }  # fmt: skip
    grid, shared = (ceil_div(m, SIDE) * ceil_div(n, SIDE), 1, p.batch), 2 * DEPTH * (SIDE + 1) * p.dtype.itemsize
    steps.launch(Launch(Module.of("gemm", p.dtype, steps.limits.wave), "gemm", grid, THREADS, shared), task)
