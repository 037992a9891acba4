"""Shields the iterative solvers, which hang, print or answer wrongly on input that is huge, tiny or not finite.

Each context yields the problem with `a` a normalised, packed copy, and afterwards makes the caller's results.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from .problems import Geev, Gesvd, Syevd
from .recorder import NO_CEILING, Recorder
from .views import ALL, Band, View, triangle


def normalised_copy(steps: Recorder, source: View, band: Band = ALL) -> tuple[View, View]:
    peaks = steps.measure(source, band)
    steps.normalise(copy := steps.like(source), source, peaks, band)
    return copy, peaks


@contextmanager
def screened_syevd(p: Syevd, steps: Recorder) -> Iterator[Syevd]:
    """The copy has both triangles."""
    a, peaks = normalised_copy(steps, p.source, triangle(p.lower))
    yield replace(p, a=a)
    if p.vectors:
        steps.copy(p.a, a)
    steps.restore(peaks, p.info, p.w, p.a if p.vectors else None)


@contextmanager
def screened_gesvd(p: Gesvd, steps: Recorder) -> Iterator[Gesvd]:
    a, peaks = normalised_copy(steps, p.source)
    yield replace(p, a=a)
    steps.restore(peaks, p.info, p.s, p.u, p.vh)


@contextmanager
def screened_geev(p: Geev, steps: Recorder, balance: Callable[[View], None]) -> Iterator[Geev]:
    """Balancing comes before any scaling down, which could flush an entry that balancing would have made large."""
    peaks = steps.measure(p.source)
    steps.normalise(a := steps.like(p.source), p.source, peaks, ceiling=NO_CEILING)
    balance(a)
    steps.normalise(a, a, balanced_peaks := steps.measure(a))
    yield replace(p, a=a)
    steps.restore(balanced_peaks, p.info, p.w)
    steps.restore(peaks, p.info, p.w, p.vl, p.vr, ceiling=NO_CEILING)
