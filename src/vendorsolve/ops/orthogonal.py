"""QR factorisation by Householder reflectors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ..planning.device import Device
from ..planning.problems import Geqrf, Orgqr, Ormqr, Qr
from ..runtime.dtypes import DType
from ..verify.orthogonal import judge_geqrf, judge_orgqr, judge_ormqr, judge_qr, sample_orgqr, sample_ormqr
from ..verify.samples import sample_general
from .arguments import FLAG, TRANS, Order, Trans, integer
from .operands import Operand, output
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _geqrf_operands(dtype: DType, m: int, n: int, **_: Any) -> list[Operand]:
    return [Operand("a", (m, n), "readwrite"), Operand("tau", (min(m, n),), "write")]


GEQRF = Operation(
    name="geqrf",
    computes="A = Q R, packed",
    sizes=("m", "n"),
    operands=_geqrf_operands,
    problem=Geqrf,
    sample=sample_general,
    judge=judge_geqrf,
)


@planner(GEQRF)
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
    return GEQRF.request(locals())


def _orgqr_operands(dtype: DType, m: int, n: int, k: int, **_: Any) -> list[Operand]:
    integer("n", n, most=m, why=", which is m")
    integer("k", k, most=n, why=", which is n")
    return [Operand("a", (m, n), "readwrite"), Operand("tau", (k,), "read")]


ORGQR = Operation(
    name="orgqr",
    computes="Q",
    sizes=("m", "n", "k"),
    operands=_orgqr_operands,
    problem=Orgqr,
    when_empty=lambda p, steps: steps.fill(p.a, 1),
    sample=sample_orgqr,
    judge=judge_orgqr,
)


@planner(ORGQR)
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
    return ORGQR.request(locals())


def _ormqr_operands(dtype: DType, m: int, n: int, k: int, left: bool, **_: Any) -> list[Operand]:
    side = m if left else n
    integer("k", k, most=side, why=", the order of Q")
    return [Operand("a", (side, k), "read"), Operand("tau", (k,), "read"), Operand("c", (m, n), "readwrite")]


ORMQR = Operation(
    name="ormqr",
    computes="op(Q) C",
    sizes=("m", "n", "k"),
    choices={"left": FLAG, "trans": TRANS},
    operands=_ormqr_operands,
    problem=Ormqr,
    when_empty=lambda p, steps: steps.copy(p.c, p.source),
    sample=sample_ormqr,
    judge=judge_ormqr,
)


@planner(ORMQR)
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
    return ORMQR.request(locals())


def _qr_operands(dtype: DType, m: int, n: int, mode: str, **_: Any) -> list[Operand]:
    a, k = Operand("a", (m, n), "readwrite", is_destroyed=True), m if mode == "full" else min(m, n)
    return [a, output("q", (m, k), mode != "r"), Operand("r", (k, n), "write")]


QR = Operation(
    name="qr",
    computes="Q and R",
    sizes=("m", "n"),
    choices={"mode": ("thin", "full", "r")},
    operands=_qr_operands,
    problem=Qr,
    when_empty=lambda p, steps: steps.identities(p.q),
    sample=sample_general,
    judge=judge_qr,
)


@planner(QR)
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
    return QR.request(locals())
