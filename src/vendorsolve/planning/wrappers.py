"""What wraps any algorithm: chunks of a batch, loops over panels, renumbering pivots, and transposing.

A strand is a side stream, with a host thread if it needs one. Strands solve several matrices of a batch at once.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from typing import TypeVar

from ..errors import UnsupportedError
from ..runtime.builder import ceil_div, ceil_log, round_up
from ..runtime.dtypes import is_complex
from ..runtime.varying import Term, Varying
from .algorithm import Algorithm
from .batches import FixedBatchError
from .problems import Batched, Gemm, Getrf, Getrs, Ormqr, Potrf, Potrs, Syrk, Trsm
from .recorder import Recorder
from .views import View, triangle

P = TypeVar("P", bound=Batched)
R = TypeVar("R", bound=Recorder)

CHUNK_BYTES = 512 << 20  # of operands; it bounds the workspace, whatever the batch
CHUNK_MATRICES = 65535  # batched routines put the batch on a grid axis of this length
SPARING_PARTS = 6  # of a batch, so that a workspace of five or six times a part is no larger than the batch
FILLING_BYTES = 32 << 20  # of matrices; a part with fewer would leave a large card idle
SHORT_PANEL = 256  # rows, which the smallest panel kernel holds
ANY_BATCH = 1 << 60  # for an algorithm that is chunked only to bound its workspace


def in_chunks(p: P, steps: R, record: Callable[[P, R], None], most: int = CHUNK_MATRICES) -> None:
    """Record for parts of the batch that have at most `most` matrices, and at most CHUNK_BYTES."""
    fitting = CHUNK_BYTES // max(p.matrix_bytes, 1) if int(p.batch) > 1 else 1
    in_parts(p, steps, record, max(1, min(most, fitting)))


def in_parts(p: P, steps: R, record: Callable[[P, R], None], most: int) -> None:
    """Record for equal parts of the batch, and once more for the rest."""
    if int(p.batch) <= most:
        return record(p, steps)
    if isinstance(p.batch, Varying):
        raise FixedBatchError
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


def sparing(record: Callable[[P, R], None]) -> Callable[[P, R], None]:
    """`chunked`, for an algorithm whose workspace is several times its input."""

    @wraps(record)
    def record_in_parts(p: P, steps: R) -> None:
        most = max(int(p.batch) // SPARING_PARTS, FILLING_BYTES // max(p.a.matrix_bytes, 1) + 1)
        in_chunks(p, steps, record, min(most, CHUNK_MATRICES))

    return record_in_parts


def within_grid(record: Callable[[P, R], None]) -> Callable[[P, R], None]:
    """For an algorithm whose workspace does not grow with the batch."""
    return partial(in_parts, record=record, most=CHUNK_MATRICES)


def panels(steps: Recorder, length: int, width: int, backwards: bool = False) -> Iterator[tuple[int, int]]:
    """Splits `length` into panels, and yields each one's start and width.

    All the panels of full width are one repeat, which is yielded once, with a `Varying` start. A narrower last panel
    is yielded by itself.
    """
    whole, rest = divmod(length, width)
    runs = [(whole, 0, width), (int(rest > 0), whole * width, rest)]
    for count, first, size in reversed(runs) if backwards else runs:
        if count == 1:
            with steps.scope():
                yield first, size
        elif count:
            with steps.repeat(count) as depth:
                offset = Varying(0, (Term(depth, width, count),))
                yield (count - 1) * width - offset if backwards else offset, size


def by_height(rows: int, length: int, width: int) -> list[tuple[int, int]]:
    """Splits a factorisation's panels where their height falls to a power of two, and a smaller kernel suffices."""
    split = round_up(rows - (1 << ceil_log(rows)) // 2, width)
    return [(0, split), (split, length)] if split < length and rows > SHORT_PANEL else [(0, length)]


def shrinking_panels(steps: Recorder, rows: int, length: int, width: int) -> Iterator[tuple[int, int]]:
    """`panels`, in a repeat for each part of `by_height`."""
    for first, end in by_height(rows, length, width):
        for start, size in panels(steps, end - first, width):
            yield first + start, size


@contextmanager
def one_by_one(p: P, steps: Recorder, strands: int, threaded: bool) -> Iterator[P]:
    """Yields the problem of one matrix; the steps added for it run for each."""
    if p.batch == 1:
        with steps.scope():
            yield p
    else:
        with steps.repeat(p.batch, strands, threaded) as depth:
            yield p.with_views(lambda view: view.part(1, depth=depth))


def _with_pivots_from_one(algorithm: Algorithm, p: Getrf | Getrs, steps: Recorder) -> None:
    def renumber_first(p: Getrs, steps: Recorder) -> None:
        steps.renumber(ipiv := steps.like(p.ipiv), p.ipiv, 1)
        algorithm.record(replace(p, ipiv=ipiv, zero_based=False), steps)

    if not p.zero_based:
        algorithm.record(p, steps)
    elif isinstance(p, Getrs):
        in_chunks(p, steps, renumber_first)
    else:
        algorithm.record(replace(p, zero_based=False), steps)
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


def column_major_triangle(p: Trsm, steps: Recorder) -> Trsm:
    """BLAS cannot conjugate without transposing, so a row-major triangle is copied for its adjoint."""
    if p.a.is_column_major or (p.trans == "C" and is_complex(p.dtype)):
        return replace(p, a=steps.reading(p.a))
    return replace(p, a=p.a.T, lower=not p.lower, trans="T" if p.trans == "N" else "N")


def column_major_trsm(p: Trsm, steps: Recorder) -> Trsm:
    for q in (p, p.transposed()):
        if q.a.is_column_major and q.b.is_column_major:
            return q
    return column_major_triangle(p if p.b.is_column_major else p.transposed(), steps)


def column_major_syrk(p: Syrk) -> Syrk:
    if p.a.is_column_major and p.c.is_column_major:
        return p
    return replace(p, a=p.a.T, c=p.c.T, source=p.source.T, lower=not p.lower, transposed=not p.transposed)


def _letter(factor: View, conjugate: bool) -> str:
    return "C" if conjugate and is_complex(factor.dtype) else "N" if factor.is_column_major else "T"


def column_major_gemm(p: Gemm) -> tuple[Gemm, str, str]:
    """The product as BLAS takes it: column-major operands, and the letter by which each factor is transposed."""
    for q in (p, p.transposed()):
        first, second = _letter(q.a, q.conjugate_a), _letter(q.b, q.conjugate_b)
        a, b = q.a if first == "N" else q.a.T, q.b if second == "N" else q.b.T
        if a.is_column_major and b.is_column_major and q.c.is_column_major:
            return replace(q, a=a, b=b), first, second
    raise UnsupportedError("BLAS cannot take these steps or conjugates")


@contextmanager
def staged_ormqr(p: Ormqr, steps: Recorder) -> Iterator[Ormqr]:
    """The problem as LAPACK takes it: column-major, with "T" for real matrices and "C" for complex ones."""
    plain_transpose = p.trans == "T" and is_complex(p.dtype)  # Qᵀ C is the conjugate of Qᴴ conj(C)
    trans = "N" if p.trans == "N" else "C" if is_complex(p.dtype) else "T"
    with steps.writing(p.c) as c:
        steps.copy(c, p.source, conjugate=plain_transpose)
        yield replace(p, c=c, source=c, trans=trans)
        steps.copy(c, c, conjugate=plain_transpose)


def triangular_solves(p: Potrs) -> tuple[Trsm, Trsm]:
    """The two solves that make up `potrs`."""
    solve = partial(Trsm, a=p.a, b=p.b, left=True, lower=p.lower, unit_diagonal=False, alpha=1)
    return solve(source=p.source, trans="N" if p.lower else "C"), solve(source=p.b, trans="C" if p.lower else "N")
