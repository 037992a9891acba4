"""Sparse algorithms that every device builds from three helper loops.

kernels/sparse/sparse.cu and backends/cpu/sparse.c carry the loops out:
  blend       to = alpha * source + beta * to, between any dtypes; a factor of zero reads nothing
  accumulate  sums += op(A) x in one dtype; without x, sums += A
  compress    a dense matrix's non-zeros, row by row, and then padding
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...planning.algorithm import Algorithm, require
from ...planning.problems import Scalar
from ...planning.recorder import Recorder
from ...planning.sparse import SUMMED_IN, FromDense, Sparse, Spmm, ToDense
from ...planning.tasks import KINDS
from ...planning.views import View
from ...runtime.dtypes import FLOAT32, INT32, DType


def blend(
    steps: Recorder, to: View, source: View | None, alpha: Scalar = 1, beta: Scalar = 0, scalars: DType = FLOAT32
) -> None:
    if to.runs_along_rows:
        to, source = to.T, source and source.T
    if not to.is_empty:
        steps.sparse_helper(
            "blend", to.rows * to.cols, rows=to.rows, cols=to.cols, to=to, source=source,
            alpha=alpha, beta=beta, factor_kind=KINDS[scalars],
        )  # fmt: skip


def scratch_like(steps: Recorder, view: View, dtype: DType) -> View:
    """Scratch that runs through memory the same way."""
    return (
        scratch_like(steps, view.T, dtype).T if view.runs_along_rows else steps.matrices(dtype, 1, view.rows, view.cols)
    )


def converted(steps: Recorder, view: View, dtype: DType) -> View:
    if view.dtype == dtype:
        return view
    blend(steps, wide := scratch_like(steps, view, dtype), view)
    return wide


def accumulate(steps: Recorder, p: Sparse, sums: View, x: View | None = None, trans: str = "N") -> None:
    """Starts `sums` at zero."""
    steps.fill(sums)
    if work := p.indices.nnz * (x.cols if x else 1):
        values, x = converted(steps, p.a, sums.dtype), x and converted(steps, x, sums.dtype)
        steps.sparse_helper(
            "accumulate", work, pattern=p.indices.fields, sums=sums, values=values, x=x,
            k=x.cols if x else 1, transposed=trans != "N", conjugated=trans == "C",
        )  # fmt: skip


def one_at_a_time(record: Callable[[Any, Any], None]) -> Callable[[Spmm, Any], None]:
    """For a batch of values. A result that lacks the vendor's alignment goes through scratch."""

    def record_each(p: Spmm, steps: Recorder) -> None:
        if p.a.batch == 1:
            return record(p, steps)
        with steps.repeat(p.a.batch) as depth:
            a, b, c = (view.part(1, depth=depth)._replace(stride=0) for view in (p.a, p.b, p.c))
            if not p.c.stride * c.dtype.itemsize % steps.device.sparse_alignment:
                return record(replace(p, a=a, b=b, c=c), steps)
            blend(steps, aligned := scratch_like(steps, c, c.dtype), c)
            record(replace(p, a=a, b=b, c=aligned), steps)
            blend(steps, c, aligned)

    return record_each


def product(p: Spmm, steps: Recorder) -> None:
    sums = scratch_like(steps, p.c, p.compute) if p.indices.nnz and not p.c.is_empty else None
    if sums:
        is_repeatable = steps.device.is_host or p.trans == "N" or p.compute == INT32
        require(
            is_repeatable or not p.deterministic, "deterministic is True; with a transpose it adds in no fixed order"
        )
        accumulate(steps, p, sums, p.b, p.trans)
    blend(steps, p.c, sums, p.alpha, p.beta, p.compute)


def to_dense(p: ToDense, steps: Recorder) -> None:
    """By the helper loops on every device, so that duplicates add up."""
    sums = scratch_like(steps, p.dense, SUMMED_IN[p.dtype]) if p.dtype in SUMMED_IN else p.dense
    accumulate(steps, p, sums)
    if sums != p.dense:
        blend(steps, p.dense, sums)


def from_dense(p: FromDense, steps: Recorder) -> None:
    """Not cuSPARSE's conversion, which waits for the count, and then writes that many whatever the room."""
    steps.compress(
        p.indices.m,
        p.indices.n,
        pattern=p.indices.fields,
        dense=p.dense,
        values=p.a,
        count=p.count.address,
        starts=None,
        pieces=1,
    )


DIRECT = Algorithm("direct", one_at_a_time(product))
CONVERSIONS = {"to_dense": (Algorithm("direct", to_dense),), "from_dense": (Algorithm("direct", from_dense),)}
