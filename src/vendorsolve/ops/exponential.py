"""The matrix exponential."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..planning.compound import Expm
from ..planning.device import Device
from ..verify.exponential import judge_expm, sample_expm
from .arguments import Order
from .operands import INFO, Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


EXPM = Operation(
    name="expm",
    computes="exp(A)",
    sizes=("n",),
    operands=lambda dtype, n, **_: [Operand("a", (n, n), "readwrite"), INFO],
    problem=Expm,
    sample=sample_expm,
    judge=judge_expm,
)


@planner(EXPM)
def expm(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the matrix exponential, by scaling and squaring. Each matrix is scaled as far as it needs by itself.

    Buffers: `a` (batch, n, n) becomes exp(A). `info` (batch,), int32: 0; 1 if A is too large, which it is not while
    its norm is below 2**28, or 2**120 in double precision; 2**31 - 1 if it is not finite. In both cases the result
    is NaN.
    """
    return EXPM.request(locals())
