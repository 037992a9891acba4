"""The indefinite and the rank-revealing factorisations."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal

from ..algorithms.structured.inertia import clear_counts
from ..algorithms.structured.unpacked import list_in_order
from ..planning.device import Device
from ..planning.recorder import Recorder
from ..planning.structured import Geqp3, Inertia, Ldl, PivotedQr, Pstrf, Sytrf, Sytrs
from ..planning.views import View
from ..runtime.dtypes import INT32, DType
from ..verify import pivoted as verify
from ..verify.samples import sample_general
from .arguments import FLAG, Order, integer, real
from .operands import INFO, Operand
from .operation import Operation, Request
from .orthogonal import QR
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


SYTRF = Operation(
    name="sytrf",
    computes="A = L D Lᴴ, indefinite",
    sizes=("n",),
    choices={"lower": FLAG, "hermitian": FLAG},
    operands=lambda dtype, n, **_: [Operand("a", (n, n), "readwrite"), Operand("ipiv", (n,), "write", INT32), INFO],
    problem=Sytrf,
    is_optional=True,
    sample=verify.sample_sytrf,
    judge=verify.judge_sytrf,
)


@planner(SYTRF)
def sytrf(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    hermitian: bool = True,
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
    """Plan A = L D Lᴴ, or U D Uᴴ, with Bunch and Kaufman's pivots. Without `hermitian`, A is symmetric: L D Lᵀ.

    Buffers: one triangle of `a` (batch, n, n) is read, and becomes the factors, as in LAPACK. D has blocks of order 1
    and 2. `ipiv` (batch, n), int32, gets the swaps, from 1; both rows of a block of order 2 have a negative one. `info`
    (batch,), int32: 0, or i if D[i, i], from 1, is the first pivot that is exactly zero or NaN.
    """
    return SYTRF.request(locals())


SYTRS = Operation(
    name="sytrs",
    computes="A X = B, indefinite",
    sizes=("n", "nrhs"),
    choices={"lower": FLAG, "hermitian": FLAG},
    operands=lambda dtype, n, nrhs, **_: [
        Operand("a", (n, n), "read"),
        Operand("ipiv", (n,), "read", INT32),
        Operand("b", (n, nrhs), "readwrite"),
    ],
    problem=Sytrs,
    is_optional=True,
    sample=verify.sample_sytrs,
    judge=verify.judge_sytrs,
)


@planner(SYTRS)
def sytrs(
    device: Device,
    dtype: DTypeLike,
    n: int,
    nrhs: int,
    *,
    lower: bool = True,
    hermitian: bool = True,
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
    """Plan the solution of A X = B, from `sytrf`'s results.

    Buffers: one triangle of `a` (batch, n, n), and `ipiv` (batch, n), are read. `b` (batch, n, nrhs) becomes X.
    """
    return SYTRS.request(locals())


LDL = Operation(
    name="ldl",
    computes="A = L D Lᴴ",
    sizes=("n",),
    choices={"lower": FLAG, "hermitian": FLAG},
    operands=lambda dtype, n, **_: [
        Operand("a", (n, n), "readwrite"),
        Operand("d", (n, n), "write"),
        Operand("perm", (n,), "write", INT32),
    ],
    problem=Ldl,
    is_public=False,
)


@planner(LDL)
def ldl(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    hermitian: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan `sytrf`, with SciPy's results."""
    return LDL.request(locals())


def _inertia_operands(dtype: DType, n: int, **_: Any) -> list[Operand]:
    return [
        Operand("a", (n, n), "read"),
        *(INFO._replace(name=name) for name in ("positive", "negative", "zero")),
        INFO,
    ]


INERTIA = Operation(
    name="inertia",
    computes="the counts of positive, negative and zero eigenvalues",
    sizes=("n",),
    operands=_inertia_operands,
    problem=lambda a, positive, negative, zero, info: Inertia(
        a=a, source=a, positive=positive, negative=negative, zero=zero, info=info
    ),
    when_empty=clear_counts,
    spares_input=True,
    is_public=False,
)


@planner(INERTIA)
def inertia(
    device: Device, dtype: DTypeLike, n: int, *, batch: int = 1, order: Order = "F", algorithm: str | None = None,
    capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan the counts, from a lower triangle. `info` is `syevd`'s."""
    return INERTIA.request(locals())


def _geqp3_operands(dtype: DType, m: int, n: int, **_: Any) -> list[Operand]:
    return [
        Operand("a", (m, n), "readwrite"),
        Operand("jpvt", (n,), "write", INT32),
        Operand("tau", (min(m, n),), "write"),
    ]


GEQP3 = Operation(
    name="geqp3",
    computes="A P = Q R, packed",
    sizes=("m", "n"),
    operands=_geqp3_operands,
    problem=Geqp3,
    when_empty=lambda p, steps: list_in_order(steps, p.jpvt, 1),
    is_optional=True,
    sample=sample_general,
    judge=verify.judge_geqp3,
)


@planner(GEQP3)
def geqp3(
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
    stride_jpvt: int | None = None,
    stride_tau: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A P = Q R, where each step takes the longest column that is left, so that R's diagonal falls in size.

    Buffers: `a` (batch, m, n) and `tau` (batch, min(m, n)) become R and Q's reflectors, as from `geqrf`. `jpvt`
    (batch, n), int32, gets the columns of A in their new order, from 1. Unlike LAPACK's, it is not read.
    """
    return GEQP3.request(locals())


def _when_qr_is_empty(p: PivotedQr, steps: Recorder) -> None:
    steps.identities(p.q)
    list_in_order(steps, p.perm, 0)


PIVOTED_QR = Operation(
    name="pivoted_qr",
    computes="A P = Q R",
    sizes=("m", "n"),
    choices=QR.choices,
    operands=lambda dtype, m, n, mode, **_: [
        *QR.operands(dtype, m=m, n=n, mode=mode),
        Operand("perm", (n,), "write", INT32),
    ],
    problem=PivotedQr,
    when_empty=_when_qr_is_empty,
    is_public=False,
)


@planner(PIVOTED_QR)
def pivoted_qr(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    mode: Literal["thin", "full", "r"] = "thin",
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan `geqp3`, with the results of `qr`, and then the columns' order, from 0."""
    return PIVOTED_QR.request(locals())


def _pstrf_operands(dtype: DType, n: int, rank: int | None, **_: Any) -> list[Operand]:
    factor = Operand("l", (n, n if rank is None else rank), "write")
    return [
        Operand("a", (n, n), "readwrite", is_spared=True),
        factor,
        Operand("piv", (n,), "write", INT32),
        Operand("rank", (), "write", INT32),
    ]


def _pstrf_problem(source: View, l: View, piv: View, rank: View, tol: float | None, zero_based: bool) -> Pstrf:  # noqa: E741
    return Pstrf(a=source, source=source, factor=l, piv=piv, rank=rank, tol=tol, zero_based=zero_based)


PSTRF = Operation(
    name="pstrf",
    computes="A ≈ L Lᴴ, pivoted",
    sizes=("n",),
    choices={"zero_based": FLAG},
    operands=_pstrf_operands,
    problem=_pstrf_problem,
    when_empty=lambda p, steps: steps.fill(p.rank),
    spares_input=True,
    is_optional=True,
    sample=verify.sample_pstrf,
    judge=verify.judge_pstrf,
)


@planner(PSTRF)
def pstrf(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    rank: int | None = None,
    tol: float | None = None,
    zero_based: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldl: int | None = None,
    stride_l: int | None = None,
    stride_piv: int | None = None,
    stride_rank: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan Cholesky with the largest diagonal element for each pivot, of a Hermitian positive semidefinite matrix.

    Each matrix stops by itself: after `rank` columns, or when no pivot is above `tol`. By default those are n, and as
    in LAPACK n · eps / 2 times the first pivot.

    Buffers: the lower triangle of `a` (batch, n, n) is read. `l` (batch, n, rank) gets L, in A's own row order, with
    zeros past the matrix's rank. `piv` (batch, n), int32, gets the rows in the order that makes L triangular, from 1.
    `rank` (batch,), int32, gets the number of columns found; or -1, with NaN in `l`, if they would not be finite.
    """
    arguments = dict(locals())
    most = None if rank is None else integer("rank", rank, 0, integer("n", n), why=", which is n")
    least = None if tol is None else real("tol", tol, sys.float_info.max, "None, or a finite number of at least 0")
    return PSTRF.request(arguments, rank=most, tol=least)
