"""LU, Cholesky and QR of a matrix that a team holds in its registers."""

from ...planning.launches import GpuRecorder, Limits
from ...planning.problems import Batched, Geqrf, Getrf, Orgqr, Potrf
from ...planning.tasks import Task
from ...runtime.builder import round_up
from ...runtime.dtypes import DType, real_of
from . import teams
from .classes import Classes, in_classes
from .launching import Fit, Shape, launch, launch_in_registers


def _fit(p: Batched, classes: Classes) -> Fit:
    m, n = p.a.rows, p.a.cols
    return Fit(Shape(m, n, min(m, n)), Shape(classes(m), classes(n), classes(min(m, n))))


def lu_room(m: int, n: int, dtype: DType, limits: Limits) -> tuple[teams.Team, int]:
    """The team, and the shared memory that it needs beside the stage."""
    team = teams.lu_team(m, n, dtype, limits)
    columns = [m, m] if team.size > team.wave else [m]
    return team, team.tile_bytes(4, min(m, n)) + team.notes_bytes(dtype, columns, [n]) + round_up(
        2 * dtype.itemsize, 16
    )


def cholesky_room(n: int, dtype: DType, limits: Limits) -> tuple[teams.Team, int]:
    team = teams.cholesky_team(n, dtype, limits)
    return team, team.notes_bytes(dtype, [n, n], [], 2 * n * real_of(dtype).itemsize)


def getrf(p: Getrf, steps: GpuRecorder, classes: Classes) -> None:
    m, n, _ = (fit := _fit(p, classes)).room
    team, shared = lu_room(m, n, p.dtype, steps.limits)
    task: Task = {"a": p.a, "source": p.source, "ipiv": p.ipiv, "info": p.info, "first_row": 0 if p.zero_based else 1}
    launch_in_registers(steps, "getrf", p, fit, team, shared, task)


def potrf(p: Potrf, steps: GpuRecorder, classes: Classes) -> None:
    p, n = p.as_lower(), (fit := _fit(p, classes)).room.n
    team, shared = cholesky_room(n, p.dtype, steps.limits)
    task: Task = {"a": p.a, "source": p.source, "info": p.info, "clean": p.clean}
    launch_in_registers(steps, "potrf", p, fit, team, shared, task, triangular=True)


def geqrf(p: Geqrf, steps: GpuRecorder, classes: Classes) -> None:
    m, n, k = (fit := _fit(p, classes)).room
    team = teams.column_team(m, n, p.dtype, steps.limits)
    shared = team.tile_bytes(p.dtype.itemsize, k) + team.notes_bytes(p.dtype, [m, m], [])
    launch_in_registers(steps, "geqrf", p, fit, team, shared, {"a": p.a, "source": p.source, "tau": p.tau})


def orgqr(p: Orgqr, steps: GpuRecorder, classes: Classes) -> None:
    m, n, _ = room = _fit(p, classes).room
    fit, size = Fit(Shape(p.a.rows, p.a.cols, p.tau.rows), room), p.dtype.itemsize
    team = teams.column_team(m, n, p.dtype, steps.limits)
    shared, words = team.tile_bytes(size, m, n) + team.tile_bytes(size, n), team.words(m, n + team.cols, p.dtype)
    task: Task = {"a": p.a, "source": p.source, "tau": p.tau}
    launch(steps, "orgqr", p, fit, team, shared, task, words=words, is_in_registers=True, STAGED=1)


ALGORITHMS = {
    "getrf": in_classes(getrf, takes_orders=True),
    "potrf": in_classes(potrf, takes_orders=True),
    "geqrf": in_classes(geqrf),
    "orgqr": in_classes(orgqr),
}
