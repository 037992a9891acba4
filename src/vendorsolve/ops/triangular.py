"""The BLAS operations on one triangle: solving with it, and updating it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..backends.device import Device
from ..backends.problems import Syrk, Trsm
from ..errors import refuse
from ..runtime.dtypes import is_complex, real_of
from .arguments import Factor, Order, Trans, flag, integer, transposition
from .operands import Operands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@planner
def trsm(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    left: bool = True,
    lower: bool = True,
    trans: Trans = "N",
    unit_diagonal: bool = False,
    alpha: Factor = 1,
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
    """Plan the solution of op(A) X = alpha B, or X op(A) = alpha B if not `left`, with A triangular.

    Buffers: one triangle of `a`, (batch, m, m) if `left` and else (batch, n, n), is read; with `unit_diagonal`, not
    its diagonal. `b` (batch, m, n) becomes X. `alpha="device"` appends a buffer of one element.
    """
    operands = Operands(device, dtype, batch, order, source)
    m, n = integer("m", m), integer("n", n)
    left = flag("left", left)
    side = m if left else n
    return operands.request(
        Trsm,
        algorithm,
        capturable,
        a=operands.matrices("a", side, side, lda, stride_a, "read"),
        b=operands.matrices("b", m, n, ldb, stride_b, "readwrite"),
        alpha=operands.scalar("alpha", alpha),
        left=left,
        lower=flag("lower", lower),
        trans=transposition(trans),
        unit_diagonal=flag("unit_diagonal", unit_diagonal),
    )


@planner
def syrk(
    device: Device,
    dtype: DTypeLike,
    n: int,
    k: int,
    *,
    lower: bool = True,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    conjugate: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldc: int | None = None,
    stride_c: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan C = alpha A Aᵀ + beta C, or alpha Aᵀ A + beta C unless `trans` is "N". `conjugate` puts Aᴴ for Aᵀ.

    Buffers: `a`, (batch, n, k) if `trans` is "N" and else (batch, k, n), is read. One triangle of `c` (batch, n, n)
    is updated, and is not read if beta is 0. `alpha="device"` and `beta="device"` each append a buffer of one
    element. With `conjugate`, both scalars are real, and so is C's diagonal.
    """
    operands = Operands(device, dtype, batch, order, source)
    n, k = integer("n", n), integer("k", k)
    conjugate = flag("conjugate", conjugate) and is_complex(operands.dtype)
    transposed = transposition(trans) != "N"
    if transposed and is_complex(operands.dtype) and (trans == "C") != conjugate:
        raise refuse(
            "trans", trans, f"'N' or {'C' if conjugate else 'T'!r} for complex matrices with conjugate={conjugate}"
        )
    scalars = real_of(operands.dtype) if conjugate else operands.dtype
    rows, cols = (k, n) if transposed else (n, k)
    return operands.request(
        Syrk,
        algorithm,
        capturable,
        a=operands.matrices("a", rows, cols, lda, stride_a, "read"),
        c=operands.matrices("c", n, n, ldc, stride_c, "readwrite"),
        alpha=operands.scalar("alpha", alpha, scalars),
        beta=operands.scalar("beta", beta, scalars),
        lower=flag("lower", lower),
        transposed=transposed,
        conjugate=conjugate,
    )
