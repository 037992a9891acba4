"""LU, Cholesky and QR of a matrix that a team holds in its registers."""

from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder
from ...planning.problems import Geqrf, Getrf, Orgqr, Potrf
from ...planning.tasks import Task
from ...runtime.builder import round_up
from ...runtime.dtypes import real_of
from . import teams
from .launching import launch, launch_in_registers


def getrf(p: Getrf, steps: GpuRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    team = teams.lu_team(m, n, p.dtype, steps.limits)
    columns = [m, m] if team.size > team.wave else [m]
    shared = (
        team.tile_bytes(4, min(m, n)) + team.notes_bytes(p.dtype, columns, [n]) + round_up(2 * p.dtype.itemsize, 16)
    )
    task: Task = {"a": p.a, "source": p.source, "ipiv": p.ipiv, "info": p.info, "first_row": 0 if p.zero_based else 1}
    launch_in_registers(steps, "getrf", p.a, team, shared, task)


def potrf(p: Potrf, steps: GpuRecorder) -> None:
    p, n = p.as_lower(), p.a.rows
    team = teams.cholesky_team(n, p.dtype, steps.limits)
    shared = team.notes_bytes(p.dtype, [n, n], [], 2 * n * real_of(p.dtype).itemsize)
    task: Task = {"a": p.a, "source": p.source, "info": p.info, "clean": p.clean}
    launch_in_registers(steps, "potrf", p.a, team, shared, task, triangular=True)


def geqrf(p: Geqrf, steps: GpuRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    team = teams.column_team(m, n, p.dtype, steps.limits)
    shared = team.tile_bytes(p.dtype.itemsize, min(m, n)) + team.notes_bytes(p.dtype, [m, m], [])
    launch_in_registers(steps, "geqrf", p.a, team, shared, {"a": p.a, "source": p.source, "tau": p.tau})


def orgqr(p: Orgqr, steps: GpuRecorder) -> None:
    m, n, k, size = p.a.rows, p.a.cols, p.tau.rows, p.dtype.itemsize
    team = teams.column_team(m, n, p.dtype, steps.limits)
    shared = team.tile_bytes(size, m, n) + team.tile_bytes(size, k)
    task: Task = {"a": p.a, "source": p.source, "tau": p.tau}
    launch(
        steps, "orgqr", p.a, team, shared, task, words=team.words(m, n + team.cols, p.dtype), M=m, N=n, K=k, STAGED=1
    )


ALGORITHMS = {
    record.__name__: Algorithm("small", record, is_own_kernel=True) for record in (getrf, potrf, geqrf, orgqr)
}
