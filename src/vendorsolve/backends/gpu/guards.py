"""Guards around the vendors' factorisations, which take reciprocals and squares of what they are given.

Each context yields the problem in column-major order, and afterwards makes the caller's results. Scaling keeps most
matrices out of trouble. For the rest, a kernel of kernels/rescue.cu sees the failure, and factors the matrix again.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ...runtime.dtypes import INT32, real_of
from ..problems import Geqrf, Getrf, Potrf, Sytrd
from ..recorder import Field
from ..views import NO_VIEW, Band, View, triangle
from ..wrappers import load_potrf
from .recorder import GpuRecorder

LOWER = triangle(lower=True)
LARGEST_KEPT = 512 << 20  # bytes of a matrix; a copy of a larger one, for a rescue, could fill the card


def original_of(p: Getrf | Geqrf, a: View, steps: GpuRecorder) -> View | None:
    """The input, where a rescue will still find it once `a` is factored."""
    if p.source != a:
        return p.source
    return steps.copy_of(a) if a.matrix_bytes <= LARGEST_KEPT else None


def restart_fields(a: View, original: View | None, shifts: View) -> dict[str, Field]:
    return {
        "m": a.rows,
        "n": a.cols,
        "a": a.words,
        "original": original.words if original else NO_VIEW,
        "shifts": shifts.words,
    }


@contextmanager
def guarded_getrf(p: Getrf, steps: GpuRecorder, mishandles_zero: bool = False) -> Iterator[View]:
    """In cuSOLVER 12.0 and cuBLAS 13.1 a subnormal pivot's reciprocal overflows, a complex pivot is squared, and NaN
    is turned into numbers. rocSOLVER 3.26 takes the same reciprocal. Repeated columns lead to such pivots at any scale.

    The steps added inside must leave the int32 `ipiv` and `info` of `p` written.
    """
    with steps.writing(p.a, p.source) as a:
        original, shifts = original_of(p, a, steps), steps.matrices(INT32, a.batch, a.cols)
        steps.per_column("balance_columns", a, a=a.words, shifts=shifts.words)
        yield a
        steps.per_matrix(
            "rescue_getrf", a, **restart_fields(a, original, shifts), ipiv=p.ipiv.words, info=p.info.words,
            mishandles_zero=mishandles_zero,
        )  # fmt: skip
        steps.per_column("unbalance_columns", a, a=a.words, shifts=shifts.words)


@contextmanager
def lower_potrf(p: Potrf, steps: GpuRecorder) -> Iterator[Potrf]:
    """Always the lower triangle, which is what the table of timings measures. A NaN pivot is reported."""
    p = p.as_lower()
    a = p.a if p.a.is_column_major else steps.like(p.a)
    load_potrf(p, a, steps)
    yield p.but(a=a)
    steps.flag_nan_pivots(a, p.info)
    steps.copy(p.a, a, LOWER)


@contextmanager
def guarded_geqrf(p: Geqrf, steps: GpuRecorder, norms_underflow: bool) -> Iterator[Geqrf]:
    """Only R depends on a column's scale. Where a routine's `norms_underflow`, its reflectors may not be unitary."""
    with steps.writing(p.a, p.source) as a:
        original = original_of(p, a, steps) if norms_underflow else None
        shifts = steps.matrices(INT32, a.batch, a.cols)
        steps.per_column("scale_columns", a, a=a.words, shifts=shifts.words)
        if norms_underflow:
            steps.dither(a, a, LOWER)
        yield p.but(a=a)
        if original:
            steps.fill(flags := steps.matrices(INT32, a.batch, 1))
            steps.per_column(
                "flag_reflectors", a.block(a.rows, p.tau.rows), a=a.words, tau=p.tau.words, flags=flags.words
            )
            v = steps.matrices(a.dtype, a.batch, a.rows)
            steps.per_matrix(
                "rescue_geqrf", a, **restart_fields(a, original, shifts), tau=p.tau.words, v=v.words, flags=flags.words
            )
        steps.per_column("unbalance_columns", a, a=a.words, shifts=shifts.words)


@contextmanager
def guarded_sytrd(p: Sytrd, steps: GpuRecorder) -> Iterator[Sytrd]:
    """The reflectors do not depend on the scale. The steps added inside must leave `info` 0."""
    band = triangle(p.lower)
    with steps.writing(p.a, p.source) as a, steps.writing(p.e) as e, steps.writing(p.tau) as tau:
        peaks = steps.measure(a, band)
        steps.rescale(a, peaks, -1, band)
        if original := steps.like(a) if a.matrix_bytes <= LARGEST_KEPT else None:
            steps.copy(original, a, band)
        steps.dither(a, a, band, hermitian=True)
        yield (staged := p.but(a=a, e=e, tau=tau))
        if a.rows > 1:
            lower = staged.but(source=original or a)
            rescue_sytrd(lower if p.lower else lower.with_views(View.reversed), steps)
        steps.rescale(a, peaks, 1, Band(0, 1) if p.lower else Band(-1, 0))
        steps.rescale(p.d, peaks, 1)
        steps.rescale(e, peaks, 1)


def rescue_sytrd(p: Sytrd, steps: GpuRecorder) -> None:
    """Of a lower triangle. Where `source` is no copy of the input, `info` stays 1 for a matrix that failed."""
    n = p.a.rows
    reflectors = p.a.block(n - 1, n - 1, top=1)
    steps.per_column("flag_reflectors", reflectors, a=reflectors.words, tau=p.tau.words, flags=p.info.words)
    if p.source != p.a:
        vectors, diagonals = steps.matrices(p.dtype, p.batch, n, 3), steps.matrices(real_of(p.dtype), p.batch, n, 2)
        steps.per_matrix(
            "rescue_sytrd", p.a, n=n, a=p.a.words, original=p.source.words, tau=p.tau.words, vectors=vectors.words,
            d=p.d.words, e=p.e.words, diagonals=diagonals.words, flags=p.info.words,
        )  # fmt: skip
