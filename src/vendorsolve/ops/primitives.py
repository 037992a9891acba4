"""Operations that only `install()` needs: two primitives of JAX, and CuPy's mark of a failure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..planning.compound import CholeskyUpdate, Permutation, Spoil
from ..planning.device import Device
from ..runtime.dtypes import INT32, NAMES, DType, complex_of, real_of
from .arguments import Order
from .lu import pivots
from .operands import Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

PERMUTATION = Operation(
    name="permutation",
    computes="the rows of A in the order of L U",
    sizes=("m", "k"),
    operands=lambda dtype, m, k, **_: [pivots(m, k, "read"), Operand("rows", (m,), "write", INT32)],
    problem=lambda ipiv, rows: Permutation(a=rows, source=rows, ipiv=ipiv),
    is_public=False,
)


@planner(PERMUTATION)
def permutation(
    device: Device, dtype: DTypeLike, m: int, k: int, *, batch: int = 1, order: Order = "F",
    algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan the permutation of m rows that k swaps make. They count from 0, and the dtype has no effect."""
    return PERMUTATION.request(locals())


CHOLESKY_UPDATE = Operation(
    name="cholesky_update",
    computes="Rᵀ R + w wᵀ, factored",
    sizes=("n",),
    dtypes={dtype: name for dtype, name in NAMES.items() if dtype.kind == "f"},
    operands=lambda dtype, n, **_: [Operand("a", (n, n), "readwrite"), Operand("w", (n,), "read")],
    problem=CholeskyUpdate,
    is_public=False,
)


@planner(CHOLESKY_UPDATE)
def cholesky_update(
    device: Device, dtype: DTypeLike, n: int, *, batch: int = 1, order: Order = "F", source: Order | None = None,
    algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan the upper factor `a` of a real matrix to become that of the matrix plus w wᵀ."""
    return CHOLESKY_UPDATE.request(locals())


def _spoilt(dtype: DType, n: int, part: str) -> Operand:
    if part == "diagonal":
        return Operand("a", (n, n), "readwrite")
    return Operand("a", (n,), "readwrite", real_of(dtype) if part == "real values" else complex_of(dtype))


SPOIL = Operation(
    name="spoil",
    computes="NaN in the values, or on the diagonal, of each matrix that has failed",
    sizes=("n",),
    choices={"part": ("real values", "complex values", "diagonal")},
    operands=lambda dtype, n, part, **_: [_spoilt(dtype, n, part), Operand("failed", (), "read", INT32)],
    problem=lambda a, failed, part: Spoil(a=(a := a.diagonal() if part == "diagonal" else a), source=a, failed=failed),
    is_public=False,
)


@planner(SPOIL)
def spoil(
    device: Device, dtype: DTypeLike, n: int, *, part: str = "diagonal", batch: int = 1, order: Order = "F",
    algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan NaN for `part` of each result whose `failed`, an earlier plan's `info`, is not 0."""
    return SPOIL.request(locals())
