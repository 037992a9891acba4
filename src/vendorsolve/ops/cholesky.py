"""Cholesky factorisation, and solving with it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..backends.device import Device
from ..backends.problems import Potrf, Potrs
from .arguments import Order, flag, integer
from .operands import Operands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@planner
def potrf(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    clean: bool = False,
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
    """
    operands = Operands(device, dtype, batch, order, source)
    n = integer("n", n)
    a = operands.matrices("a", n, n, lda, stride_a, "readwrite")
    info = operands.info(stride_info)
    lower, clean = flag("lower", lower), flag("clean", clean)
    return operands.request(Potrf, algorithm, capturable, a=a, info=info, lower=lower, clean=clean)


@planner
def potrs(
    device: Device,
    dtype: DTypeLike,
    n: int,
    nrhs: int,
    *,
    lower: bool = True,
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
    """
    operands = Operands(device, dtype, batch, order, source)
    n, nrhs = integer("n", n), integer("nrhs", nrhs)
    a = operands.matrices("a", n, n, lda, stride_a, "read")
    b = operands.matrices("b", n, nrhs, ldb, stride_b, "readwrite")
    return operands.request(Potrs, algorithm, capturable, a=a, b=b, lower=flag("lower", lower))
