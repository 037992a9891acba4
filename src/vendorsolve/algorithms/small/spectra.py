"""Eigenvalues and the SVD of a matrix in shared memory: a Householder reduction, and then the QR iteration."""

from dataclasses import replace

from ...planning.algorithm import Algorithm, require
from ...planning.launches import GpuRecorder
from ...planning.problems import (
    NOT_FINITE,
    Geev,
    Gesvd,
    Syevd,
    Sytrd,
)
from ...planning.tasks import Task
from ...planning.views import View, triangle
from ...planning.wrappers import in_chunks
from ...runtime.builder import round_up
from ...runtime.dtypes import DType, real_of
from . import teams
from .launching import launch
from .teams import Team

# Loads that a thread has in flight. A matrix in global memory needs more of them to hide the latency.
LOADS_AHEAD, LOADS_AHEAD_STREAMED = 4, 16
LARGEST_STREAMED = 1024  # the order to which `sytrd` works on a matrix in global memory


def vectors_bytes(team: Team, dtype: DType, n: int, elements: int, reals: int, rotations: int = 0) -> int:
    """Shared memory for so many vectors of each kind."""
    real = real_of(dtype).itemsize
    sizes = [dtype.itemsize] * elements + [real] * reals + [2 * real] * rotations
    return sum(team.tile_bytes(size, n) for size in sizes)


def sytrd(p: Sytrd, steps: GpuRecorder) -> None:
    n = p.a.rows
    require(n <= LARGEST_STREAMED, f"n is {n}; one block takes at most {LARGEST_STREAMED}")
    if not p.lower:
        p = replace(p.with_views(View.reversed), lower=True)
    team = teams.memory_team(n, n, p.dtype, steps.limits)
    vectors = vectors_bytes(team, p.dtype, n, elements=3, reals=2)
    tile = team.tile_bytes(p.dtype.itemsize, n, n)
    streamed = team.per_block == 1 and vectors + tile > steps.limits.shared_bytes

    def record(p: Sytrd, steps: GpuRecorder) -> None:
        steps.copy(p.a, p.source, triangle(lower=False, strict=True))
        scratch = steps.matrices(p.dtype, p.batch, round_up(n, 8), n) if streamed else None
        task: Task = {
            "a": p.a,
            "source": p.source,
            "d": p.d,
            "e": p.e,
            "tau": p.tau,
            "info": p.info,
            "scratch": scratch,
        }
        ahead = LOADS_AHEAD_STREAMED if streamed else min(LOADS_AHEAD, n // 4) or 1
        shared = vectors + (16 if streamed else tile)
        words = 2 * ahead * p.dtype.itemsize // 4
        launch(steps, "sytrd", p.a, team, shared, task, words=words, N=n, STREAMED=streamed, AHEAD=ahead)

    if streamed:
        in_chunks(p, steps, record)
    else:
        record(p, steps)


def launch_iteration(
    steps: GpuRecorder, name: str, a: View, team: Team, shared: int, task: Task, **macros: int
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
    task: Task = {"a": p.a, "source": p.source, "w": p.w, "info": p.info, "lower": p.lower}
    launch_iteration(steps, "syevd", p.a, team, shared, task, VECTORS=p.vectors)


def gesvd(p: Gesvd, steps: GpuRecorder) -> None:
    p = p.as_tall()
    m, n, size, u_cols = p.a.rows, p.a.cols, p.dtype.itemsize, p.u.cols if p.u else 0
    team = teams.memory_team(m, n, p.dtype, steps.limits, below=n if p.u else 0)
    right = n if p.u else 1
    shared = team.tile_bytes(size, m, max(n, u_cols)) + team.tile_bytes(size, right, right) + team.tile_bytes(size, m)
    shared += vectors_bytes(team, p.dtype, n, elements=2, reals=3, rotations=2)
    task: Task = {"source": p.source, "s": p.s, "u": p.u, "vh": p.vh, "info": p.info}
    launch_iteration(steps, "gesvd", p.a, team, shared, task, M=m, U_COLS=u_cols)


def geev(p: Geev, steps: GpuRecorder) -> None:
    n, size, vectors = p.a.rows, p.dtype.itemsize, bool(p.vl or p.vr)
    team = teams.branching_team(n, p.dtype, steps.limits)
    shared = team.tile_bytes(size, n, n) + team.tile_bytes(size, n, n if vectors else 1)
    shared += vectors_bytes(team, p.dtype, n, elements=2, reals=2) + team.tile_bytes(p.w.dtype.itemsize, n)
    task: Task = {"source": p.source, "w": p.w, "vl": p.vl, "vr": p.vr, "info": p.info}
    launch_iteration(steps, "geev", p.a, team, shared, task, VECTORS=vectors)


ALGORITHMS = {record.__name__: Algorithm("small", record, is_own_kernel=True) for record in (sytrd, syevd, gesvd, geev)}
