"""A factorisation, and the solution, the inverse or the determinant that follows from it, in one launch."""

from ...kernels import constants
from ...planning.algorithm import Standing
from ...planning.compound import Compound, Det, Gesv, Inverse, Posv
from ...planning.launches import GpuRecorder, Limits
from ...planning.tasks import Task
from . import teams
from .classes import Classes, in_classes
from .launching import Fit, Shape, launch

SOLUTION, INVERSE, DETERMINANT = constants("small/direct.cu", "SOLUTION", "INVERSE", "DETERMINANT")
WIDEST_SLAB = 32
UNUSED: Task = dict.fromkeys(("factors", "ipiv", "info", "b", "logarithm")) | {"first_row": 1, "conjugated": False}
FUSED_ORDER, FUSED_RHS = 48, 64  # up to these, one launch is quicker than a factorisation and a solve


def _launch(
    steps: GpuRecorder, p: Compound, classes: Classes, result: int, is_definite: bool, cols: int, task: Task
) -> None:
    n = classes(p.a.rows)
    team = teams.cholesky_team(n, p.dtype, steps.limits) if is_definite else teams.lu_team(n, n, p.dtype, steps.limits)
    slab = 1 if cols <= 1 else min(n, WIDEST_SLAB)
    launch(
        steps, "direct", p, Fit(Shape(*[p.a.rows] * 3), Shape(n, n, n)), team,
        {**UNUSED, "source": p.source, "cols": cols, **task}, is_in_registers=True, STAGED=1, MIRRORED=is_definite,
        words=max(team.words(n, n, p.dtype, is_definite), team.words(n, slab, p.dtype)), RESULT=result, SLAB=slab,
    )  # fmt: skip


def gesv(p: Gesv, steps: GpuRecorder, classes: Classes) -> None:
    task: Task = {"factors": p.a, "ipiv": p.ipiv, "first_row": 0 if p.zero_based else 1, "info": p.info}
    _launch(steps, p, classes, SOLUTION, False, p.b.cols, {**task, "b": p.source_b, "x": p.b})


def posv(p: Posv, steps: GpuRecorder, classes: Classes) -> None:
    """Uᵀ is the lower factor of conj(A)."""
    a, source = (p.a, p.source) if p.lower else (p.a.T, p.source.T)
    task: Task = {"source": source, "factors": a, "conjugated": not p.lower, "info": p.info}
    _launch(steps, p, classes, SOLUTION, True, p.b.cols, {**task, "b": p.source_b, "x": p.b})


def inverse(p: Inverse, steps: GpuRecorder, classes: Classes) -> None:
    _launch(steps, p, classes, INVERSE, p.positive_definite, p.a.rows, {"info": p.info, "x": p.a})


def det(p: Det, steps: GpuRecorder, classes: Classes) -> None:
    task: Task = {"factors": p.ipiv and p.a, "ipiv": p.ipiv, "x": p.value, "logarithm": p.logarithm}
    _launch(steps, p, classes, DETERMINANT, False, 0, task)


def standing(p: Compound, limits: Limits) -> Standing:
    """The fused kernel gives a matrix at most one block, so a larger problem is quicker as separate operations."""
    is_long = p.a.rows > FUSED_ORDER or (p.right_hand_sides or 0) > FUSED_RHS
    return Standing.UNSUITED if is_long else Standing.USUAL


ALGORITHMS = {
    record.__name__: in_classes(record, takes_orders=True, standing=standing) for record in (gesv, posv, inverse, det)
}
