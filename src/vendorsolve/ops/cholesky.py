"""Cholesky factorisation, and solving and inverting with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..planning.compound import Potri
from ..planning.device import Device
from ..planning.problems import Potrf, Potrs
from ..runtime.dtypes import DType
from ..verify.cholesky import judge_potrf, judge_potri, judge_potrs, sample_potrf, sample_potrs
from .arguments import FLAG, Order, Sizes
from .operands import INFO, Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _potrf_operands(dtype: DType, n: int, **_: Any) -> list[Operand]:
    return [Operand("a", (n, n), "readwrite"), INFO]


POTRF = Operation(
    name="potrf",
    computes="A = L Lᴴ",
    sizes=("n",),
    choices={"lower": FLAG, "clean": FLAG},
    operands=_potrf_operands,
    problem=Potrf,
    sample=sample_potrf,
    judge=judge_potrf,
)


@planner(POTRF)
def potrf(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    clean: bool = False,
    sizes: Sizes = None,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = L Lᴴ, or A = Uᴴ U if not `lower`, of a Hermitian positive definite matrix.

    Buffers: one triangle of `a` (batch, n, n) is read and becomes the factor; the other is left as it was, or with
    `clean` becomes zero. `info` (batch,), int32: 0, or the order of the first leading minor that is not positive
    definite or is NaN.

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return POTRF.request(locals())


def _potrs_operands(dtype: DType, n: int, nrhs: int, **_: Any) -> list[Operand]:
    return [Operand("a", (n, n), "read"), Operand("b", (n, nrhs), "readwrite")]


POTRS = Operation(
    name="potrs",
    computes="A X = B",
    sizes=("n", "nrhs"),
    choices={"lower": FLAG},
    operands=_potrs_operands,
    problem=Potrs,
    sample=sample_potrs,
    judge=judge_potrs,
)


@planner(POTRS)
def potrs(
    device: Device,
    dtype: DTypeLike,
    n: int,
    nrhs: int,
    *,
    lower: bool = True,
    sizes: Sizes = None,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A X = B, from what `potrf` made of A.

    Buffers: one triangle of `a` (batch, n, n) is read. `b` (batch, n, nrhs) becomes X.

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return POTRS.request(locals())


POTRI = Operation(
    name="potri",
    computes="A⁻¹, from L",
    sizes=("n",),
    choices={"lower": FLAG},
    operands=_potrf_operands,
    problem=Potri,
    sample=sample_potrf,
    judge=judge_potri,
)


@planner(POTRI)
def potri(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A⁻¹, from what `potrf` made of A.

    Buffers: one triangle of `a` (batch, n, n) is read, and all of it becomes the inverse, which means nothing if `info`
    is positive. `info` (batch,), int32: 0, or the place of the first zero on the factor's diagonal, from 1.
    """
    return POTRI.request(locals())
