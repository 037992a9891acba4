"""Triangular solves and products with Q: the matrix is in shared memory, and the right-hand sides in registers."""

from functools import partial

from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder
from ...planning.problems import Getrs, Ormqr, Potrs, Scalar, Trsm
from ...planning.tasks import Task
from ...planning.views import View
from ...runtime.builder import ceil_div
from . import teams
from .launching import launch_in_registers

SLAB = 128  # columns of right-hand sides for one team

# The macros of kernels/small/solve.cu
SKIPPED, DIVIDING, UNIT = range(3)
NO_SWAPS, SWAPS_FIRST, SWAPS_LAST = range(3)


def slab_of(b: View) -> tuple[View, int]:
    """The columns that one team takes, and how many teams it takes to cover them all."""
    most_columns = teams.MOST_THREADS * teams.LARGE_WORDS * 4 // (b.rows * b.dtype.itemsize)
    widest = min(SLAB, 1 << max(most_columns.bit_length() - 1, 0))
    slabs = ceil_div(b.cols, widest)
    width = ceil_div(b.cols, slabs) if slabs <= 2 else widest
    return b.block(b.rows, width), slabs


def ormqr(p: Ormqr, steps: GpuRecorder) -> None:
    c, source, adjoint, conjugated = p.from_left()
    m, k, size = c.rows, p.tau.rows, p.dtype.itemsize
    slab, slabs = slab_of(c)
    team = teams.column_team(m, slab.cols, p.dtype, steps.limits, shared=m * k)
    shared = team.tile_bytes(size, m, k) + team.tile_bytes(size, k)
    task: Task = {
        "cols": c.cols,
        "slabs": slabs,
        "a": p.a,
        "tau": p.tau,
        "c": c,
        "source": source,
        "conjugated": conjugated,
    }
    launch_in_registers(steps, "ormqr", slab, team, shared, task, slabs=slabs, K=k, ADJOINT=adjoint)


def solve(
    steps: GpuRecorder, a: View, b: View, source: View, forward: int, backward: int, *, ipiv: View | None = None,
    pivots: int = NO_SWAPS, zero_based: bool = False, mirrored: bool = False, conjugated: bool = False,
    alpha: Scalar = 1,
) -> None:  # fmt: skip
    n, size = a.rows, a.dtype.itemsize
    slab, slabs = slab_of(b)
    team = teams.column_team(n, slab.cols, a.dtype, steps.limits, shared=n * n)
    shared = team.tile_bytes(size, n, n) + team.tile_bytes(2 * size, n if DIVIDING in (forward, backward) else 1)
    shared += 2 * team.tile_bytes(4, n if pivots else 1)
    task: Task = {
        "cols": b.cols, "slabs": slabs, "a": a, "b": b, "source": source, "ipiv": ipiv,
        "first_row": 0 if zero_based else 1, "conjugated": conjugated, "alpha": alpha,
    }  # fmt: skip
    sweeps = {"FORWARD": forward, "BACKWARD": backward, "MIRRORED": mirrored, "PIVOTS": pivots}
    launch_in_registers(steps, "solve", slab, team, shared, task, triangular=False, slabs=slabs, **sweeps)


def trsm(p: Trsm, steps: GpuRecorder) -> None:
    p = p if p.left else p.transposed()
    a, lower = (p.a, p.lower) if p.trans == "N" else (p.a.T, not p.lower)
    sweep = UNIT if p.unit_diagonal else DIVIDING
    forward, backward = (sweep, SKIPPED) if lower else (SKIPPED, sweep)
    solve(steps, a, p.b, p.source, forward, backward, conjugated=p.trans == "C", alpha=p.alpha)


def getrs(p: Getrs, steps: GpuRecorder) -> None:
    solve_pivoted = partial(solve, steps, b=p.b, source=p.source, ipiv=p.ipiv, zero_based=p.zero_based)
    if p.trans == "N":
        solve_pivoted(p.a, forward=UNIT, backward=DIVIDING, pivots=SWAPS_FIRST)
    else:
        solve_pivoted(p.a.T, forward=DIVIDING, backward=UNIT, pivots=SWAPS_LAST, conjugated=p.trans == "C")


def potrs(p: Potrs, steps: GpuRecorder) -> None:
    """Uᵀ is the lower factor of conj(A)."""
    solve(steps, p.a if p.lower else p.a.T, p.b, p.source, DIVIDING, DIVIDING, mirrored=True, conjugated=not p.lower)


ALGORITHMS = {record.__name__: Algorithm("small", record, is_own_kernel=True) for record in (ormqr, trsm, getrs, potrs)}
