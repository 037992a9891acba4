"""`trsm`, and the solves from LU and Cholesky factors."""

from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Getrs, Potrs, Trsm
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import chunked, triangular_solves
from ...runtime.builder import ceil_div
from .substitution import Triangle, solve

THREADS, PERMUTED_COLUMNS = 256, 64  # as in kernels/medium/pivots.cu


def triangle_of(a: View, lower: bool, trans: str, is_unit: bool) -> Triangle:
    return Triangle(a if trans == "N" else a.T, lower == (trans == "N"), is_unit, conjugated=trans == "C")


def trsm(p: Trsm, steps: GpuRecorder) -> None:
    p = p if p.left else p.transposed()
    solve(steps, triangle_of(p.a, p.lower, p.trans, p.unit_diagonal), p.b, p.source, p.alpha)


def potrs(p: Potrs, steps: GpuRecorder) -> None:
    for half in triangular_solves(p):
        trsm(half, steps)


def _permute(p: Getrs, steps: GpuRecorder, to: View, source: View) -> None:
    task: Task = {
        "n": to.rows, "count": to.cols, "first_row": 0 if p.zero_based else 1, "undoes": p.trans != "N", "to": to,
        "source": source, "ipiv": p.ipiv,
    }  # fmt: skip
    grid = ceil_div(to.cols, PERMUTED_COLUMNS), ceil_div(to.rows, THREADS), p.batch
    steps.launch(Launch(Module.of("medium/pivots", p.dtype, steps.limits.wave), "permute_rows", grid, THREADS), task)


def getrs(p: Getrs, steps: GpuRecorder) -> None:
    lower, upper = (triangle_of(p.a, is_lower, p.trans, is_unit=is_lower) for is_lower in (True, False))
    swapped = steps.like(p.b)
    if p.trans == "N":
        _permute(p, steps, swapped, p.source)
        solve(steps, lower, swapped, swapped)
        solve(steps, upper, p.b, swapped)
    else:
        solve(steps, upper, swapped, p.source)
        solve(steps, lower, swapped, swapped)
        _permute(p, steps, p.b, swapped)


ALGORITHMS = {
    "trsm": (Algorithm("panels", chunked(trsm), is_own_kernel=True),),
    "potrs": (Algorithm("panels", chunked(potrs), is_own_kernel=True),),
    "getrs": (Algorithm("panels", chunked(getrs), is_own_kernel=True),),
}
