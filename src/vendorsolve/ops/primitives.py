"""Operations that only stand in for primitives of JAX."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..planning.compound import CholeskyUpdate, Permutation
from ..planning.device import Device
from ..runtime.dtypes import INT32, NAMES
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
