"""Scaling around the vendors' factorisations, which take reciprocals and squares of what they are given.

Each context yields the problem in column-major order, and afterwards makes the caller's results.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ...runtime.dtypes import INT32
from ..problems import Geqrf, Getrf, Potrf, Sytrd
from ..views import Band, View, triangle
from ..wrappers import load_potrf
from .recorder import GpuRecorder

LOWER = triangle(lower=True)


@contextmanager
def balanced(p: Getrf, steps: GpuRecorder) -> Iterator[View]:
    """In cuSOLVER 12.0 and cuBLAS 13.1 a subnormal pivot's reciprocal overflows, a complex pivot is squared, and NaN
    is turned into numbers. rocSOLVER 3.26 takes the same reciprocal."""
    with steps.writing(p.a, p.source) as a:
        shifts = steps.matrices(INT32, a.batch, a.cols)
        steps.per_column("balance_columns", a, a=a.words, shifts=shifts.words)
        yield a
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
def scaled_geqrf(p: Geqrf, steps: GpuRecorder) -> Iterator[Geqrf]:
    """Only R depends on the scale."""
    if p.is_normalised:
        yield p
        return
    with steps.writing(p.a, p.source) as a:
        peaks = steps.measure(a)
        steps.rescale(a, peaks, -1)
        yield p.but(a=a)
        steps.rescale(a.block(min(a.rows, a.cols), a.cols), peaks, 1, triangle(lower=False))


@contextmanager
def scaled_sytrd(p: Sytrd, steps: GpuRecorder) -> Iterator[Sytrd]:
    """The reflectors do not depend on the scale."""
    with steps.writing(p.a, p.source) as a, steps.writing(p.e) as e, steps.writing(p.tau) as tau:
        peaks = steps.measure(a, triangle(p.lower))
        steps.rescale(a, peaks, -1, triangle(p.lower))
        yield p.but(a=a, e=e, tau=tau)
        steps.rescale(a, peaks, 1, Band(0, 1) if p.lower else Band(-1, 0))
        steps.rescale(p.d, peaks, 1)
        steps.rescale(e, peaks, 1)
