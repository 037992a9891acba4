"""An algorithm: one way to solve a problem, with what a ranking needs to know of it."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from ..errors import UnsupportedError


class Standing(IntEnum):
    """An algorithm's place on a shape, such as a tall one, where its times on square matrices mislead.

    A tuned table has times for such shapes, which overturn all of these but the last.
    """

    SUITED = 0
    USUAL = 1
    UNSUITED = 2
    LAST_RESORT = 3  # however quick: it is less accurate, makes the host wait, or cannot gain on this shape


def usual(problem: object, limits: object) -> Standing:
    return Standing.USUAL


def last_resort(problem: object, limits: object) -> Standing:
    return Standing.LAST_RESORT


class Algorithm(NamedTuple):
    name: str
    record: Callable[[Any, Any], None]  # (problem, recorder); raises `UnsupportedError` where it does not apply
    is_jacobi: bool = False  # it heeds `tol` and `max_sweeps`
    is_own_kernel: bool = False
    takes_varying_sizes: bool = False  # whether it can be a step of a loop over panels
    takes_any_batch: bool = False  # whether its batch count may be `Varying`
    takes_orders: bool = False  # whether each matrix may have its own order
    standing: Callable[[Any, Any], Standing] = usual  # (problem, limits)
    cost: Callable[[Any, Any], float] | None = None  # (problem, card) to microseconds; None for a blocked algorithm's


def require(condition: object, reason: str) -> None:
    """States when an algorithm applies."""
    if not condition:
        raise UnsupportedError(reason)
