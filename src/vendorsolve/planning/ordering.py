"""Sorts a graded matrix's rows and columns by falling size."""

from typing import NamedTuple

from ..kernels import Module
from ..runtime.builder import ceil_div
from ..runtime.dtypes import INT32, real_of
from .launches import GpuRecorder, Launch
from .recorder import Recorder
from .tasks import Task
from .views import ALL, Band, View


class Ordering(NamedTuple):
    """What `order_lines` finds of each matrix."""

    max_abs: View
    row_places: View
    col_places: View
    graded: View  # 0 where every line keeps its place
    steep: View  # 0 where sorting is enough; kernels/common/grading.cuh has both limits


def _order_on_gpu(
    steps: GpuRecorder, a: View, band: Band, to: Ordering, info: View | None, of_rows: View, of_cols: View
) -> None:
    """The last two are scratch for the lines' peaks. They follow `graded` and `steep`, so one call clears all."""
    wave, is_hermitian = steps.limits.wave, band != ALL
    module = Module.of("common/ordering", a.dtype, wave)
    steps.clear_scratch(to.graded, of_cols)
    threads = module.constant("THREADS")
    lines, within, turn = (a.T, band.T, -1) if a.runs_along_rows else (a, band, 1)
    max_abs, places = (of_rows, of_cols)[::turn], (to.row_places, to.col_places)[::turn]
    squares = ceil_div(a.rows, wave) * ceil_div(a.cols, wave)
    waves = min(squares, threads // wave // 2)
    task: Task = {
        "rows": lines.rows, "cols": lines.cols, **within._asdict(), "hermitian": is_hermitian, "a": lines,
        "of_rows": max_abs[0], "of_cols": max_abs[1], "row_places": places[0], "col_places": places[1],
    }  # fmt: skip
    steps.launch(Launch(module, "measure_lines", (ceil_div(squares, waves), a.batch, 1), waves * wave), task)
    task = {
        "rows": {"count": a.rows, "max_abs": of_rows, "places": to.row_places},
        "cols": {"count": a.cols, "max_abs": of_cols, "places": to.col_places},
        "diagonal": a.diagonal() if is_hermitian else None, "max_abs": to.max_abs, "graded": to.graded,
        "steep": to.steep, "info": info,
    }  # fmt: skip
    grid = a.batch, 2 - is_hermitian, 1
    steps.launch(Launch(module, "order_lines", grid, threads, module.size_of()), task)


def order_lines(steps: Recorder, a: View, band: Band = ALL, info: View | None = None) -> Ordering:
    """Also measures each matrix's peak, and on a GPU clears `info`. A triangle is Hermitian."""
    real, is_hermitian = real_of(a.dtype), band != ALL
    rows = steps.matrices(INT32, a.batch, a.rows)
    cols = rows if is_hermitian else steps.matrices(INT32, a.batch, a.cols)
    found = Ordering(steps.matrices(real, a.batch, 1), rows, cols, *(steps.matrices(INT32, a.batch, 1) for _ in "gs"))
    with steps.scope():
        of_rows = steps.matrices(real, a.batch, a.rows)
        of_cols = of_rows if is_hermitian else steps.matrices(real, a.batch, a.cols)
        if isinstance(steps, GpuRecorder):
            _order_on_gpu(steps, a, band, found, info, of_rows, of_cols)
        else:
            max_abs = {"of_rows": of_rows, "of_cols": of_cols}
            steps.helper("order_lines", a, band, a=a, **max_abs, **found._asdict(), hermitian=is_hermitian)
    return found
