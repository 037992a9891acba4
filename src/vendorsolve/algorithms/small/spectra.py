"""Eigenvalues and the SVD of a matrix in shared memory: a Householder reduction, and then the QR iteration."""

from dataclasses import replace
from typing import Any

from ...planning.algorithm import Standing, require
from ...planning.launches import GpuRecorder, Limits
from ...planning.problems import NOT_FINITE, Batched, Geev, Gesvd, Syevd, Sytrd
from ...planning.schur import Gees, Gehrd
from ...planning.tasks import Task
from ...planning.views import View, triangle
from ...planning.wrappers import in_chunks
from ...runtime.builder import round_up
from ...tuning.cards import ON_CHIP
from ...tuning.shapes import VERY_TALL
from . import teams
from .classes import USUAL, Classes, in_classes
from .launching import Fit, Shape, launch, shared_bytes
from .teams import Team

# Loads that a thread has in flight. A matrix in global memory needs more of them to hide the latency.
LOADS_AHEAD, LOADS_AHEAD_STREAMED = 4, 16
LARGEST_STREAMED = 1024  # the order to which `sytrd` works on a matrix in global memory
# A batch this small leaves most of the card idle, so one oversized kernel serves every order at no cost.
FEW_MATRICES = 16
ROOMY = 64, 32  # its rows and columns
# Lone threads of a wavefront iterate out of step, which triples a tiny matrix's time. Up to this batch each can have a
# wavefront instead, in the smallest class that has one for every dtype.
WAVE_EACH, LEAST_WAVE_CLASS = 2048, 12


def _room(p: Batched, steps: GpuRecorder, classes: Classes, below: bool = False) -> tuple[int, int, Team]:
    """The rows and columns of the class, and its team. With `below`, a square of vectors is rotated with the matrix."""
    m, n = p.a.rows, p.a.cols
    if classes == USUAL and int(p.batch) <= FEW_MATRICES and m <= ROOMY[0] and n <= ROOMY[1]:
        return ROOMY[0] if isinstance(p, Gesvd) else ROOMY[1], ROOMY[1], Team(steps.limits.wave, 1, steps.limits.wave)
    if isinstance(p, Geev | Gees) and classes == USUAL and n > 2 and int(p.batch) <= WAVE_EACH:
        m = n = max(n, LEAST_WAVE_CLASS)
    m, n = classes(m), classes(n)
    if p.orders or isinstance(p, Geev | Gees):
        return m, n, teams.branching_team(n, p.dtype, steps.limits)
    return m, n, teams.memory_team(m, n, p.dtype, steps.limits, below=n if below else 0)


def _square(p: Batched, room: int) -> Fit:
    return Fit(Shape(p.a.rows, p.a.rows, 0), Shape(room, room, 0))


def _loads_ahead(p: Batched, rows: int, is_streamed: bool = False) -> dict[str, Any]:
    """The arguments of `launch` for a thread's loads in flight, and the registers that they take."""
    ahead = LOADS_AHEAD_STREAMED if is_streamed else min(LOADS_AHEAD, rows // 4) or 1
    return {"words": 2 * ahead * p.dtype.itemsize // 4, "AHEAD": ahead}


def sytrd(p: Sytrd, steps: GpuRecorder, classes: Classes) -> None:
    require(p.a.rows <= LARGEST_STREAMED, f"n is {p.a.rows}; one block takes at most {LARGEST_STREAMED}")
    if not p.lower:
        p = replace(p.with_views(View.reversed), lower=True)
    _, n, team = _room(p, steps, classes)
    fit = _square(p, n)
    streamed = team.per_block == 1 and shared_bytes("sytrd", p, fit, team, STREAMED=0) > steps.limits.shared_bytes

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
        launch(steps, "sytrd", p, fit, team, task, STREAMED=streamed, **_loads_ahead(p, n, streamed))

    if streamed:
        in_chunks(p, steps, record)
    else:
        record(p, steps)


def launch_iteration(steps: GpuRecorder, p: Batched, fit: Fit, team: Team, task: Task, **macros: int) -> None:
    task = {**task, "not_finite": NOT_FINITE}
    launch(steps, p.operation, p, fit, team, task, is_in_registers=False, **_loads_ahead(p, fit.room.m), **macros)


def syevd(p: Syevd, steps: GpuRecorder, classes: Classes) -> None:
    _, n, team = _room(p, steps, classes)
    task: Task = {"a": p.a, "source": p.source, "w": p.w, "info": p.info, "lower": p.lower}
    launch_iteration(steps, p, _square(p, n), team, task, VECTORS=p.vectors)


def gesvd(p: Gesvd, steps: GpuRecorder, classes: Classes) -> None:
    p = p.as_tall()
    m, n, team = _room(p, steps, classes, below=bool(p.u))
    u_cols = (n if p.is_thin else m) if p.u else 0
    task: Task = {"source": p.source, "s": p.s, "u": p.u, "vh": p.vh, "info": p.info, "refines": not p.wanted}
    fit = Fit(Shape(p.a.rows, p.a.cols, p.u.cols if p.u else 0), Shape(m, n, u_cols))
    launch_iteration(steps, p, fit, team, task)


def geev(p: Geev, steps: GpuRecorder, classes: Classes) -> None:
    (_, n, team), vectors = _room(p, steps, classes), bool(p.vl or p.vr)
    task: Task = {"source": p.source, "w": p.w, "vl": p.vl, "vr": p.vr, "info": p.info}
    launch_iteration(steps, p, _square(p, n), team, task, VECTORS=vectors)


def gees(p: Gees, steps: GpuRecorder, classes: Classes) -> None:
    """Z is found whether or not it is wanted, which takes little longer than the whole of T."""
    _, n, team = _room(p, steps, classes)
    task: Task = {"a": p.a, "source": p.source, "w": p.w, "z": p.z, "info": p.info}
    launch_iteration(steps, p, _square(p, n), team, task, VECTORS=True)


def gehrd(p: Gehrd, steps: GpuRecorder, classes: Classes) -> None:
    _, n, team = _room(p, steps, classes)
    task: Task = {"a": p.a, "source": p.source, "tau": p.tau}
    launch(steps, "gehrd", p, _square(p, n), team, task, **_loads_ahead(p, n))


def svd_standing(p: Gesvd, limits: Limits) -> Standing:
    """A very tall matrix is better factored first."""
    a = p.as_tall().a
    return Standing.USUAL if a.rows <= max(VERY_TALL * a.cols, limits.wave) else Standing.UNSUITED


ITERATING = replace(ON_CHIP, more_flops=2)
ALGORITHMS = {
    "sytrd": in_classes(sytrd),
    "syevd": in_classes(syevd, takes_orders=True, cost=ITERATING),
    "gesvd": in_classes(gesvd, takes_orders=True, standing=svd_standing, cost=ITERATING),
    "gehrd": in_classes(gehrd),
    "gees": in_classes(gees, cost=ITERATING),
    "geev": in_classes(geev, cost=ITERATING),
}
