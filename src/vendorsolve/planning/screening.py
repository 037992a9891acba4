"""Shields the iterative solvers, which hang, print or answer wrongly on input that is huge, tiny or not finite.

Each context yields the problem with `a` a normalised, packed copy, and afterwards makes the caller's results. For
eigenvalues and the SVD the copy is sorted too, and the context also yields which matrices are steeply graded.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from .ordering import Ordering, order_lines
from .problems import Geev, Gesvd, Syevd
from .recorder import Recorder
from .scaling import NO_CEILING, measure, normalise, restore
from .schur import Gees
from .views import View, triangle


def restore_syevd(p: Syevd, steps: Recorder, order: Ordering) -> None:
    restore(steps, order, p.info, p.w, p.a if p.vectors else None)


def restore_gesvd(p: Gesvd, steps: Recorder, order: Ordering) -> None:
    restore(steps, order, p.info, p.s, p.u, p.vh and p.vh.T)


@contextmanager
def screened_syevd(p: Syevd, steps: Recorder) -> Iterator[tuple[Syevd, View]]:
    """The copy has both triangles."""
    order = order_lines(steps, p.source, band := triangle(p.lower))
    with steps.scope():
        normalise(steps, a := steps.like(p.source), p.source, order, band)
        yield replace(p, a=a), order.steep
        if p.vectors:
            steps.copy(p.a, a)
    restore_syevd(p, steps, order)


@contextmanager
def screened_gesvd(p: Gesvd, steps: Recorder) -> Iterator[tuple[Gesvd, View]]:
    order = order_lines(steps, p.source)
    with steps.scope():
        normalise(steps, a := steps.like(p.source), p.source, order)
        yield replace(p, a=a), order.steep
    restore_gesvd(p, steps, order)


@contextmanager
def screened_geev(p: Geev, steps: Recorder, balance: Callable[[View], None] | None) -> Iterator[Geev]:
    """Balancing comes before any scaling down, which could flush an entry that balancing would have made large."""
    max_abs = measure(steps, p.source)
    normalise(steps, a := steps.like(p.source), p.source, max_abs, ceiling=NO_CEILING)
    if balance:
        balance(a)
    normalise(steps, a, a, balanced_max_abs := measure(steps, a))
    yield replace(p, a=a)
    restore(steps, balanced_max_abs, p.info, p.w)
    restore(steps, max_abs, p.info, p.w, p.vl, p.vr, ceiling=NO_CEILING)


@contextmanager
def screened_gees(p: Gees, steps: Recorder) -> Iterator[Gees]:
    max_abs = measure(steps, p.source)
    normalise(steps, a := steps.like(p.source), p.source, max_abs)
    yield replace(p, a=a)
    steps.helper("restore_form", p.a, to=p.a, source=a, max_abs=max_abs)
    restore(steps, max_abs, p.info, p.w, p.z)
