"""Solving with a triangle of any order, for the algorithms that are built on it."""

from typing import NamedTuple

from ...kernels import Module, constants
from ...planning.launches import GpuRecorder, Launch, Limits
from ...planning.problems import Gemm, Scalar
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import panels
from ...runtime.builder import ceil_div
from ...runtime.dtypes import is_complex
from ...runtime.steps import Address
from ...runtime.varying import Varying
from ...tuning import blocks
from .gemm import product

OWN_DIAGONAL, UNIT_DIAGONAL, RECIPROCAL_TAU = constants(
    "medium/triangle.cuh", "OWN_DIAGONAL", "UNIT_DIAGONAL", "RECIPROCAL_TAU"
)


class Triangle(NamedTuple):
    a: View
    lower: bool
    is_unit: bool = False
    conjugated: bool = False
    tau: View | None = None  # if given, the diagonal is its reciprocal, which may be infinite
    conjugated_tau: bool = False

    def block(self, start: int, width: int) -> "Triangle":
        return self._replace(
            a=self.a.block(width, width, start, start), tau=self.tau and self.tau.block(width, 1, start)
        )

    def forwards(self, view: View) -> View:
        """The kernels take lower triangles. An upper one is lower when its rows and columns are reversed."""
        return view if self.lower else view.upside_down()

    @property
    def fields(self) -> Task:
        return {
            "a": self.a if self.lower else self.a.reversed(),
            "tau": self.tau and self.forwards(self.tau),
            "diagonal": RECIPROCAL_TAU if self.tau else UNIT_DIAGONAL if self.is_unit else OWN_DIAGONAL,
            "conjugated": self.conjugated,
            "conjugated_tau": self.conjugated_tau,
        }


def solve(steps: GpuRecorder, triangle: Triangle, b: View, source: View, alpha: Scalar = 1) -> None:
    """b becomes the solution for alpha times `source`. Its number of columns may vary."""
    if b.is_empty:
        return
    may_be_zero = isinstance(alpha, Address) or alpha == 0  # then the triangle's NaNs must not reach the result
    if (height := blocks.solving_block(b, steps.limits)) and not may_be_zero:
        return solve_in_blocks(steps, triangle, b, source, alpha, height)
    widest = blocks.substituting_width(b.dtype, steps.limits)
    is_few = b.rows > widest and not isinstance(b.cols, Varying) and blocks.sweeps(b, steps.limits)
    with steps.scope():
        if strip := blocks.strip(b, is_few, steps.limits):
            _left_looking(steps, triangle, b, source, alpha, _strips(b, strip), strip.constant("THREADS"))
        elif is_few:
            _sweep(steps, triangle, b, source, alpha, widest)
        else:
            _left_looking(steps, triangle, b, source, alpha, _lines(b, widest, steps.limits), widest)


def solve_in_blocks(steps: GpuRecorder, triangle: Triangle, b: View, source: View, alpha: Scalar, height: int) -> None:
    """Solves a block of rows at a time, and updates the rest by a product as deep as the block is high."""
    n, count = b.rows, b.cols

    def eliminate(start: int, width: int, source: View, alpha: Scalar) -> None:
        first, rows = (start + width, n - start - width) if triangle.lower else (0, start)
        solved, beside = b.block(width, count, start), triangle.a.block(rows, width, first, start)
        solve(steps, triangle.block(start, width), solved, source.block(width, count, start), alpha)
        conjugated = triangle.conjugated and is_complex(b.dtype)
        if conjugated and beside.runs_along_rows == b.runs_along_rows:  # BLAS conjugates only what it transposes
            steps.copy(copy := steps.like(beside), beside, conjugate=True)
            beside, conjugated = copy, False
        rest, given = (view.block(rows, count, first) for view in (b, source))
        steps.solve(Gemm(a=beside, b=solved, c=rest, source=given, alpha=-1, beta=alpha, conjugate_a=conjugated))

    # The first block reads `source`, and the last has nothing left to update.
    last = (n - 1) % height + 1
    with steps.scope():
        eliminate(0 if triangle.lower else n - height, height, source, alpha)
    for start, width in panels(steps, n - height - last, height, backwards=not triangle.lower):
        eliminate(start + (height if triangle.lower else last), width, b, 1)
    top = n - last if triangle.lower else 0
    solve(steps, triangle.block(top, last), b.block(last, count, top), b.block(last, count, top))


def _lines(b: View, widest: int, limits: Limits) -> Launch:
    threads = blocks.SUBSTITUTING_THREADS
    module = Module.of("medium/substitute", b.dtype, limits.wave, WIDTH=widest, THREADS=threads)
    return Launch(module, "substitute", (ceil_div(b.cols, threads), b.batch, 1), threads, module.size_of())


def _strips(b: View, module: Module) -> Launch:
    grid = ceil_div(b.cols, module.constant("NRHS")), b.batch, 1
    return Launch(module, "strip", grid, module.constant("THREADS"), module.size_of())


def _left_looking(
    steps: GpuRecorder, triangle: Triangle, b: View, source: View, alpha: Scalar, launch: Launch, widest: int
) -> None:
    """Each panel of rows takes its update from all the rows solved before it, in one product, and is then solved."""
    n, count = b.rows, b.cols
    for start, width in panels(steps, n, widest, backwards=not triangle.lower):
        first, depth = (0, start) if triangle.lower else (start + width, n - start - width)
        solved, beside = b.block(depth, count, first), triangle.a.block(width, depth, start, first)
        # Transposed, neighbouring threads find their right-hand sides' updates side by side.
        update = product(steps, solved.T, beside.T, conjugate_b=triangle.conjugated).T
        views = {"b": b.block(width, count, start), "source": source.block(width, count, start), "product": update}
        task: Task = {
            "width": width, "count": count, "depth": depth, "triangle": triangle.block(start, width).fields,
            **{name: triangle.forwards(view) for name, view in views.items()}, "alpha": alpha,
        }  # fmt: skip
        steps.launch(launch, task)


def _sweep(steps: GpuRecorder, triangle: Triangle, b: View, source: View, alpha: Scalar, widest: int) -> None:
    module = Module.of("medium/sweep", b.dtype, steps.limits.wave, WIDTH=widest)
    started = steps.zeros(b.dtype, 1 + b.batch * b.cols * b.rows).address
    mail = started.moved(b.dtype.itemsize)  # so that one call clears both
    task: Task = {
        "n": b.rows, "count": b.cols, "batch": b.batch, "triangle": triangle.fields, "b": triangle.forwards(b),
        "source": triangle.forwards(source), "alpha": alpha, "started": started, "mail": mail,
    }  # fmt: skip
    grid = ceil_div(b.rows, widest) * b.batch * b.cols, 1, 1
    steps.launch(Launch(module, "sweep", grid, module.constant("THREADS"), module.size_of()), task)
