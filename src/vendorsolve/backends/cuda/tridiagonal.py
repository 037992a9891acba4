"""Tridiagonal solves, by cuSPARSE."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from ...raw import cusparse
from ...runtime.routines import Dispatcher, family_of
from ...runtime.steps import Argument
from ..algorithm import Algorithm, require
from ..gpu.recorder import ceil_log
from ..gpu.small import views
from ..gpu.tridiagonal import OWN
from ..problems import Gtsv
from ..wrappers import chunked
from .recorder import CudaRecorder, require_countable

SHORTEST = 3


@contextmanager
def as_cusparse_wants(p: Gtsv, steps: CudaRecorder, least: int = 0) -> Iterator[Gtsv]:
    """Packed, at least three rows long, with zeros in dl[0] and du[m - 1], and scaled: cuSPARSE multiplies elements."""
    m, rows = p.a.rows, max(p.a.rows, SHORTEST, least)
    dl, d, du = (steps.matrices(p.dtype, p.batch, rows) for _ in range(3))
    b = p.b if p.b.is_packed and m == rows else steps.matrices(p.dtype, p.batch, rows, p.b.cols)
    targets = [word for view in (dl, d, du, b) for word in view.words]
    steps.helper("equilibrate", b, to=targets, **views(dl=p.dl, d=p.a, du=p.du, source=p.source), m=m)
    yield p.but(dl=dl, a=d, du=du, b=b)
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


def pivoting(p: Gtsv, steps: CudaRecorder) -> None:
    """gtsv2 of cuSPARSE 12.6 is silently wrong on some systems of 2000 or 3000 rows, so it gets a power of two."""
    with as_cusparse_wants(p, steps, 1 << ceil_log(p.a.rows)) as p, steps.each(p) as p:
        call(cusparse.gtsv2, p, steps, "B", n=p.b.cols, ldb=p.b.ld)


def cyclic(p: Gtsv, steps: CudaRecorder) -> None:
    require(not p.pivot, "pivot is True")
    with as_cusparse_wants(p, steps) as p, steps.each(p) as p:
        call(cusparse.gtsv2_nopivot, p, steps, "B", n=p.b.cols, ldb=p.b.ld)


def batched(p: Gtsv, steps: CudaRecorder) -> None:
    require(not p.pivot, "pivot is True")
    require(p.b.cols == 1, f"nrhs is {p.b.cols}; gtsv2StridedBatch takes 1")
    with as_cusparse_wants(p, steps) as p:
        call(cusparse.gtsv2_strided_batch, p, steps, "x", batchCount=p.batch, batchStride=p.a.rows)


ALGORITHMS = {
    "gtsv": (
        *OWN,
        Algorithm("pivoting", chunked(pivoting)),
        Algorithm("cyclic", chunked(cyclic)),
        Algorithm("batched", chunked(batched)),
    )
}
