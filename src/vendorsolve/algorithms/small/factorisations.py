"""LU, Cholesky and QR of a matrix that a team holds in its registers."""

from ...planning.launches import GpuRecorder
from ...planning.problems import Batched, Geqrf, Getrf, Orgqr, Potrf
from ...planning.tasks import Task
from . import teams
from .classes import Classes, in_classes
from .launching import Fit, Shape, launch, launch_in_registers


def _fit(p: Batched, classes: Classes) -> Fit:
    m, n = p.a.rows, p.a.cols
    return Fit(Shape(m, n, min(m, n)), Shape(classes(m), classes(n), classes(min(m, n))))


def getrf(p: Getrf, steps: GpuRecorder, classes: Classes) -> None:
    m, n, _ = (fit := _fit(p, classes)).room
    team = teams.lu_team(m, n, p.dtype, steps.limits)
    task: Task = {"a": p.a, "source": p.source, "ipiv": p.ipiv, "info": p.info, "first_row": 0 if p.zero_based else 1}
    launch_in_registers(steps, "getrf", p, fit, team, task)


def potrf(p: Potrf, steps: GpuRecorder, classes: Classes) -> None:
    p, n = p.as_lower(), (fit := _fit(p, classes)).room.n
    team = teams.cholesky_team(n, p.dtype, steps.limits)
    task: Task = {"a": p.a, "source": p.source, "info": p.info, "clean": p.clean}
    launch_in_registers(steps, "potrf", p, fit, team, task, triangular=True)


def geqrf(p: Geqrf, steps: GpuRecorder, classes: Classes) -> None:
    m, n, _ = (fit := _fit(p, classes)).room
    team = teams.column_team(m, n, p.dtype, steps.limits)
    launch_in_registers(steps, "geqrf", p, fit, team, {"a": p.a, "source": p.source, "tau": p.tau})


def orgqr(p: Orgqr, steps: GpuRecorder, classes: Classes) -> None:
    m, n, _ = room = _fit(p, classes).room
    fit = Fit(Shape(p.a.rows, p.a.cols, p.tau.rows), room)
    team = teams.column_team(m, n, p.dtype, steps.limits)
    words = team.words(m, n + team.cols, p.dtype)
    task: Task = {"a": p.a, "source": p.source, "tau": p.tau}
    launch(steps, "orgqr", p, fit, team, task, words=words, is_in_registers=True, STAGED=1)


ALGORITHMS = {
    "getrf": in_classes(getrf, takes_orders=True),
    "potrf": in_classes(potrf, takes_orders=True),
    "geqrf": in_classes(geqrf),
    "orgqr": in_classes(orgqr),
}
