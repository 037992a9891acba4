"""`trsm`, and the solves from LU and Cholesky factors."""

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm, Standing
from ...planning.launches import GpuRecorder, Launch, Limits
from ...planning.problems import Getrs, Potrs, Solve, Trsm
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import chunked, triangular_solves
from ...runtime.builder import ceil_div
from ...tuning import blocks, shapes
from .substitution import Triangle, solve

THREADS, PERMUTED_COLUMNS = constants("medium/pivots.cu", "THREADS", "PERMUTED_COLUMNS")


def triangle_of(a: View, lower: bool, trans: str, is_unit: bool) -> Triangle:
    return Triangle(a if trans == "N" else a.T, lower == (trans == "N"), is_unit, conjugated=trans == "C")


def trsm(p: Trsm, steps: GpuRecorder) -> None:
    p = p if p.left else p.transposed()
    solve(steps, triangle_of(p.a, p.lower, p.trans, p.unit_diagonal), p.b, p.source, p.alpha)


def potrs(p: Potrs, steps: GpuRecorder) -> None:
    for half in triangular_solves(p):
        trsm(half, steps)


def _permute(p: Getrs, steps: GpuRecorder, to: View, source: View) -> None:
    """Each block follows all the swaps, so a large matrix's columns are dealt to no more blocks than fill the card."""
    task: Task = {
        "n": to.rows, "count": to.cols, "first_row": 0 if p.zero_based else 1, "undoes": p.trans != "N", "to": to,
        "source": source, "ipiv": p.ipiv,
    }  # fmt: skip
    down = ceil_div(to.rows, THREADS)
    filling = ceil_div(blocks.PERMUTING_BLOCKS * steps.limits.together, down)
    grid = min(ceil_div(to.cols, PERMUTED_COLUMNS), filling), down, to.batch
    steps.launch(Launch(Module.of("medium/pivots", p.dtype, steps.limits.wave), "permute_rows", grid, THREADS), task)


def getrs(p: Getrs, steps: GpuRecorder) -> None:
    def solve_with(lower: bool, b: View, source: View) -> None:
        """One matrix with many right-hand sides may be quicker by the vendor's `trsm`."""
        half = Trsm(a=p.a, b=b, source=source, left=True, lower=lower, trans=p.trans, unit_diagonal=lower, alpha=1)
        steps.solve(half) if p.batch == 1 and not blocks.sweeps(b, steps.limits) else trsm(half, steps)

    swapped = steps.like(p.b)
    if p.trans == "N":
        _permute(p, steps, swapped, p.source)
        solve_with(True, swapped, swapped)
        solve_with(False, p.b, swapped)
    else:
        solve_with(False, swapped, p.source)
        solve_with(True, swapped, swapped)
        _permute(p, steps, p.b, swapped)


def standing(p: Solve, limits: Limits) -> Standing:
    return Standing.SUITED if shapes.has_several_rhs(p, limits) else Standing.USUAL


ALGORITHMS = {
    record.__name__: (Algorithm("panels", chunked(record), is_own_kernel=True, standing=standing),)
    for record in (trsm, potrs, getrs)
}
