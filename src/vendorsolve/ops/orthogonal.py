"""QR factorisation by Householder reflectors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ..backends.device import Device
from ..backends.problems import Geqrf, Orgqr, Ormqr, Qr
from .arguments import Order, Trans, choice, flag, integer, transposition
from .operands import Operands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@planner
def geqrf(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_tau: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = Q R, with Q = H(1) ... H(k) and H(i) = I - tau[i] v(i) v(i)ᴴ, for k = min(m, n).

    Buffers: `a` (batch, m, n) becomes R, with each v(i) below the diagonal; its leading 1 is not stored.
    `tau` (batch, k) is written.
    """
    operands = Operands(device, dtype, batch, order, source)
    m, n = integer("m", m), integer("n", n)
    a = operands.matrices("a", m, n, lda, stride_a, "readwrite")
    tau = operands.vectors("tau", min(m, n), stride_tau, "write")
    return operands.request(Geqrf, algorithm, capturable, a=a, tau=tau)


@planner
def orgqr(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    k: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_tau: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan forming the first n columns of Q from k reflectors of `geqrf`, with m >= n >= k.

    Buffers: `a` (batch, m, n) holds the reflectors in its first k columns, and becomes Q. `tau` (batch, k) is read.
    """
    operands = Operands(device, dtype, batch, order, source)
    m, n, k = integer("m", m), integer("n", n), integer("k", k)
    integer("n", n, most=m, why=", which is m")
    integer("k", k, most=n, why=", which is n")
    a = operands.matrices("a", m, n, lda, stride_a, "readwrite")
    tau = operands.vectors("tau", k, stride_tau, "read")
    return operands.request(Orgqr, algorithm, capturable, a=a, tau=tau)


@planner
def ormqr(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    k: int,
    *,
    left: bool = True,
    trans: Trans = "N",
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_tau: int | None = None,
    ldc: int | None = None,
    stride_c: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan C = op(Q) C, or C op(Q) if not `left`, with Q the product of k reflectors of `geqrf`.

    Buffers: `a`, (batch, m, k) if `left` and else (batch, n, k), and `tau` (batch, k) are read.
    `c` (batch, m, n) becomes the product.
    """
    operands = Operands(device, dtype, batch, order, source)
    m, n, k = integer("m", m), integer("n", n), integer("k", k)
    left = flag("left", left)
    side = m if left else n
    integer("k", k, most=side, why=", the order of Q")
    a = operands.matrices("a", side, k, lda, stride_a, "read")
    tau = operands.vectors("tau", k, stride_tau, "read")
    c = operands.matrices("c", m, n, ldc, stride_c, "readwrite")
    return operands.request(Ormqr, algorithm, capturable, a=a, tau=tau, c=c, left=left, trans=transposition(trans))


@planner
def qr(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    mode: Literal["thin", "full", "r"] = "thin",
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldq: int | None = None,
    stride_q: int | None = None,
    ldr: int | None = None,
    stride_r: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = Q R, with orthonormal columns in Q, and R upper triangular.

    Buffers: `a` (batch, m, n) is destroyed. `q` (batch, m, k) and `r` (batch, k, n) are written, with k = m if
    `mode` is "full" and else min(m, n). With mode "r", `q` is None.
    """
    operands = Operands(device, dtype, batch, order, source)
    m, n = integer("m", m), integer("n", n)
    k = m if choice("mode", mode, ("thin", "full", "r")) == "full" else min(m, n)
    a = operands.matrices("a", m, n, lda, stride_a, "readwrite")
    q = operands.output(mode != "r", "q", m, k, ldq, stride_q)
    r = operands.matrices("r", k, n, ldr, stride_r, "write")
    return operands.request(Qr, algorithm, capturable, a=a, q=q, r=r)
