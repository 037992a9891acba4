"""LU factorisation, and solving with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import UnsupportedError
from ..planning.compound import UnpackLu
from ..planning.device import Device
from ..planning.problems import Getrf, Getrs
from ..planning.views import View
from ..runtime.buffers import Access
from ..runtime.dtypes import INT32, DType, real_of
from ..runtime.routines import INT_MAX
from ..verify.lu import judge_getrf, judge_getrs, sample_getrs
from ..verify.samples import sample_general
from .arguments import FLAG, TRANS, Order, Sizes, Trans
from .operands import INFO, Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def pivots(rows: int, length: int, access: Access) -> Operand:
    if rows > INT_MAX:
        raise UnsupportedError(f"the matrix has {rows} rows; int32 pivots count at most {INT_MAX}")
    return Operand("ipiv", (length,), access, INT32)


def _getrf_operands(dtype: DType, m: int, n: int, **_: Any) -> list[Operand]:
    return [Operand("a", (m, n), "readwrite"), pivots(m, min(m, n), "write"), INFO]


GETRF = Operation(
    name="getrf",
    computes="A = P L U",
    sizes=("m", "n"),
    choices={"zero_based": FLAG},
    operands=_getrf_operands,
    problem=Getrf,
    sample=sample_general,
    judge=judge_getrf,
)


@planner(GETRF)
def getrf(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    zero_based: bool = False,
    sizes: Sizes = None,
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

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return GETRF.request(locals())


def _getrs_operands(dtype: DType, n: int, nrhs: int, **_: Any) -> list[Operand]:
    return [Operand("a", (n, n), "read"), pivots(n, n, "read"), Operand("b", (n, nrhs), "readwrite")]


GETRS = Operation(
    name="getrs",
    computes="op(A) X = B",
    sizes=("n", "nrhs"),
    choices={"trans": TRANS, "zero_based": FLAG},
    operands=_getrs_operands,
    problem=Getrs,
    sample=sample_getrs,
    judge=judge_getrs,
)


@planner(GETRS)
def getrs(
    device: Device,
    dtype: DTypeLike,
    n: int,
    nrhs: int,
    *,
    trans: Trans = "N",
    zero_based: bool = False,
    sizes: Sizes = None,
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

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return GETRS.request(locals())


def _unpacking_operands(dtype: DType, m: int, n: int, swaps: str, **_: Any) -> list[Operand]:
    k = min(m, n)
    forms = {"p": [Operand("p", (m, m), "write", real_of(dtype))], "places": [Operand("places", (m,), "write", INT32)]}
    factors = Operand("lower", (m, k), "write"), Operand("upper", (k, n), "write")
    return [Operand("a", (m, n), "read"), pivots(m, k, "read"), *forms.get(swaps, []), *factors]


def _unpacking(
    a: View, ipiv: View, lower: View, upper: View, p: View | None = None, places: View | None = None
) -> UnpackLu:
    return UnpackLu(a=a, source=a, ipiv=ipiv, lower=lower, upper=upper, p=p, places=places)


UNPACK_LU = Operation(
    name="unpack_lu",
    computes="P, L, U",
    sizes=("m", "n"),
    choices={"swaps": ("p", "places", "lower")},
    operands=_unpacking_operands,
    problem=_unpacking,
    is_public=False,
)


@planner(UNPACK_LU)
def unpack_lu(
    device: Device, dtype: DTypeLike, m: int, n: int, *, swaps: str = "p", batch: int = 1, order: Order = "F",
    algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan the factors of `getrf` as matrices of their own. `swaps` names the buffer that gets the permutation."""
    return UNPACK_LU.request(locals())
