"""Band matrices, in LAPACK's storage, and block-tridiagonal systems."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import refuse
from ..planning.device import Device
from ..planning.structured import Btsv, Gbsv, Gbtrf, Gbtrs, Pbsv, Pbtrf, Pbtrs
from ..planning.views import View
from ..runtime.buffers import Access
from ..runtime.dtypes import INT32, DType
from ..verify import banded as verify
from .arguments import FLAG, TRANS, Order, Trans
from .operands import INFO, Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

MOST_BLOCK_ROWS = 1 << 30


def _lu_operands(n: int, kl: int, ku: int, is_read: bool = False) -> list[Operand]:
    ab = Operand("ab", (2 * kl + ku + 1, n), "read" if is_read else "readwrite")
    return [ab, Operand("ipiv", (n,), "read" if is_read else "write", INT32)]


def _half_band(n: int, kd: int, access: Access = "readwrite") -> Operand:
    return Operand("ab", (kd + 1, n), access)


def _sides(n: int, nrhs: int) -> Operand:
    return Operand("b", (n, nrhs), "readwrite")


GBTRF = Operation(
    name="gbtrf",
    computes="A = P L U, banded",
    sizes=("n", "kl", "ku"),
    operands=lambda dtype, n, kl, ku, **_: [*_lu_operands(n, kl, ku), INFO],
    problem=lambda ab, source, kl, ku, ipiv, info: Gbtrf(a=ab, source=source, kl=kl, ku=ku, ipiv=ipiv, info=info),
    is_optional=True,
    sample=verify.sample_gbtrf,
    judge=verify.judge_gbtrf,
)


@planner(GBTRF)
def gbtrf(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kl: int,
    ku: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    stride_ipiv: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan LU with partial pivoting, of a matrix with `kl` diagonals below the main one and `ku` above.

    Buffers: `ab` (batch, 2 kl + ku + 1, n) has A[i, j] at [kl + ku + i - j, j], and becomes the factors, as in LAPACK.
    Its first `kl` rows, and its corners outside the matrix, are not read. `ipiv` (batch, n), int32, gets the pivots,
    from 1. `info` (batch,), int32: 0, or i if U[i, i], from 1, is the first that is exactly zero.
    """
    return GBTRF.request(locals())


GBTRS = Operation(
    name="gbtrs",
    computes="op(A) X = B, banded",
    sizes=("n", "kl", "ku", "nrhs"),
    choices={"trans": TRANS},
    operands=lambda dtype, n, kl, ku, nrhs, **_: [*_lu_operands(n, kl, ku, is_read=True), _sides(n, nrhs)],
    problem=lambda ab, b, source, kl, ku, ipiv, trans: Gbtrs(
        a=ab, b=b, source=source, kl=kl, ku=ku, ipiv=ipiv, trans=trans
    ),
    is_optional=True,
    sample=verify.sample_gbtrs,
    judge=verify.judge_gbtrs,
)


@planner(GBTRS)
def gbtrs(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kl: int,
    ku: int,
    nrhs: int,
    *,
    trans: Trans = "N",
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    stride_ipiv: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of op(A) X = B, from `gbtrf`'s results.

    Buffers: `ab` (batch, 2 kl + ku + 1, n) and `ipiv` (batch, n) are read. `b` (batch, n, nrhs) becomes X.
    """
    return GBTRS.request(locals())


GBSV = Operation(
    name="gbsv",
    computes="A X = B, by banded LU",
    sizes=("n", "kl", "ku", "nrhs"),
    operands=lambda dtype, n, kl, ku, nrhs, **_: [*_lu_operands(n, kl, ku), _sides(n, nrhs), INFO],
    problem=lambda ab, source, b, source_b, kl, ku, ipiv, info: Gbsv(
        a=ab, source=source, b=b, source_b=source_b, kl=kl, ku=ku, ipiv=ipiv, info=info
    ),
    is_optional=True,
    sample=verify.sample_gbsv,
    judge=verify.judge_gbsv,
)


@planner(GBSV)
def gbsv(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kl: int,
    ku: int,
    nrhs: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    source_b: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    stride_ipiv: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan `gbtrf` and then `gbtrs`, with their buffers. Where `info` is not 0, X means nothing."""
    return GBSV.request(locals())


PBTRF = Operation(
    name="pbtrf",
    computes="A = L Lᴴ, banded",
    sizes=("n", "kd"),
    choices={"lower": FLAG},
    operands=lambda dtype, n, kd, **_: [_half_band(n, kd), INFO],
    problem=lambda ab, source, info, lower: Pbtrf(a=ab, source=source, info=info, lower=lower),
    is_optional=True,
    sample=verify.sample_pbtrf,
    judge=verify.judge_pbtrf,
)


@planner(PBTRF)
def pbtrf(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kd: int,
    *,
    lower: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the Cholesky factorisation of a Hermitian positive definite matrix with `kd` diagonals on either side.

    Buffers: `ab` (batch, kd + 1, n) has A[i, j] at [i - j, j] if `lower`, and else at [kd + i - j, j]. It becomes L, or
    U with A = Uᴴ U. Its corner outside the matrix is not read. `info` (batch,), int32: 0, or i if the leading minor of
    order i is not positive definite.
    """
    return PBTRF.request(locals())


PBTRS = Operation(
    name="pbtrs",
    computes="A X = B, banded",
    sizes=("n", "kd", "nrhs"),
    choices={"lower": FLAG},
    operands=lambda dtype, n, kd, nrhs, **_: [_half_band(n, kd, "read"), _sides(n, nrhs)],
    problem=lambda ab, b, source, lower: Pbtrs(a=ab, b=b, source=source, lower=lower),
    is_optional=True,
    sample=verify.sample_pbsv,
    judge=verify.judge_pbtrs,
)


@planner(PBTRS)
def pbtrs(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kd: int,
    nrhs: int,
    *,
    lower: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A X = B, from `pbtrf`'s factor.

    Buffers: `ab` (batch, kd + 1, n) is read. `b` (batch, n, nrhs) becomes X.
    """
    return PBTRS.request(locals())


PBSV = Operation(
    name="pbsv",
    computes="A X = B, by banded Cholesky",
    sizes=("n", "kd", "nrhs"),
    choices={"lower": FLAG},
    operands=lambda dtype, n, kd, nrhs, **_: [_half_band(n, kd), _sides(n, nrhs), INFO],
    problem=lambda ab, source, b, source_b, info, lower: Pbsv(
        a=ab, source=source, b=b, source_b=source_b, info=info, lower=lower
    ),
    is_optional=True,
    sample=verify.sample_pbsv,
    judge=verify.judge_pbsv,
)


@planner(PBSV)
def pbsv(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kd: int,
    nrhs: int,
    *,
    lower: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    source_b: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan `pbtrf` and then `pbtrs`, with their buffers. Where `info` is not 0, X means nothing."""
    return PBSV.request(locals())


SOLVE_BANDED = Operation(
    name="solve_banded",
    computes="A X = B, by banded LU",
    sizes=("n", "kl", "ku", "nrhs"),
    operands=lambda dtype, n, kl, ku, nrhs, **_: [Operand("ab", (kl + ku + 1, n), "read"), _sides(n, nrhs), INFO],
    problem=lambda ab, b, source, kl, ku, info: Gbsv(
        a=ab, source=ab, b=b, source_b=source, kl=kl, ku=ku, info=info, keeps_factors=False
    ),
    is_public=False,
)


@planner(SOLVE_BANDED)
def solve_banded(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kl: int,
    ku: int,
    nrhs: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan `gbsv` for SciPy's storage, which has no rows for the fill, and is only read."""
    return SOLVE_BANDED.request(locals())


SOLVEH_BANDED = Operation(
    name="solveh_banded",
    computes="A X = B, by banded Cholesky",
    sizes=("n", "kd", "nrhs"),
    choices={"lower": FLAG},
    operands=lambda dtype, n, kd, nrhs, **_: [_half_band(n, kd, "read"), _sides(n, nrhs), INFO],
    problem=lambda ab, b, source, info, lower: Pbsv(
        a=ab, source=ab, b=b, source_b=source, info=info, lower=lower, keeps_factors=False
    ),
    is_public=False,
)


@planner(SOLVEH_BANDED)
def solveh_banded(
    device: Device,
    dtype: DTypeLike,
    n: int,
    kd: int,
    nrhs: int,
    *,
    lower: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    ldab: int | None = None,
    stride_ab: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan `pbsv` for an `ab` that is only read."""
    return SOLVEH_BANDED.request(locals())


def _btsv_operands(dtype: DType, blocks: int, size: int, nrhs: int, **_: Any) -> list[Operand]:
    counts = {"lower": max(blocks - 1, 0), "diagonal": blocks, "upper": max(blocks - 1, 0)}
    return [
        *(Operand(name, (count * size, size), "read") for name, count in counts.items()),
        _sides(blocks * size, nrhs),
        INFO,
    ]


def _btsv_problem(
    lower: View, diagonal: View, upper: View, b: View, source: View, info: View, positive_definite: bool
) -> Btsv:
    if diagonal.rows > MOST_BLOCK_ROWS:
        raise refuse("blocks * size", diagonal.rows, f"at most {MOST_BLOCK_ROWS}")
    return Btsv(a=diagonal, lower=lower, upper=None if positive_definite else upper, b=b, source=source, info=info)


BTSV = Operation(
    name="btsv",
    computes="A X = B, block tridiagonal",
    sizes=("blocks", "size", "nrhs"),
    choices={"positive_definite": FLAG},
    operands=_btsv_operands,
    problem=_btsv_problem,
    is_optional=True,
    sample=verify.sample_btsv,
    judge=verify.judge_btsv,
)


@planner(BTSV)
def btsv(
    device: Device,
    dtype: DTypeLike,
    blocks: int,
    size: int,
    nrhs: int,
    *,
    positive_definite: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    ldlower: int | None = None,
    stride_lower: int | None = None,
    lddiagonal: int | None = None,
    stride_diagonal: int | None = None,
    ldupper: int | None = None,
    stride_upper: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A X = B, where A has `blocks` square blocks of `size` on its diagonal, and one beside each.

    Buffers: `lower`, `diagonal` and `upper` are read. Each has its blocks one below the other: `diagonal` is (batch,
    blocks · size, size), and the others have one block fewer. So with `order="C"` they are arrays of row-major blocks.
    `b` (batch, blocks · size, nrhs) becomes X. Diagonal blocks may be singular. `info` (batch,), int32, is 0, or
    positive if A is found to be singular.

    With `positive_definite`, which is quicker, only `lower` and the lower triangles of `diagonal` are read. `info` is
    then positive if A is found not to be so.
    """
    return BTSV.request(locals())
