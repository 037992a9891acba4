"""The exponential of a matrix of which each thread of a team has a row."""

from ...planning.algorithm import require
from ...planning.compound import Expm
from ...planning.launches import GpuRecorder
from ...planning.problems import NOT_FINITE
from ...planning.tasks import Task
from ...runtime.builder import ceil_log
from .classes import Classes, in_classes
from .launching import Fit, Shape, launch
from .teams import Team

LARGEST = 32


def expm(p: Expm, steps: GpuRecorder, classes: Classes) -> None:
    require(p.a.rows <= LARGEST, f"n is {p.a.rows}; one wavefront takes at most {LARGEST}")
    n, size = classes(p.a.rows), p.dtype.itemsize
    team, fit = Team(1 << ceil_log(n), 1, steps.limits.wave), Fit(Shape(p.a.rows, p.a.rows, 0), Shape(n, n, 0))
    task: Task = {"a": p.a, "source": p.source, "info": p.info, "not_finite": NOT_FINITE}
    launch(steps, "expm", p, fit, team, task, words=n * size // 4)


ALGORITHMS = {"expm": in_classes(expm)}
