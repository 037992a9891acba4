"""Tridiagonal solves, by cuSPARSE."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ...raw import cusparse
from ...runtime.routines import Dispatcher, family_of
from ...runtime.steps import Argument
from ..algorithm import Algorithm, require
from ..gpu.tridiagonal import SMALL_GTSV
from ..problems import Gtsv
from ..recorder import packed
from ..views import View
from ..wrappers import chunked
from .recorder import CudaRecorder, require_countable

SHORTEST = 3


@contextmanager
def as_cusparse_wants(p: Gtsv, steps: CudaRecorder) -> Iterator[Gtsv]:
    """Packed, with zeros in dl[0] and du[m - 1], and lengthened to three rows by rows of the identity."""
    m, rows = p.a.rows, max(p.a.rows, SHORTEST)

    def padded(view: View, first: int, end: int) -> View:
        copy = steps.matrices(p.dtype, p.batch, rows, view.cols)
        steps.fill(copy.block(first, view.cols))
        steps.copy(copy.block(end - first, view.cols, first), view.block(end - first, view.cols, first))
        steps.fill(copy.block(rows - end, view.cols, end))
        return copy

    p = p.but(dl=padded(p.dl, 1, m), du=padded(p.du, 0, m - 1))
    if m == rows:
        with steps.writing(p.b, p.source, packed) as b:
            yield p.but(a=steps.reading(p.a, packed), b=b)
        return
    d, b = padded(p.a, 0, m), padded(p.source, 0, m)
    for row in range(m, rows):
        steps.fill(d.block(1, 1, row), 1)
    yield p.but(a=d, b=b)
    steps.copy(p.b, b.block(m, b.cols))


def call(routine: Dispatcher, p: Gtsv, steps: CudaRecorder, rhs: str, **sizes: Argument) -> None:
    require_countable(p.b.span * p.batch)
    arrays = {"dl": p.dl.address, "d": p.a.address, "du": p.du.address, rhs: p.b.address}
    query = getattr(cusparse, f"{family_of(routine).name}_buffer_size")
    size = ctypes.c_size_t()
    steps.ask(
        "cusparse", query, p.dtype, m=p.a.rows, **dict.fromkeys(arrays), **sizes, bufferSizeInBytes=ctypes.byref(size)
    )
    work = steps.scratch(size.value)
    steps.call(routine, p.dtype, handle=steps.handle_of("cusparse"), m=p.a.rows, **arrays, **sizes, pBuffer=work)


def one_by_one(routine: Dispatcher, p: Gtsv, steps: CudaRecorder) -> None:
    require(routine is cusparse.gtsv2 or not p.pivot, "pivot is True")
    with as_cusparse_wants(p, steps) as p, steps.each(p) as p:
        call(routine, p, steps, "B", n=p.b.cols, ldb=p.b.ld)


def batched(p: Gtsv, steps: CudaRecorder) -> None:
    require(not p.pivot, "pivot is True")
    require(p.b.cols == 1, f"nrhs is {p.b.cols}; gtsv2StridedBatch takes 1")
    with as_cusparse_wants(p, steps) as p:
        call(cusparse.gtsv2_strided_batch, p, steps, "x", batchCount=p.batch, batchStride=p.a.rows)


ALGORITHMS = {
    "gtsv": (
        SMALL_GTSV,
        Algorithm("pivoting", chunked(partial(one_by_one, cusparse.gtsv2))),
        Algorithm("cyclic", chunked(partial(one_by_one, cusparse.gtsv2_nopivot))),
        Algorithm("batched", chunked(batched)),
    )
}
