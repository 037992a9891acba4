"""Checks of a planner's arguments. Each returns the value in its plain form."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ..errors import refuse
from ..planning.device import Device
from ..runtime.routines import INT_MAX

T = TypeVar("T")

Order: TypeAlias = Literal["F", "C"]
Trans: TypeAlias = Literal["N", "T", "C"]
Sizes: TypeAlias = Literal["device"] | None
Factor: TypeAlias = complex | Literal["device"]

FLAG, TRANS = (True, False), ("N", "T", "C")  # the values of such options

MAX_BYTES = 1 << 56  # more than any machine addresses, and far from overflowing a 64-bit offset


class RowMajor(NamedTuple):
    """An `order` for a front end that must keep to a framework's strides: the operands not named are column-major."""

    names: tuple[str, ...] = ()


def plain(value: Any) -> Any:
    """Python's number for NumPy's, which would compare in its own narrow type."""
    return value.item() if isinstance(value, np.generic) else value


def integer(name: str, value: Any, least: int = 0, most: int = MAX_BYTES, why: str = "") -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
        raise refuse(name, value, "an integer")
    number = int(value)
    if number < least:
        raise refuse(name, number, f"at least {least}{why}")
    if number > most:
        raise refuse(name, number, f"at most {most}{why if most < MAX_BYTES else ''}")
    return number


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
    return bool(value)


def choice(name: str, value: Any, options: Sequence[T]) -> T:
    if (value is None or isinstance(value, str) or type(plain(value)) is int) and value in options:
        return options[options.index(value)]
    raise refuse(name, value, f"one of {', '.join(map(repr, options))}")


def real(name: str, value: Any, below: float, rule: str) -> float:
    """A number from 0 up to, and not including, `below`."""
    value = plain(value)
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_real and 0 <= value < below):
        raise refuse(name, value, rule)
    return float(value)


def checked_device(value: Any) -> Device:
    if not isinstance(value, Device):
        raise refuse("device", value, "what vendorsolve.device() returns")
    return value


def algorithm_name(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise refuse("algorithm", value, "None, or a name from vendorsolve.algorithms")


def option(name: str, value: Any, values: tuple[Any, ...]) -> Any:
    return flag(name, value) if values is FLAG else choice(name, value, values)


def jacobi_limits(tol: Any, max_sweeps: Any) -> dict[str, Any]:
    is_real = isinstance(tol, numbers.Real) and not isinstance(tol, bool)
    if tol is not None and not (is_real and 0 < tol < math.inf):
        raise refuse("tol", tol, "None, or a finite number above 0")
    sweeps = None if max_sweeps is None else integer("max_sweeps", max_sweeps, 1, INT_MAX)
    return {"tol": None if tol is None else float(min(tol, 1)), "max_sweeps": sweeps}
