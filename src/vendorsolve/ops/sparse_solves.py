"""The sparse direct solver's planners."""

from __future__ import annotations

from functools import partial
from math import isqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.result import Analysis, analyse, checked_analysis
from ..errors import UnsupportedError
from ..planning.device import Device
from ..planning.direct import Direct, SparseFactor, SparseSolve, Spsolve
from ..planning.views import View
from ..runtime.dtypes import FLOAT32, DType, is_complex
from ..runtime.plan import Plan
from ..verify import sparse, sparse_solves
from ..verify.samples import Sampler
from ..verify.staging import outputs_of
from .arguments import TRANS, Order, Trans
from .operands import INFO, Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class DirectOperation(Operation):
    """The factors are opaque, so each is judged by a solution. It is optional since it needs the `sparse` extra."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields, sample=sparse_solves.sample, judge=sparse_solves.judge, is_optional=True)

    def example(self, order: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
        grid = sparse.poisson(isqrt(order), FLOAT32)
        return (analyse(grid["rows"], grid["cols"]), 2)[: len(self.sizes)], {}

    def trial(self, device: Device, order: int, batch: int) -> tuple[Plan, float]:
        analysis = self.example(order)[0][0]
        arrays, plans = self.sample(Sampler(np.dtype(float), batch), analysis, 2), {}
        for operation in (SPSOLVE,) if self is SPSOLVE else (SPARSE_FACTOR, SPARSE_SOLVE):
            plans[operation] = plan = operation.planner(
                device, float, *(analysis, 2)[: len(operation.sizes)], batch=batch
            )
            arrays |= outputs_of(device, plan, {b.name: arrays[b.name] for b in plan.buffers if not b.is_written})
            if arrays["info"].any():
                return plan, np.inf
        return plans[self], self.judge(arrays, arrays, analysis)

    def checked(self, arguments: dict[str, Any]) -> Request:
        request = self.request(arguments, analysis=(analysis := checked_analysis(arguments["analysis"])))
        assert isinstance(request.problem, Direct)
        needed = (analysis.structure.length + analysis.structure.fronts.updates[1]) * request.problem.dtype.itemsize
        if needed > (total := request.device.total_bytes):
            raise UnsupportedError(
                f"the factors of {analysis} need {needed >> 20} MiB with their workspace; "
                f"{request.device.name} has {total >> 20} MiB"
            )
        return request


def _problem(
    kind: type[Direct], analysis: Analysis, values: View, info: View, factors: View | None = None,
    b: View | None = None, x: View | None = None, trans: str = "N",
) -> Direct:  # fmt: skip
    trans = "T" if trans == "C" and not is_complex(values.dtype) else trans
    return kind(
        a=values, source=values, structure=analysis.structure, info=info, factors=factors, b=b, x=x, trans=trans
    )


def _factor_operands(dtype: DType, analysis: Analysis, **_: Any) -> list[Operand]:
    return [Operand("values", (analysis.nnz,), "read"), Operand("factors", (analysis.structure.length,), "write"), INFO]


def _spsolve_operands(dtype: DType, analysis: Analysis, nrhs: int, **_: Any) -> list[Operand]:
    b = Operand("b", (analysis.n, nrhs), "read")
    return [Operand("values", (analysis.nnz,), "read"), b, Operand("x", b.shape, "write"), INFO]


def _solve_operands(dtype: DType, analysis: Analysis, nrhs: int, **_: Any) -> list[Operand]:
    values, *rest = _spsolve_operands(dtype, analysis, nrhs)
    return [values, Operand("factors", (analysis.structure.length,), "read"), *rest]


SPARSE_FACTOR = DirectOperation(
    name="sparse_factor",
    computes="A = LU, LLᴴ or LDLᴴ",
    sizes=("analysis",),
    operands=_factor_operands,
    problem=partial(_problem, SparseFactor),
)


@planner(SPARSE_FACTOR)
def sparse_factor(
    device: Device,
    dtype: DTypeLike,
    analysis: Analysis,
    *,
    batch: int = 1,
    stride_values: int | None = None,
    stride_factors: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the factorisation of sparse matrices on one pattern, with the pivots of its analysis.

    Buffers: `values` (batch, nnz) is read. `factors` is written, for `sparse_solve`. `info` (batch,), int32: 0, or the
    first pivot, from 1, that is zero or not finite, or for "cholesky" not positive.
    """
    return SPARSE_FACTOR.checked(locals())


SPARSE_SOLVE = DirectOperation(
    name="sparse_solve",
    computes="op(A) X = B, from those factors",
    sizes=("analysis", "nrhs"),
    choices={"trans": TRANS},
    operands=_solve_operands,
    problem=partial(_problem, SparseSolve),
)


@planner(SPARSE_SOLVE)
def sparse_solve(
    device: Device,
    dtype: DTypeLike,
    analysis: Analysis,
    nrhs: int,
    *,
    trans: Trans = "N",
    batch: int = 1,
    order: Order = "F",
    ldb: int | None = None,
    ldx: int | None = None,
    stride_values: int | None = None,
    stride_factors: int | None = None,
    stride_b: int | None = None,
    stride_x: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan solving op(A) X = B with the factors of `sparse_factor`, and refining X against `values`.

    Buffers: `values`, `factors` and `b` (batch, n, nrhs) are read, and `x`, of b's shape, is written. `info` (batch,),
    int32: 0 if the backward error of each column is at most 100 eps, and else n + 1.
    """
    return SPARSE_SOLVE.checked(locals())


SPSOLVE = DirectOperation(
    name="spsolve",
    computes="A X = B",
    sizes=("analysis", "nrhs"),
    operands=_spsolve_operands,
    problem=partial(_problem, Spsolve),
)


@planner(SPSOLVE)
def spsolve(
    device: Device,
    dtype: DTypeLike,
    analysis: Analysis,
    nrhs: int,
    *,
    batch: int = 1,
    order: Order = "F",
    ldb: int | None = None,
    ldx: int | None = None,
    stride_values: int | None = None,
    stride_b: int | None = None,
    stride_x: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan `sparse_factor` and `sparse_solve` in one, without keeping the factors.

    Buffers: `values` (batch, nnz) and `b` (batch, n, nrhs) are read, and `x` is written. `info` (batch,), int32: 0 if
    the backward error is at most 100 eps; else the first pivot that failed, from 1, or n + 1.
    """
    return SPSOLVE.checked(locals())
