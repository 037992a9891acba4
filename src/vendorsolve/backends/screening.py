"""Shields the iterative solvers, which hang, print or answer wrongly on input that is huge, tiny or not finite.

Each context yields the problem with `a` a normalised, packed copy, and afterwards makes the caller's results.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from .problems import Geev, Gesvd, Syevd
from .recorder import Recorder, packed
from .views import ALL, Band, View, triangle


def normalised_copy(steps: Recorder, source: View, band: Band = ALL) -> tuple[View, View]:
    peaks = steps.measure(source, band)
    steps.normalise(copy := steps.like(source), source, peaks, band)
    return copy, peaks


@contextmanager
def screened_syevd(p: Syevd, steps: Recorder) -> Iterator[Syevd]:
    """The copy has both triangles."""
    a, peaks = normalised_copy(steps, p.source, triangle(p.lower))
    yield p.but(a=a)
    if p.vectors:
        steps.copy(p.a, a)
    steps.restore(peaks, p.info, p.w, p.a if p.vectors else None)


@contextmanager
def screened_and_packed(p: Syevd, steps: Recorder) -> Iterator[Syevd]:
    """For batched routines, which take no stride for some of their results."""
    with (
        screened_syevd(p, steps) as p,
        steps.writing(p.w, layout=packed) as w,
        steps.writing(p.info, layout=packed) as info,
    ):
        yield p.but(w=w, info=info)


@contextmanager
def screened_gesvd(p: Gesvd, steps: Recorder) -> Iterator[Gesvd]:
    if p.is_normalised:
        yield p
        return
    a, peaks = normalised_copy(steps, p.source)
    yield p.but(a=a)
    steps.restore(peaks, p.info, p.s, p.u, p.vh)


@contextmanager
def screened_geev(p: Geev, steps: Recorder) -> Iterator[Geev]:
    a, peaks = normalised_copy(steps, p.source)
    yield p.but(a=a)
    steps.restore(peaks, p.info, p.w, p.vl, p.vr)
