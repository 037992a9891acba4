"""LU factorisation, and solving with it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..backends.device import Device
from ..backends.problems import Getrf, Getrs
from .arguments import Order, Trans, flag, integer, transposition
from .operands import Operands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@planner
def getrf(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    zero_based: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_ipiv: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = P L U, with partial pivoting.

    Buffers: `a` (batch, m, n) becomes L, whose unit diagonal is not stored, and U. `ipiv` (batch, min(m, n)),
    int32: row i was swapped with row ipiv[i], counted from 1, or from 0 if `zero_based`. `info` (batch,), int32: 0, or
    the first i, from 1, where U[i, i] is exactly zero; the factorisation is complete even so.
    """
    operands = Operands(device, dtype, batch, order, source)
    m, n = integer("m", m), integer("n", n)
    a = operands.matrices("a", m, n, lda, stride_a, "readwrite")
    ipiv = operands.pivots(m, min(m, n), stride_ipiv, "write")
    info, zero_based = operands.info(stride_info), flag("zero_based", zero_based)
    return operands.request(Getrf, algorithm, capturable, a=a, ipiv=ipiv, info=info, zero_based=zero_based)


@planner
def getrs(
    device: Device,
    dtype: DTypeLike,
    n: int,
    nrhs: int,
    *,
    trans: Trans = "N",
    zero_based: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_ipiv: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of op(A) X = B, from what `getrf` made of A.

    Buffers: `a` (batch, n, n) and `ipiv` (batch, n) are read; the pivots are trusted to lie in 1...n, or in 0...n - 1
    if `zero_based`. `b` (batch, n, nrhs) becomes X, which is not finite if A is singular.
    """
    operands = Operands(device, dtype, batch, order, source)
    n, nrhs = integer("n", n), integer("nrhs", nrhs)
    a = operands.matrices("a", n, n, lda, stride_a, "read")
    ipiv = operands.pivots(n, n, stride_ipiv, "read")
    b = operands.matrices("b", n, nrhs, ldb, stride_b, "readwrite")
    return operands.request(
        Getrs, algorithm, capturable, a=a, ipiv=ipiv, b=b, trans=transposition(trans),
        zero_based=flag("zero_based", zero_based),
    )  # fmt: skip
