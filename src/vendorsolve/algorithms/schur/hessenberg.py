"""The blocked reduction to Hessenberg form: one launch finds a panel's reflectors, and products apply them."""

from functools import partial

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder
from ...planning.problems import Gemm
from ...planning.schur import Gehrd
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import chunked, panels
from ...tuning.schur import REDUCED_ROWS, crew_size
from ..composite.direct import product_into
from ..crews import launch_crews
from ..medium.gemm import subtraction, tiled

THREADS, WIDTH = constants("schur/hessenberg.cu", "THREADS", "WIDTH")


def multiply(steps: GpuRecorder, wanted: View | None, p: Gemm) -> None:
    """Only the own product can skip the matrices that are not wanted."""
    if wanted:
        tiled(p, steps, wanted)
    else:
        steps.solve(p)


def reduce(steps: GpuRecorder, a: View, tau: View, z: View | None = None, wanted: View | None = None) -> None:
    """`a` is column-major. `z` is multiplied by Q."""
    n, module = a.rows, Module.of("schur/hessenberg", a.dtype, steps.limits.wave)
    crew, run = crew_size(a, REDUCED_ROWS, steps.limits), partial(multiply, steps, wanted)
    for start, width in panels(steps, n - 1, WIDTH):
        v, w, y = (steps.matrices(a.dtype, a.batch, n, width) for _ in range(3))
        task: Task = {
            "n": n, "start": start, "width": width, "a": a, "tau": tau, "v": v, "w": w, "y": y, "wanted": wanted,
            "column": steps.matrices(a.dtype, a.batch, n), "partial": steps.matrices(a.dtype, a.batch, crew * WIDTH, 2),
        }  # fmt: skip
        vector_bytes = n * a.dtype.itemsize
        launch_crews(steps, module, "reduce_panel", crew, a.batch, task, threads=THREADS, more_shared=vector_bytes)

        # Q = I - W Vᴴ changes the rows and columns from `top` on. The kernel has done the columns before `end`.
        top, end = start + 1, start + width
        run(subtraction(a.block(n, n - end, left=end), y, v.block(n - end, width, end).T, conjugate_b=True))
        v, w, rest = v.block(n - top, width, top), w.block(n - top, width, top), a.block(n - top, n - end, top, end)
        weights = steps.matrices(a.dtype, a.batch, width, n - end)
        run(product_into(weights, w, rest, is_adjoint=True))
        run(subtraction(rest, v, weights))
        if z:
            run(product_into(y, columns := z.block(n, n - top, left=top), w))
            run(subtraction(columns, y, v.T, conjugate_b=True))


def gehrd(p: Gehrd, steps: GpuRecorder) -> None:
    with steps.writing(p.a, p.source) as a:
        reduce(steps, a, p.tau)


ALGORITHMS = {"gehrd": (Algorithm("panels", chunked(gehrd), is_own_kernel=True),)}
