"""The Hessenberg form with Q as a matrix."""

from ...planning.problems import Orgqr
from ...planning.recorder import Recorder
from ...planning.schur import Gehrd, Hessenberg
from ...planning.views import Band
from .direct import in_turn


def hessenberg(p: Hessenberg, steps: Recorder) -> None:
    rest = p.a.rows - 1
    in_turn(steps, Gehrd(a=p.a, source=p.source, tau=(tau := steps.matrices(p.dtype, p.batch, rest))))
    if p.q:
        steps.fill(p.q, 1)
        in_turn(steps, Orgqr(a=p.q.block(rest, rest, 1, 1), source=p.a.block(rest, rest, 1), tau=tau))
    steps.fill(p.a, band=Band(lowest=2))
