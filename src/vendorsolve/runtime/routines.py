"""What the generated `vendorsolve.raw` modules are made of: descriptions of routines, and the direct call."""

import ctypes
import numbers
import operator
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._ffi import ffi, lib
from ..errors import ArgumentError, UnsupportedError, VendorError, shown
from . import arrays, libraries, pointers
from .dtypes import NAMES, DType, checked_dtype

F = TypeVar("F", bound=Callable[..., Any])
Dispatcher = Callable[..., Any]

INTEGER_RANGES = {
    f"{sign}int{bits}": (0, 2**bits - 1) if sign else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
INT_MAX = INTEGER_RANGES["int32"][1]
FLOAT_KINDS = ("float32", "float64")
_WORDS, _WORD_MASK = ffi.typeof("vs_word[]"), 2**64 - 1
_ADDRESS_RANGE = INTEGER_RANGES["uint64"]
_HOST_POINTERS = type(ctypes.byref(ctypes.c_int())), ctypes.Array, ctypes._Pointer


class Routine(NamedTuple):
    symbol: str
    thunk: int
    failure: str  # "status": unless the result is 0; "info": if it is negative; "never"
    result: str
    parameters: tuple[tuple[str, str, bool], ...]  # name, kind, whether it must point to the device


class Family:
    """A routine in each of its precisions."""

    def __init__(
        self, library: str, name: str, statuses: type[IntEnum] | None, blocks_host: bool, routines: dict[str, Routine]
    ) -> None:
        self.library = library
        self.name = name
        self.statuses = statuses
        self.blocks_host = blocks_host
        self.routines = routines

    def dispatcher(self, function: F) -> F:
        """Ties the generated function to this description, so that a plan's step can name the function."""
        _FAMILIES[function] = self
        return function

    def routine(self, dtype: Any) -> Routine:
        if "" in self.routines:
            return self.routines[""]
        name = NAMES[checked_dtype(dtype)]
        if name not in self.routines:
            raise ArgumentError(f"dtype is {name}; {self.library}.{self.name} takes {' or '.join(self.routines)}")
        return self.routines[name]

    def address(self, routine: Routine, library: libraries.Library) -> int:
        address = library.find(routine.symbol)
        if address is None:
            raise UnsupportedError(f"{library.path} has no {routine.symbol}; a newer {self.library} does")
        return address

    def error(self, routine: Routine, status: int) -> VendorError:
        if routine.failure == "info":
            return VendorError(routine.symbol, f"info {status}", f"its argument {-status} is illegal")
        names = {member.value: member.name for member in self.statuses or ()}
        return VendorError(routine.symbol, names.get(status, f"status {status}"))

    def call(self, dtype: Any, arguments: Mapping[str, Any], library: libraries.Library | None = None) -> Any:
        routine = self.routine(dtype)
        words = []
        for name, kind, on_device in routine.parameters:
            value = arguments[name]
            low, high = INTEGER_RANGES.get(kind, _ADDRESS_RANGE)
            if kind in FLOAT_KINDS:
                words.append(float_bits(as_real(routine, name, value), kind))
            elif type(value) is int and low <= value <= high:
                words.append(value & _WORD_MASK)
            elif kind in INTEGER_RANGES:
                words.append(as_integer(routine, name, kind, value) & _WORD_MASK)
            else:
                words.append(0 if value is None else as_pointer(name, kind, on_device, value))
        if len(arguments) > len(routine.parameters):
            _refuse_extras(routine, arguments)

        function = self.address(routine, library or libraries.load(self.library))
        word = lib.vs_call(routine.thunk, function, ffi.from_buffer(_WORDS, struct.pack(f"{len(words)}Q", *words)))
        if (routine.failure == "status" and word.integer) or (routine.failure == "info" and word.integer < 0):
            raise self.error(routine, word.integer)
        if routine.failure == "status" or routine.result == "void":
            return None
        return getattr(word, routine.result if routine.result in FLOAT_KINDS else "integer")


_FAMILIES: dict[Dispatcher, Family] = {}


def family_of(dispatcher: Dispatcher) -> Family:
    return _FAMILIES[dispatcher]


@cache
def parameter_names(dispatcher: Dispatcher, dtype: DType | None = None) -> list[str]:
    return [name for name, _, _ in family_of(dispatcher).routine(dtype).parameters]


def in_order(dispatcher: Dispatcher, *arguments: Any, dtype: DType | None = None) -> dict[str, Any]:
    """Arguments by name, for routines whose vendors agree on all but the parameters' names."""
    return dict(zip(parameter_names(dispatcher, dtype), arguments, strict=True))


def to_signed(value: int) -> int:
    return value - (1 << 64) if value >> 63 > 0 else value


def float_bits(value: float, kind: str) -> int:
    """The `vs_word` that holds a float for a parameter of that kind."""
    word = ffi.new("vs_word *")
    setattr(word, "float32" if kind == "float32" else "float64", value)
    return int(word.integer) & _WORD_MASK


def as_integer(routine: Routine, name: str, kind: str, value: Any) -> int:
    if kind == "int8" and isinstance(value, str | bytes) and len(value) == 1:
        value = ord(value)
    if not isinstance(value, int) and not isinstance(value, numbers.Integral):  # the second test is slow
        raise ArgumentError(f"{name} is {shown(value)}; {routine.symbol} takes an integer")
    low, high = INTEGER_RANGES[kind]
    if not low <= (number := operator.index(value)) <= high:
        raise ArgumentError(f"{name} is {shown(number)}; {routine.symbol} takes an {kind}, from {low} to {high}")
    return number


def as_real(routine: Routine, name: str, value: Any) -> float:
    if isinstance(value, numbers.Real):
        with suppress(OverflowError):
            return float(value)
    raise ArgumentError(f"{name} is {shown(value)}; {routine.symbol} takes a real number that a float64 holds")


def as_pointer(name: str, kind: str, on_device: bool, value: Any) -> int:
    if isinstance(value, _HOST_POINTERS):
        address, place = ctypes.cast(value, ctypes.c_void_p).value or 0, "cpu"
    elif (plain := pointers.as_address(name, value)) is not None:
        return plain
    elif array := arrays.describe(name, value):
        if kind.endswith("*") and array.dtype != np.dtype(kind[:-1]):
            raise ArgumentError(f"{name} has dtype {array.dtype}; the routine takes {kind[:-1]}")
        address, place = array.address, array.device_kind
    else:
        try:
            return pointers.stream_address(value, name)
        except ArgumentError:
            raise ArgumentError(f"{name} is a {type(value).__name__}; it must be an address or an array") from None
    if on_device and place == "cpu":
        raise ArgumentError(f"{name} is in host memory; the routine takes device memory")
    return address


def _refuse_extras(routine: Routine, arguments: Mapping[str, Any]) -> None:
    for name in arguments.keys() - {parameter[0] for parameter in routine.parameters}:
        if arguments[name] is not None:
            raise ArgumentError(f"{name} is {shown(arguments[name])}; {routine.symbol} has no such parameter")
