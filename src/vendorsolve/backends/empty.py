"""Problems with a size of 0. They call no vendor routine, yet some have results."""

from .algorithm import Algorithm
from .problems import Gesvd, Orgqr, Ormqr, Problem, Qr, Syrk
from .recorder import Recorder
from .views import triangle


def record_empty(p: Problem, steps: Recorder) -> None:
    if not p.batch:
        return
    if info := getattr(p, "info", None):
        steps.fill(info)
    if isinstance(p, Syrk) and not p.c.is_empty:
        steps.copy(p.c, p.source)
        if p.beta != 1:
            steps.update(p.c, triangle(p.lower), None, 0, p.beta, p.conjugate)
    elif isinstance(p, Ormqr):
        steps.copy(p.c, p.source)
    elif isinstance(p, Orgqr):
        steps.fill(p.a, 1)
    elif isinstance(p, Qr | Gesvd):
        for factor in filter(None, (p.q,) if isinstance(p, Qr) else (p.u, p.vh)):
            steps.fill(factor, 1)


EMPTY = Algorithm("empty", record_empty)
