"""A copy of a batch of matrices, for a front end whose library copies more slowly."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..planning.compound import Copy
from ..planning.device import Device
from .arguments import Order
from .operands import Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

COPY = Operation(
    name="copy",
    computes="A",
    sizes=("m", "n"),
    operands=lambda dtype, m, n, **_: [Operand("a", (m, n), "readwrite")],
    problem=lambda a, source: Copy(a=a, source=source),
    is_public=False,
)


@planner(COPY)
def copy(
    device: Device, dtype: DTypeLike, m: int, n: int, *, batch: int = 1, order: Order = "F",
    source: Order | None = None, algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan `a` to become `source`."""
    return COPY.request(locals())
