"""What wraps any algorithm: chunks of a batch, lanes, renumbering pivots, and transposing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import TypeVar

from ..runtime.builder import ceil_div
from .algorithm import Algorithm
from .problems import Getrf, Getrs, Potrf, Potrs, Problem, Syrk, Trsm
from .recorder import Recorder
from .views import View, triangle

P = TypeVar("P", bound=Problem)
R = TypeVar("R", bound=Recorder)

CHUNK_BYTES = 512 << 20  # of operands; it bounds the workspace, whatever the batch
CHUNK_MATRICES = 65535  # batched routines put the batch on a grid axis of this length


def in_chunks(p: P, steps: R, record: Callable[[P, R], None], most: int = CHUNK_MATRICES) -> None:
    """Record for equal parts of the batch, and once more for the rest."""
    if p.batch <= 1 or p.batch <= (most := max(1, min(most, CHUNK_BYTES // max(p.matrix_bytes, 1)))):
        return record(p, steps)
    size = ceil_div(p.batch, ceil_div(p.batch, most))
    whole, rest = divmod(p.batch, size)
    with steps.repeat(whole) as depth:
        record(p.with_views(lambda view: view.part(size, depth=depth)), steps)
    if rest:
        record(p.with_views(lambda view: view.part(rest, first=whole * size)), steps)


def chunked(record: Callable[[P, R], None], most: int = CHUNK_MATRICES) -> Callable[[P, R], None]:
    @wraps(record)
    def record_in_chunks(p: P, steps: R) -> None:
        in_chunks(p, steps, record, most)

    return record_in_chunks


def in_slabs(steps: Recorder, most: int, *views: View) -> Iterator[list[View]]:
    """Yields at most so many of the views' columns. The steps added for them run for all."""
    whole, rest = divmod(views[0].cols, most)
    if whole:
        with steps.repeat(whole) as depth:
            moved = (view.address.stepping(depth, most * view.col_step * view.dtype.itemsize) for view in views)
            yield [view._replace(address=address, cols=most) for view, address in zip(views, moved, strict=True)]
    if rest:
        with steps.scope():
            yield [view.block(view.rows, rest, left=whole * most) for view in views]


@contextmanager
def one_by_one(p: P, steps: Recorder, lanes: int, threaded: bool) -> Iterator[P]:
    """Yields the problem of one matrix; the steps added for it run for each."""
    if p.batch == 1:
        with steps.scope():
            yield p
    else:
        with steps.repeat(p.batch, lanes, threaded) as depth:
            yield p.with_views(lambda view: view.part(1, depth=depth))


def _with_pivots_from_one(algorithm: Algorithm, p: Getrf | Getrs, steps: Recorder) -> None:
    def renumber_first(p: Getrs, steps: Recorder) -> None:
        steps.renumber(ipiv := steps.like(p.ipiv), p.ipiv, 1)
        algorithm.record(p.but(ipiv=ipiv, zero_based=False), steps)

    if not p.zero_based:
        algorithm.record(p, steps)
    elif isinstance(p, Getrs):
        in_chunks(p, steps, renumber_first)
    else:
        algorithm.record(p.but(zero_based=False), steps)
        steps.renumber(p.ipiv, p.ipiv, -1)


def counting_from_one(*algorithms: Algorithm) -> tuple[Algorithm, ...]:
    """Lets algorithms that know only LAPACK's pivots serve `zero_based`."""
    return tuple(algorithm._replace(record=partial(_with_pivots_from_one, algorithm)) for algorithm in algorithms)


def write_other_triangle(p: Potrf, steps: Recorder) -> None:
    band = triangle(not p.lower, strict=True)
    if p.clean:
        steps.fill(p.a, band=band)
    else:
        steps.copy(p.a, p.source, band)


def load_potrf(p: Potrf, a: View, steps: Recorder) -> None:
    """Puts the triangle to factor in `a`, which may be `p.a`, and writes the other triangle of `p.a`."""
    if a == p.a and not p.clean:
        steps.copy(a, p.source)
    elif a == p.a != p.source:
        steps.extract(a, p.source, triangle(p.lower))
    else:
        steps.copy(a, p.source, triangle(p.lower))
        write_other_triangle(p, steps)


# A row-major matrix is its transpose in column-major order. These restate a problem so that no copy is needed.


def column_major_potrf(p: Potrf) -> Potrf:
    return p if p.a.is_column_major else p.transposed()


def column_major_trsm(p: Trsm) -> Trsm:
    return p if p.a.is_column_major and p.b.is_column_major else p.transposed()


def column_major_syrk(p: Syrk) -> Syrk:
    if p.a.is_column_major and p.c.is_column_major:
        return p
    return p.but(a=p.a.T, c=p.c.T, source=p.source.T, lower=not p.lower, transposed=not p.transposed)


def triangular_solves(p: Potrs) -> tuple[Trsm, Trsm]:
    """The two solves that make up `potrs`."""
    first = Trsm(a=p.a, b=p.b, source=p.source, left=True, lower=p.lower, unit_diagonal=False, alpha=1)
    return first.but(trans="N" if p.lower else "C"), first.but(trans="C" if p.lower else "N", source=p.b)
