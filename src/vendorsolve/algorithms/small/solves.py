"""Triangular solves and products with Q: the matrix is in shared memory, and the right-hand sides in registers."""

from functools import partial

from ...kernels import constants
from ...planning.algorithm import Standing
from ...planning.launches import GpuRecorder, Limits
from ...planning.problems import Getrs, Ormqr, Potrs, Scalar, Solve, Trsm
from ...planning.tasks import Task
from ...planning.views import View
from ...runtime.builder import ceil_div
from ...tuning import shapes
from . import teams
from .classes import USUAL, Classes, in_classes
from .launching import Fit, Shape, launch_in_registers

SLAB = 128  # columns of right-hand sides for one team
FEW = 32  # right-hand sides, up to which a size class has just two kernels: for one column, and for more
ROWS_TO_A_COLUMN = 8  # with this many rows for each right-hand side, each is quicker solved by itself

SKIPPED, DIVIDING, UNIT = constants("small/solve.cu", "SKIPPED", "DIVIDING", "UNIT")
NO_SWAPS, SWAPS_FIRST, SWAPS_LAST = constants("small/solve.cu", "NO_SWAPS", "SWAPS_FIRST", "SWAPS_LAST")
LAST_SHARED_CLASS = 192  # past this order, a small solve is soon compiled for each order by itself


def _slab_width(rows: int, b: View, classes: Classes) -> int:
    most_columns = teams.MOST_THREADS * teams.LARGE_WORDS * 4 // (rows * b.dtype.itemsize)
    widest = min(SLAB, 1 << max(most_columns.bit_length() - 1, 0))
    if classes == USUAL and b.cols <= FEW:
        return 1 if b.cols <= max(min(rows, FEW) // ROWS_TO_A_COLUMN, 1) else min(rows, FEW, widest)
    slabs = ceil_div(b.cols, widest)
    return classes(ceil_div(b.cols, slabs)) if slabs <= 2 else widest


def _fit(b: View, depth: int, classes: Classes) -> Fit:
    """A team takes one slab of the columns. The kernel works out how much of the last one is there."""
    width = _slab_width(classes(b.rows), b, classes)
    return Fit(Shape(b.rows, width, depth), Shape(classes(b.rows), width, classes(depth)), ceil_div(b.cols, width))


def ormqr(p: Ormqr, steps: GpuRecorder, classes: Classes) -> None:
    c, source, adjoint, conjugated = p.from_left()
    m, width, k = (fit := _fit(c, p.tau.rows, classes)).room
    team = teams.column_team(m, width, p.dtype, steps.limits, shared=m * k)
    task: Task = {"cols": c.cols, "a": p.a, "tau": p.tau, "c": c, "source": source, "conjugated": conjugated}
    launch_in_registers(steps, "ormqr", p, fit, team, task, ADJOINT=adjoint)


def solve(
    p: Solve, steps: GpuRecorder, classes: Classes, a: View, forward: int, backward: int, *, ipiv: View | None = None,
    pivots: int = NO_SWAPS, zero_based: bool = False, mirrored: bool = False, conjugated: bool = False,
    alpha: Scalar = 1,
) -> None:  # fmt: skip
    n, width, _ = (fit := _fit(p.b, a.rows, classes)).room
    team = teams.column_team(n, width, a.dtype, steps.limits, shared=n * n)
    task: Task = {
        "cols": p.b.cols, "a": a, "b": p.b, "source": p.source, "ipiv": ipiv, "first_row": 0 if zero_based else 1,
        "conjugated": conjugated, "alpha": alpha,
    }  # fmt: skip
    sweeps = {"FORWARD": forward, "BACKWARD": backward, "MIRRORED": mirrored, "PIVOTS": pivots}
    launch_in_registers(steps, "solve", p, fit, team, task, triangular=False, **sweeps)


def trsm(p: Trsm, steps: GpuRecorder, classes: Classes) -> None:
    p = p if p.left else p.transposed()
    a, lower = (p.a, p.lower) if p.trans == "N" else (p.a.T, not p.lower)
    sweep = UNIT if p.unit_diagonal else DIVIDING
    forward, backward = (sweep, SKIPPED) if lower else (SKIPPED, sweep)
    solve(p, steps, classes, a, forward, backward, conjugated=p.trans == "C", alpha=p.alpha)


def getrs(p: Getrs, steps: GpuRecorder, classes: Classes) -> None:
    solve_pivoted = partial(solve, p, steps, classes, ipiv=p.ipiv, zero_based=p.zero_based)
    if p.trans == "N":
        solve_pivoted(p.a, UNIT, DIVIDING, pivots=SWAPS_FIRST)
    else:
        solve_pivoted(p.a.T, DIVIDING, UNIT, pivots=SWAPS_LAST, conjugated=p.trans == "C")


def potrs(p: Potrs, steps: GpuRecorder, classes: Classes) -> None:
    """Uᵀ is the lower factor of conj(A)."""
    solve(p, steps, classes, p.a if p.lower else p.a.T, DIVIDING, DIVIDING, mirrored=True, conjugated=not p.lower)


def standing(p: Solve, limits: Limits) -> Standing:
    """It rivals the medium solve wherever that takes another kernel than the one that was timed."""
    is_crowded = not isinstance(p, Getrs) and shapes.has_crowded_rhs(p, limits)
    has_several = p.a.rows <= LAST_SHARED_CLASS and shapes.has_several_rhs(p, limits)
    return Standing.SUITED if is_crowded or has_several else Standing.USUAL


ALGORITHMS = {
    "ormqr": in_classes(ormqr),
    "trsm": in_classes(trsm, takes_orders=True, standing=standing),
    "getrs": in_classes(getrs, takes_orders=True, standing=standing),
    "potrs": in_classes(potrs, takes_orders=True, standing=standing),
}
