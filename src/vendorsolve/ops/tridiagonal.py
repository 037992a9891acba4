"""Tridiagonal systems."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..backends.device import Device
from ..backends.problems import Gtsv
from .arguments import Order, flag, integer
from .operands import Operands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@planner
def gtsv(
    device: Device,
    dtype: DTypeLike,
    m: int,
    nrhs: int,
    *,
    pivot: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    stride_dl: int | None = None,
    stride_d: int | None = None,
    stride_du: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A X = B, where row i of A is dl[i], d[i], du[i], around the diagonal.

    Buffers: `dl`, `d` and `du` (batch, m) are read; dl[0] and du[m - 1] are ignored. `b` (batch, m, nrhs) becomes X,
    which is not finite if A is singular. `pivot=False` also admits algorithms that suit only matrices which need
    no pivoting, such as diagonally dominant ones.
    """
    operands = Operands(device, dtype, batch, order, source)
    m, nrhs = integer("m", m), integer("nrhs", nrhs)
    return operands.request(
        Gtsv,
        algorithm,
        capturable,
        dl=operands.vectors("dl", m, stride_dl, "read"),
        a=operands.vectors("d", m, stride_d, "read"),
        du=operands.vectors("du", m, stride_du, "read"),
        b=operands.matrices("b", m, nrhs, ldb, stride_b, "readwrite"),
        pivot=flag("pivot", pivot),
    )
