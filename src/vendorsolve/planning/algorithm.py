"""An algorithm: one way to solve a problem."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import UnsupportedError


class Algorithm(NamedTuple):
    name: str
    record: Callable[[Any, Any], None]  # (problem, recorder); raises `UnsupportedError` where it does not apply
    is_jacobi: bool = False  # it heeds `tol` and `max_sweeps`
    is_own_kernel: bool = False
    takes_varying_sizes: bool = False  # whether it can be a step of a loop over panels
    takes_any_batch: bool = False  # whether its batch count may be `Varying`
    takes_orders: bool = False  # whether each matrix may have its own order


def require(condition: object, reason: str) -> None:
    """States when an algorithm applies."""
    if not condition:
        raise UnsupportedError(reason)
