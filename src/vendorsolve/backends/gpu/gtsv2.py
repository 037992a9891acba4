"""Tridiagonal solves, by cuSPARSE or hipSPARSE."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...algorithms.small.tridiagonal import checked
from ...planning.algorithm import Algorithm, require
from ...planning.problems import Gtsv
from ...planning.views import ALL
from ...planning.wrappers import chunked
from ...runtime.builder import ceil_log
from ...runtime.routines import in_order
from .calls import UNSET, VendorRecorder, require_countable

SHORTEST = 3  # rows, of a system that cuSPARSE takes


@contextmanager
def as_vendors_want(p: Gtsv, steps: VendorRecorder, least: int = 0) -> Iterator[Gtsv]:
    """Packed, at least three rows long, with zeros in dl[0] and du[m - 1], and scaled: they multiply elements."""
    m, rows = p.a.rows, max(p.a.rows, SHORTEST, least)
    dl, d, du = (steps.matrices(p.dtype, p.batch, rows) for _ in range(3))
    b = p.b if p.b.is_packed and m == rows else steps.matrices(p.dtype, p.batch, rows, p.b.cols)
    steps.helper("equilibrate", b, to=[dl, d, du, b], dl=p.dl, d=p.a, du=p.du, source=p.source, m=m)
    yield replace(p, dl=dl, a=d, du=du, b=b)
    steps.copy(p.b, b.block(m, b.cols))


def call(name: str, p: Gtsv, steps: VendorRecorder, before: list[int], after: list[int]) -> None:
    """The routines take the handle, m, the sizes `before`, four arrays, the sizes `after`, and a buffer."""
    require_countable(p.b.span * p.batch)
    library, size = steps.sparse, ctypes.c_size_t()
    routine, query = (getattr(library.routines, name + suffix) for suffix in ("", "_buffer_size"))
    question = in_order(query, None, p.a.rows, *before, *[UNSET] * 4, *after, ctypes.byref(size), dtype=p.dtype)
    steps.questions.ask(library.name, query, p.dtype, **question)
    handle, arrays = steps.handle_of(library.name), (view.address for view in (p.dl, p.a, p.du, p.b))
    steps.call_in_order(routine, handle, p.a.rows, *before, *arrays, *after, steps.scratch(size.value), dtype=p.dtype)


def pivoting(p: Gtsv, steps: VendorRecorder) -> None:
    """gtsv2 of cuSPARSE 12.6 is silently wrong on some systems of 2000 or 3000 rows, so it gets a power of two.

    It pivots only within parts of the system, which can leave residuals of 100 ulps. One refinement mends that, and
    the check catches the systems on which it fails outright, as it can where the diagonal has zeros.
    """

    def solve(p: Gtsv) -> None:
        with steps.each(p) as p:
            call("gtsv2", p, steps, [p.b.cols], [p.b.ld])

    with checked(p, steps) as p, as_vendors_want(p, steps, 1 << ceil_log(p.a.rows)) as p:
        remainder = steps.copy_of(p.b)
        solve(p)
        steps.helper("take_remainder", remainder, dl=p.dl, d=p.a, du=p.du, x=p.b, b=remainder)
        solve(replace(p, b=remainder))
        steps.update(p.b, ALL, remainder, 1, 1, hermitian=False)


def cyclic(p: Gtsv, steps: VendorRecorder) -> None:
    require(not p.pivot, "pivot is True")
    with checked(p, steps) as p, as_vendors_want(p, steps) as p, steps.each(p) as p:
        call("gtsv2_nopivot", p, steps, [p.b.cols], [p.b.ld])


def batched(p: Gtsv, steps: VendorRecorder) -> None:
    require(not p.pivot, "pivot is True")
    require(p.b.cols == 1, f"nrhs is {p.b.cols}; gtsv2StridedBatch takes 1")
    with checked(p, steps) as p, as_vendors_want(p, steps) as p:
        call("gtsv2_strided_batch", p, steps, [], [p.batch, p.a.rows])


ALGORITHMS = {
    "gtsv": (
        Algorithm("pivoting", chunked(pivoting)),
        Algorithm("cyclic", chunked(cyclic)),
        Algorithm("batched", chunked(batched)),
    )
}
