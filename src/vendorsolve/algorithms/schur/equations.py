"""The tasks of kernels/schur/equations.cu, which the CPU runs too, and their launches."""

from typing import NamedTuple

from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder
from ...planning.problems import NOT_FINITE
from ...planning.recorder import Recorder
from ...planning.schur import FunctionOfForm, Trsyl
from ...planning.tasks import Task
from ...planning.wrappers import chunked
from ...tuning import schur
from ..crews import launch_crews

# A pivot of so many ulps of the peak is zero: LAPACK's rule, and one for forms whose eigenvalues have been rounded.
EXACT_SLACK, COMPUTED_SLACK = 1, 8


class Call(NamedTuple):
    entry: str
    task: Task


def _sylvester(p: Trsyl, steps: Recorder) -> Call:
    """A transposed form is lower triangular, and upper again with its rows and columns in reverse."""
    a, b, c, x = p.a, p.b, p.source, p.c
    if p.trans_a != "N":
        a, c, x = a.T.reversed(), c.upside_down(), x.upside_down()
    if p.trans_b != "N":
        b, c, x = b.T.reversed(), c.T.upside_down().T, x.T.upside_down().T
    task: Task = {
        "m": x.rows, "n": x.cols, "conjugate_a": p.trans_a == "C", "conjugate_b": p.trans_b == "C", "sign": p.sign,
        "slack": COMPUTED_SLACK if p.is_rounded else EXACT_SLACK, "a": a, "b": b, "c": c, "x": x,
        "w": steps.like(x) if p.is_stein else None,
        "reports": {"earlier": [p.info_a, p.info_b], "info": p.info, "not_finite": NOT_FINITE},
    }  # fmt: skip
    return Call("stein" if p.is_stein else "sylvester", task)


def _function(p: FunctionOfForm, steps: Recorder) -> Call:
    roots, term = (steps.like(p.a) if p.is_logarithm else None for _ in range(2))
    reports: Task = {"earlier": [p.info_form, None], "info": p.info, "not_finite": NOT_FINITE}
    task: Task = {"n": p.a.rows, "form": p.source, "x": p.a, "roots": roots, "term": term, "reports": reports}
    return Call("logarithm" if p.is_logarithm else "square_root", task)


def prepare(p: Trsyl | FunctionOfForm, steps: Recorder) -> Call:
    """The task lacks only `arrivals`."""
    steps.fill(p.info)
    return _sylvester(p, steps) if isinstance(p, Trsyl) else _function(p, steps)


def by_tiles(p: Trsyl | FunctionOfForm, steps: GpuRecorder) -> None:
    (entry, task), x = prepare(p, steps), p.source
    module = schur.equations_module(p.dtype, max(x.rows, x.cols), steps.limits)
    crew = schur.crew_size(x if x.rows < x.cols else x.T, module.constant("SIDE"), steps.limits)
    launch_crews(steps, module, entry, crew, p.batch, task, threads=module.constant("THREADS"))


ALGORITHMS = dict.fromkeys(("trsyl", "function_of_form"), (Algorithm("tiles", chunked(by_tiles), is_own_kernel=True),))
