"""The "small" algorithms: one launch of an own kernel, for matrices that fit on the chip."""

from collections.abc import Mapping, Sequence
from functools import partial

from ...kernels import Module
from ...runtime.builder import ceil_div, round_up
from ...runtime.dtypes import DType, real_of
from ...runtime.steps import Pack
from ..algorithm import Algorithm, require
from ..problems import (
    NOT_FINITE,
    Geev,
    Geqrf,
    Gesvd,
    Getrf,
    Getrs,
    Orgqr,
    Ormqr,
    Potrf,
    Potrs,
    Scalar,
    Syevd,
    Sytrd,
    Trsm,
)
from ..sparse import factor
from ..views import NO_VIEW, View, triangle
from ..wrappers import in_chunks
from . import teams
from .recorder import GpuRecorder, Launch
from .teams import Team

WORKING_REGISTERS = 56  # what a thread needs beside its share of the matrix
MOST_BLOCKS = 16  # on a multiprocessor; asking for more would only cost registers
SLAB = 128  # columns of right-hand sides for one team
LOADS_AHEAD, LOADS_AHEAD_STREAMED = 4, 16
LARGEST_STREAMED = 1024

# The macros of solve.cu
SKIPPED, DIVIDING, UNIT = range(3)
NO_SWAPS, SWAPS_FIRST, SWAPS_LAST = range(3)


def launch(
    steps: GpuRecorder,
    name: str,
    a: View,
    team: Team,
    shared: int,
    task: Pack,
    *,
    words: int = 0,
    slabs: int = 1,
    **macros: int,
) -> None:
    """`words` is the matrix's registers in each thread."""
    blocks = min(max(steps.limits.registers // (team.threads * (words + WORKING_REGISTERS)), 1), MOST_BLOCKS)
    blocks = min(blocks, max(steps.limits.shared_bytes // shared, 1))
    shape = {"TEAM_ROWS": team.rows, "TEAM_COLS": team.cols, "SHARED_BYTES": shared, "MIN_BLOCKS": blocks}
    module = Module.of(name, a.dtype, team.wave, **macros, **shape)
    grid = ceil_div(a.batch, team.per_block) * slabs, 1, 1
    steps.launch(Launch(module, name, grid, team.threads, shared), {"batch": a.batch, **task})


def launch_in_registers(
    steps: GpuRecorder, name: str, held: View, team: Team, shared: int, task: Pack, *, triangular: bool = False,
    slabs: int = 1, **macros: int,
) -> None:  # fmt: skip
    """`held` is what a team keeps in registers, and `shared` all the shared memory but its stage."""
    m, n, size = held.rows, held.cols, held.dtype.itemsize
    # A triangle takes half the registers but a whole tile, so a large tile would halve the blocks that fit.
    room = steps.limits.shared_bytes // (4 if triangular else 1)
    staged = team.per_block > 1 or shared + team.tile_bytes(size, m, n) <= room
    shared += team.tile_bytes(size, m, n) if staged else 16
    words = team.words(m, n, held.dtype, triangular)
    launch(steps, name, held, team, shared, task, words=words, slabs=slabs, M=m, N=n, STAGED=staged, **macros)


def views(**operands: View | None) -> Pack:
    return {name: view.words if view else NO_VIEW for name, view in operands.items()}


def getrf(p: Getrf, steps: GpuRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    team = teams.lu_team(m, n, p.dtype, steps.limits)
    columns = [m, m] if team.size > team.wave else [m]
    shared = (
        team.tile_bytes(4, min(m, n)) + team.notes_bytes(p.dtype, columns, [n]) + round_up(2 * p.dtype.itemsize, 16)
    )
    task = {**views(a=p.a, source=p.source, ipiv=p.ipiv, info=p.info), "first_row": 0 if p.zero_based else 1}
    launch_in_registers(steps, "getrf", p.a, team, shared, task)


def potrf(p: Potrf, steps: GpuRecorder) -> None:
    p, n = p.as_lower(), p.a.rows
    team = teams.cholesky_team(n, p.dtype, steps.limits)
    shared = team.notes_bytes(p.dtype, [n, n], [], 2 * n * real_of(p.dtype).itemsize)
    task = {**views(a=p.a, source=p.source, info=p.info), "clean": p.clean}
    launch_in_registers(steps, "potrf", p.a, team, shared, task, triangular=True)


def geqrf(p: Geqrf, steps: GpuRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    team = teams.column_team(m, n, p.dtype, steps.limits)
    shared = team.tile_bytes(p.dtype.itemsize, min(m, n)) + team.notes_bytes(p.dtype, [m, m], [])
    launch_in_registers(steps, "geqrf", p.a, team, shared, views(a=p.a, source=p.source, tau=p.tau))


def orgqr(p: Orgqr, steps: GpuRecorder) -> None:
    m, n, k, size = p.a.rows, p.a.cols, p.tau.rows, p.dtype.itemsize
    team = teams.column_team(m, n, p.dtype, steps.limits)
    shared = team.tile_bytes(size, m, n) + team.tile_bytes(size, k)
    task = views(a=p.a, source=p.source, tau=p.tau)
    launch(
        steps, "orgqr", p.a, team, shared, task, words=team.words(m, n + team.cols, p.dtype), M=m, N=n, K=k, STAGED=1
    )


def slab_of(b: View) -> tuple[View, int]:
    """The columns that one team takes, and how many teams it takes to cover them all."""
    light = teams.MOST_THREADS * teams.LARGE_WORDS * 4 // (b.rows * b.dtype.itemsize)
    widest = min(SLAB, 1 << max(light.bit_length() - 1, 0))
    slabs = ceil_div(b.cols, widest)
    width = ceil_div(b.cols, slabs) if slabs <= 2 else widest
    return b.block(b.rows, width), slabs


def ormqr(p: Ormqr, steps: GpuRecorder) -> None:
    # C op(Q) is the transpose of op(Q)ᵀ Cᵀ.
    c, source = (p.c, p.source) if p.left else (p.c.T, p.source.T)
    adjoint = (p.trans != "N") == p.left
    conjugated = (p.trans == "T") == p.left
    m, k, size = c.rows, p.tau.rows, p.dtype.itemsize
    slab, slabs = slab_of(c)
    team = teams.column_team(m, slab.cols, p.dtype, steps.limits, shared=m * k)
    shared = team.tile_bytes(size, m, k) + team.tile_bytes(size, k)
    task = {"cols": c.cols, "slabs": slabs, **views(a=p.a, tau=p.tau, c=c, source=source), "conjugated": conjugated}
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
    task: Pack = {
        "cols": b.cols, "slabs": slabs, **views(a=a, b=b, source=source, ipiv=ipiv),
        "first_row": 0 if zero_based else 1, "conjugated": conjugated, "alpha": factor(alpha),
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


def vectors_bytes(team: Team, dtype: DType, n: int, elements: int, reals: int, rotations: int = 0) -> int:
    """Shared memory for so many vectors of each kind."""
    real = real_of(dtype).itemsize
    sizes = [dtype.itemsize] * elements + [real] * reals + [2 * real] * rotations
    return sum(team.tile_bytes(size, n) for size in sizes)


def sytrd(p: Sytrd, steps: GpuRecorder) -> None:
    n = p.a.rows
    require(n <= LARGEST_STREAMED, f"n is {n}; one block takes at most {LARGEST_STREAMED}")
    if not p.lower:
        p = p.with_views(View.reversed).but(lower=True)
    team = teams.memory_team(n, n, p.dtype, steps.limits)
    vectors = vectors_bytes(team, p.dtype, n, elements=3, reals=2)
    tile = team.tile_bytes(p.dtype.itemsize, n, n)
    streamed = team.per_block == 1 and vectors + tile > steps.limits.shared_bytes

    def record(p: Sytrd, steps: GpuRecorder) -> None:
        steps.copy(p.a, p.source, triangle(lower=False, strict=True))
        scratch = steps.matrices(p.dtype, p.batch, round_up(n, 8), n) if streamed else None
        task = views(a=p.a, source=p.source, d=p.d, e=p.e, tau=p.tau, info=p.info, scratch=scratch)
        ahead = LOADS_AHEAD_STREAMED if streamed else min(LOADS_AHEAD, n // 4) or 1
        shared = vectors + (16 if streamed else tile)
        words = 2 * ahead * p.dtype.itemsize // 4
        launch(steps, "sytrd", p.a, team, shared, task, words=words, N=n, STREAMED=streamed, AHEAD=ahead)

    if streamed:
        in_chunks(p, steps, record)
    else:
        record(p, steps)


def launch_iteration(
    steps: GpuRecorder, name: str, a: View, team: Team, shared: int, task: Pack, **macros: int
) -> None:
    shared += team.tile_bytes(4, a.cols) + team.tile_bytes(real_of(a.dtype).itemsize, 1)
    ahead = min(LOADS_AHEAD, a.rows // 4) or 1
    words = 2 * ahead * a.dtype.itemsize // 4
    launch(
        steps, name, a, team, shared, {**task, "not_finite": NOT_FINITE}, words=words, N=a.cols, AHEAD=ahead, **macros
    )


def syevd(p: Syevd, steps: GpuRecorder) -> None:
    n = p.a.rows
    team = teams.memory_team(n, n, p.dtype, steps.limits)
    shared = team.tile_bytes(p.dtype.itemsize, n, n) + vectors_bytes(team, p.dtype, n, elements=3, reals=3, rotations=1)
    task = {**views(a=p.a, source=p.source, w=p.w, info=p.info), "lower": p.lower}
    launch_iteration(steps, "syevd", p.a, team, shared, task, VECTORS=p.vectors)


def gesvd(p: Gesvd, steps: GpuRecorder) -> None:
    p = p.as_tall()
    m, n, size, u_cols = p.a.rows, p.a.cols, p.dtype.itemsize, p.u.cols if p.u else 0
    team = teams.memory_team(m, n, p.dtype, steps.limits, below=n if p.u else 0)
    right = n if p.u else 1
    shared = team.tile_bytes(size, m, max(n, u_cols)) + team.tile_bytes(size, right, right) + team.tile_bytes(size, m)
    shared += vectors_bytes(team, p.dtype, n, elements=2, reals=3, rotations=2)
    task = views(source=p.source, s=p.s, u=p.u, vh=p.vh, info=p.info)
    launch_iteration(steps, "gesvd", p.a, team, shared, task, M=m, U_COLS=u_cols)


def geev(p: Geev, steps: GpuRecorder) -> None:
    n, size, vectors = p.a.rows, p.dtype.itemsize, bool(p.vl or p.vr)
    team = teams.branching_team(n, p.dtype, steps.limits)
    shared = team.tile_bytes(size, n, n) + team.tile_bytes(size, n, n if vectors else 1)
    shared += vectors_bytes(team, p.dtype, n, elements=2, reals=2) + team.tile_bytes(p.w.dtype.itemsize, n)
    task = views(source=p.source, w=p.w, vl=p.vl, vr=p.vr, info=p.info)
    launch_iteration(steps, "geev", p.a, team, shared, task, VECTORS=vectors)


SMALL = {
    record.__name__: Algorithm("small", record, is_own_kernel=True)
    for record in (getrf, getrs, potrf, potrs, trsm, geqrf, orgqr, ormqr, sytrd, syevd, gesvd, geev)
}


def with_small(*families: Mapping[str, Sequence[Algorithm]]) -> dict[str, Sequence[Algorithm]]:
    """Each operation's algorithms: its small one, and then those of a vendor's families."""
    vendors = {operation: algorithms for family in families for operation, algorithms in family.items()}
    return vendors | {operation: (small, *vendors.get(operation, ())) for operation, small in SMALL.items()}
