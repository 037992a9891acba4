"""The own matrix product, and the two forms in which the medium algorithms ask for a product."""

from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gemm
from ...planning.recorder import Recorder
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import within_grid
from ...runtime.builder import ceil_div
from ...runtime.dtypes import is_complex

THREADS, SIDE, DEPTH = 256, 64, 16  # as in kernels/medium/gemm.cu


def tiled(p: Gemm, steps: GpuRecorder) -> None:
    """It is slower than the vendors' products, but takes any steps and needs no handle."""
    m, n = p.c.rows, p.c.cols
    task: Task = {
        "m": m, "n": n, "k": p.a.cols, "a": {"view": p.a, "conjugated": p.conjugate_a},
        "b": {"view": p.b, "conjugated": p.conjugate_b}, "c": p.c, "source": p.source, "alpha": p.alpha, "beta": p.beta,
    }  # fmt: skip
    grid, shared = (ceil_div(m, SIDE) * ceil_div(n, SIDE), 1, p.batch), 2 * DEPTH * (SIDE + 1) * p.dtype.itemsize
    steps.launch(Launch(Module.of("medium/gemm", p.dtype, steps.limits.wave), "gemm", grid, THREADS, shared), task)


def product(steps: Recorder, a: View, b: View, conjugate_a: bool = False, conjugate_b: bool = False) -> View:
    """a b, in scratch that is left unwritten where `a` has no columns. At most one factor may be conjugated."""
    # BLAS conjugates only what it transposes, which decides the product's layout.
    conjugated = (a if conjugate_a else b if conjugate_b else None) if is_complex(a.dtype) else None
    if conjugated and not conjugated.T.is_column_major:
        c = steps.matrices(a.dtype, a.batch, b.cols, a.rows).T
    else:
        c = steps.matrices(a.dtype, a.batch, a.rows, b.cols)
    p = Gemm(a=a, b=b, c=c, source=c, alpha=1, beta=0, conjugate_a=conjugate_a, conjugate_b=conjugate_b)
    if not p.is_empty:
        with steps.unless_zero(a.cols):
            steps.solve(p)
    return c


def subtract_product(steps: Recorder, c: View, a: View, b: View) -> None:
    if not (p := Gemm(a=a, b=b, c=c, source=c, alpha=-1, beta=1)).is_empty:
        steps.solve(p)


ALGORITHMS = {"gemm": (Algorithm("tiled", within_grid(tiled), is_own_kernel=True, takes_varying_sizes=True),)}
