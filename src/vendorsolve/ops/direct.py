"""A factorisation together with what follows from it: a solution, the inverse or the determinant."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..planning.compound import Det, Gesv, Inverse, Posv, System
from ..planning.device import Device
from ..planning.recorder import Recorder
from ..runtime.dtypes import DType, real_of
from ..verify.cholesky import sample_potrs
from ..verify.direct import judge_det, judge_gesv, judge_inverse, judge_posv, sample_det, sample_gesv, sample_inverse
from .arguments import FLAG, Order, Sizes
from .lu import pivots
from .operands import INFO, Operand, output
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _gesv_operands(dtype: DType, n: int, nrhs: int, **_: Any) -> list[Operand]:
    a, b, info = _posv_operands(dtype, n, nrhs)
    return [a, pivots(n, n, "write"), b, info]


def _leave_unfactored(p: System, steps: Recorder) -> None:
    steps.copy(p.a, p.source)


GESV = Operation(
    name="gesv",
    computes="A X = B, by LU",
    sizes=("n", "nrhs"),
    choices={"zero_based": FLAG},
    operands=_gesv_operands,
    problem=Gesv,
    when_empty=_leave_unfactored,
    sample=sample_gesv,
    judge=judge_gesv,
)


@planner(GESV)
def gesv(
    device: Device,
    dtype: DTypeLike,
    n: int,
    nrhs: int,
    *,
    zero_based: bool = False,
    sizes: Sizes = None,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    source_b: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_ipiv: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A X = B: `getrf`, and then `getrs`.

    Buffers: `a` (batch, n, n), `ipiv` (batch, n) and `info` (batch,) become what `getrf` makes them. `b`
    (batch, n, nrhs) becomes X, which is not finite if `info` is positive. With nrhs = 0, nothing is factored.

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return GESV.request(locals())


def _posv_operands(dtype: DType, n: int, nrhs: int, **_: Any) -> list[Operand]:
    return [Operand("a", (n, n), "readwrite"), Operand("b", (n, nrhs), "readwrite"), INFO]


POSV = Operation(
    name="posv",
    computes="A X = B, by Cholesky",
    sizes=("n", "nrhs"),
    choices={"lower": FLAG},
    operands=_posv_operands,
    problem=Posv,
    when_empty=_leave_unfactored,
    sample=sample_potrs,
    judge=judge_posv,
)


@planner(POSV)
def posv(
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
    source_b: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A X = B for a Hermitian positive definite A: `potrf`, and then `potrs`.

    Buffers: `a` (batch, n, n) and `info` (batch,) become what `potrf` makes them. `b` (batch, n, nrhs) becomes X,
    which means nothing if `info` is positive. With nrhs = 0, nothing is factored.

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return POSV.request(locals())


INVERSE = Operation(
    name="inverse",
    computes="A⁻¹",
    sizes=("n",),
    choices={"positive_definite": FLAG},
    operands=lambda dtype, n, **_: [Operand("a", (n, n), "readwrite"), INFO],
    problem=Inverse,
    sample=sample_inverse,
    judge=judge_inverse,
)


@planner(INVERSE)
def inverse(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    positive_definite: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A⁻¹, by LU, or with `positive_definite` by Cholesky from the lower triangle.

    Buffers: `a` (batch, n, n) becomes the whole inverse, which means nothing if `info` is positive. `info` (batch,),
    int32, is that of `getrf` or `potrf`.
    """
    return INVERSE.request(locals())


def _det_operands(dtype: DType, n: int, log: bool, factors: bool, **_: Any) -> list[Operand]:
    a, logarithm = (
        Operand("a", (n, n), "readwrite", is_destroyed=not factors),
        output("logarithm", (), log, real_of(dtype)),
    )
    return [a, Operand("value", (), "write"), logarithm, *([pivots(n, n, "write")] if factors else [])]


def _empty_product(p: Det, steps: Recorder) -> None:
    steps.fill(p.value, 1)
    if p.logarithm:
        steps.fill(p.logarithm)


DET = Operation(
    name="det",
    computes="the determinant",
    sizes=("n",),
    choices={"log": FLAG, "factors": FLAG},
    operands=_det_operands,
    problem=Det,
    when_empty=_empty_product,
    sample=sample_det,
    judge=judge_det,
)


@planner(DET)
def det(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    log: bool = False,
    factors: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_value: int | None = None,
    stride_logarithm: int | None = None,
    stride_ipiv: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the determinant, by LU. It overflows or underflows only if the result itself does.

    Buffers: `a` (batch, n, n) is destroyed. `value` (batch,) gets the determinant, and `logarithm` is None. With
    `log`, `value` gets its sign, which has size 1 or is 0, and `logarithm` (batch,), real, the logarithm of its size.
    `factors` appends `ipiv` (batch, n); that and `a` then become what `getrf` makes them.
    """
    return DET.request(locals())
