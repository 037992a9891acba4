"""Guards around the vendors' factorisations, which take reciprocals and squares of what they are given.

Each context yields the problem in column-major order, and afterwards makes the caller's results. Scaling keeps most
matrices out of trouble. For the rest, kernels/common/rescue.cu sees the failure, and the matrix is factored again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...kernels import Module, constants
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Geqrf, Getrf, Potrf, Sytrd
from ...planning.scaling import dither, measure, rescale
from ...planning.tasks import Task
from ...planning.views import LOWER, Band, View, triangle
from ...planning.wrappers import load_potrf
from ...runtime.builder import ceil_div
from ...runtime.dtypes import INT32, real_of

LARGEST_KEPT = 512 << 20  # bytes of a matrix; a copy of a larger one, for a rescue, could fill the card
STRIP, THREADS = constants("medium/refactor.cu", "WIDTH", "THREADS")
MOST_REFACTORING = 1024  # blocks; about as many as a large card runs at once


def original_of(p: Getrf | Geqrf, a: View, steps: GpuRecorder) -> View | None:
    """The input, where a rescue will still find it once `a` is factored."""
    if p.source != a:
        return p.source
    return steps.copy_of(a) if a.matrix_bytes <= LARGEST_KEPT else None


def restart_fields(a: View, original: View | None, shifts: View) -> Task:
    return {
        "m": a.rows,
        "n": a.cols,
        "a": a,
        "original": original,
        "shifts": shifts,
    }


def _refactor(p: Getrf, steps: GpuRecorder, state: View) -> None:
    module = Module.of("medium/refactor", p.dtype, steps.limits.wave)
    blocks = min(ceil_div(p.a.cols, STRIP), ceil_div(MOST_REFACTORING, int(p.batch)))
    task: Task = {"m": p.a.rows, "n": p.a.cols, "a": p.a, "original": p.source, "ipiv": p.ipiv, "info": p.info}
    steps.launch(Launch(module, "refactor", (blocks, p.batch, 1), THREADS, module.size_of()), {**task, "state": state})


@contextmanager
def guarded_getrf(p: Getrf, steps: GpuRecorder, mishandles_zero: bool = False) -> Iterator[View]:
    """In cuSOLVER 12.0 and cuBLAS 13.1 a subnormal pivot's reciprocal overflows, a complex pivot is squared, and NaN
    is turned into numbers. rocSOLVER 3.26 takes the same reciprocal. Repeated columns lead to such pivots at any scale.

    The steps added inside must leave the int32 `ipiv` and `info` of `p` written.
    """
    with steps.writing(p.a, p.source) as a:
        original, shifts = original_of(p, a, steps), steps.matrices(INT32, a.batch, a.cols)
        steps.per_column("balance_columns", a, a=a, shifts=shifts)
        yield a
        matrix, state = restart_fields(a, original, shifts), steps.matrices(INT32, a.batch, 3)
        steps.per_matrix("judge_pivots", a, matrix=matrix, info=p.info, state=state, mishandles_zero=mishandles_zero)
        if original:
            _refactor(replace(p, a=a, source=original), steps, state)
        steps.per_column("unbalance_columns", a, a=a, shifts=shifts)


@contextmanager
def lower_potrf(p: Potrf, steps: GpuRecorder) -> Iterator[Potrf]:
    """Always the lower triangle, which is what the table of timings measures. A NaN pivot is reported."""
    p = p.as_lower()
    a = p.a if p.a.is_column_major else steps.like(p.a)
    load_potrf(p, a, steps)
    yield replace(p, a=a)
    steps.helper("flag_nan_pivots", a.block(1, a.cols), a=a, info=p.info)
    steps.copy(p.a, a, LOWER)


@contextmanager
def guarded_geqrf(p: Geqrf, steps: GpuRecorder, norms_underflow: bool) -> Iterator[Geqrf]:
    """Only R depends on a column's scale. Where a routine's `norms_underflow`, its reflectors may not be unitary."""
    with steps.writing(p.a, p.source) as a:
        original = original_of(p, a, steps) if norms_underflow else None
        shifts = steps.matrices(INT32, a.batch, a.cols)
        steps.per_column("scale_columns", a, a=a, shifts=shifts)
        # For any routine, since a constant matrix's reflectors are too nearly parallel to apply in blocks.
        dither(steps, a, a, LOWER)
        yield replace(p, a=a)
        if original:
            steps.fill(flags := steps.matrices(INT32, a.batch, 1))
            steps.per_column("flag_reflectors", a.block(a.rows, p.tau.rows), a=a, tau=p.tau, flags=flags)
            v = steps.matrices(a.dtype, a.batch, a.rows)
            steps.per_matrix("rescue_geqrf", a, matrix=restart_fields(a, original, shifts), tau=p.tau, v=v, flags=flags)
        steps.per_column("unbalance_columns", a, a=a, shifts=shifts)


@contextmanager
def guarded_sytrd(p: Sytrd, steps: GpuRecorder) -> Iterator[Sytrd]:
    """The reflectors do not depend on the scale. The steps added inside must leave `info` 0."""
    band = triangle(p.lower)
    with steps.writing(p.a, p.source) as a, steps.writing(p.e) as e, steps.writing(p.tau) as tau:
        max_abs = measure(steps, a, band)
        rescale(steps, a, a, band, down=max_abs)
        if original := steps.like(a) if a.matrix_bytes <= LARGEST_KEPT else None:
            steps.copy(original, a, band)
        dither(steps, a, a, band, hermitian=True)
        yield (staged := replace(p, a=a, e=e, tau=tau))
        if a.rows > 1:
            lower = replace(staged, source=original or a)
            rescue_sytrd(lower if p.lower else lower.with_views(View.reversed), steps)
        rescale(steps, a, a, Band(0, 1) if p.lower else Band(-1, 0), up=max_abs)
        rescale(steps, p.d, p.d, up=max_abs)
        rescale(steps, e, e, up=max_abs)


def rescue_sytrd(p: Sytrd, steps: GpuRecorder) -> None:
    """Of a lower triangle. Where `source` is no copy of the input, `info` stays 1 for a matrix that failed."""
    n = p.a.rows
    reflectors = p.a.block(n - 1, n - 1, top=1)
    steps.per_column("flag_reflectors", reflectors, a=reflectors, tau=p.tau, flags=p.info)
    if p.source != p.a:
        vectors, diagonals = steps.matrices(p.dtype, p.batch, n, 3), steps.matrices(real_of(p.dtype), p.batch, n, 2)
        steps.per_matrix(
            "rescue_sytrd", p.a, n=n, a=p.a, original=p.source, tau=p.tau, vectors=vectors,
            d=p.d, e=p.e, diagonals=diagonals, flags=p.info,
        )  # fmt: skip
