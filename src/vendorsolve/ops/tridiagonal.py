"""Tridiagonal systems."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..planning.device import Device
from ..planning.problems import Gtsv, Solve
from ..planning.structured import PeriodicGtsv
from ..planning.views import View
from ..runtime.dtypes import DType
from ..verify.tridiagonal import judge_gtsv, sample_gtsv
from .arguments import FLAG, Order
from .operands import Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _gtsv_problem(dl: View, d: View, du: View, b: View, source: View, pivot: bool, periodic: bool) -> Solve:
    if periodic:
        return PeriodicGtsv(dl=dl, a=d, du=du, b=b, source=source)
    return Gtsv(dl=dl, a=d, du=du, b=b, source=source, pivot=pivot)


def _gtsv_operands(dtype: DType, m: int, nrhs: int, **_: Any) -> list[Operand]:
    return [*(Operand(name, (m,), "read") for name in ("dl", "d", "du")), Operand("b", (m, nrhs), "readwrite")]


GTSV = Operation(
    name="gtsv",
    computes="A X = B, A tridiagonal",
    sizes=("m", "nrhs"),
    choices={"pivot": FLAG, "periodic": FLAG},
    operands=_gtsv_operands,
    problem=_gtsv_problem,
    sample=sample_gtsv,
    judge=judge_gtsv,
)


@planner(GTSV)
def gtsv(
    device: Device,
    dtype: DTypeLike,
    m: int,
    nrhs: int,
    *,
    pivot: bool = True,
    periodic: bool = False,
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
    which is not finite if elimination meets a pivot of exactly zero. If every row of A sums to exactly zero, X is the
    solution that ends in 0, or is not finite if there is none. Other singular matrices give a huge X. `pivot=False`
    also admits algorithms that suit only matrices which need no pivoting, such as diagonally dominant ones.

    With `periodic`, dl[0] and du[m - 1] are the corners A[0, m - 1] and A[m - 1, 0]. Such a solve always pivots.
    """
    return GTSV.request(locals())
