"""The routines of a vendor's headers that no plan uses. They are bound one at a time, from a table made at the build.

They are called through ctypes, which can pass structures and complex numbers by value, and needs no code compiled.
"""

import ctypes
import inspect
import json
import numbers
import threading
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import ArgumentError, shown
from . import libraries
from .routines import FLOAT_KINDS, INTEGER_RANGES, Family, Routine, as_integer, as_pointer, as_real


class Complex64(ctypes.Structure):
    _fields_ = ("real", ctypes.c_float), ("imag", ctypes.c_float)


class Complex128(ctypes.Structure):
    _fields_ = ("real", ctypes.c_double), ("imag", ctypes.c_double)


COMPLEX: dict[str, Any] = {"complex64": Complex64, "complex128": Complex128}
PLAIN: dict[str, Any] = {kind: getattr(ctypes, f"c_{kind}") for kind in INTEGER_RANGES}
PLAIN |= {"float32": ctypes.c_float, "float64": ctypes.c_double, "void": None, **COMPLEX}
TEXT = "int8*"


class Catalogue:
    def __init__(self, library: str, statuses: type[IntEnum], module: dict[str, Any]) -> None:
        """`module` is the namespace of the library's module, which keeps what has been bound."""
        self._library, self._statuses, self._module = library, statuses, module
        self._binding = threading.RLock()  # or two threads could each make their own class for a structure

    @cached_property
    def _table(self) -> dict[str, Any]:
        table: dict[str, Any] = json.loads(Path(self._module["__file__"]).with_suffix(".json").read_bytes())
        table["members"] = {member: enum for enum, members in table["enums"].items() for member in members}
        return table

    def names(self) -> list[str]:
        parts = "routines", "families", "enums", "members", "structs"
        return sorted({*self._module, *(name for part in parts for name in self._table[part])})

    def bind(self, name: str) -> Any:
        with self._binding:
            if name not in self._module:
                self._module[name] = self._made(name)
            return self._module[name]

    def _made(self, name: str) -> Any:
        missing = f"module {self._module['__name__']!r} has no attribute {name!r}"
        if name.startswith("_"):  # importing asks for some, which should not cost reading the table
            raise AttributeError(missing)
        table = self._table
        symbol = next((each for each in (name, f"{name}_v2") if each in table["routines"]), None)
        if symbols := {"": symbol} if symbol else table["families"].get(name):
            return self._function(name, symbols)
        if name in table["enums"]:
            return IntEnum(name, table["enums"][name], module=self._module["__name__"])
        if name in table["members"]:
            return self.bind(table["members"][name])[name]
        if name in table["structs"]:
            fields = [(member, self._ctype(kind)) for member, kind in table["structs"][name]]
            return type(name, (ctypes.Structure,), {"_fields_": fields})
        raise AttributeError(f"{missing}: {table['unbound'][name]}" if name in table["unbound"] else missing)

    def _ctype(self, kind: str) -> Any:
        return (
            self.bind(kind.removeprefix("struct ")) if kind.startswith("struct ") else PLAIN.get(kind, ctypes.c_void_p)
        )

    def _routine(self, symbol: str) -> Routine:
        failure, result, parameters = self._table["routines"][symbol]
        return Routine(symbol, -1, failure, result, tuple((name, kind, False) for name, kind in parameters))

    def _function(self, name: str, symbols: Mapping[str, str]) -> Callable[..., Any]:
        routines = {dtype: self._routine(symbol) for dtype, symbol in symbols.items()}
        family, first = Family(self._library, name, self._statuses, False, routines), ["dtype"] * ("" not in symbols)
        model = routines.get("float64") or next(iter(routines.values()))

        def signature_of(routine: Routine) -> inspect.Signature:
            """Headers name one parameter differently by precision, and float64's name stands."""
            named = model if len(routine.parameters) == len(model.parameters) else routine
            names = *first, *(parameter[0] for parameter in named.parameters)
            return inspect.Signature([inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names])

        signatures = {routine: signature_of(routine) for routine in routines.values()}

        def function(*args: Any, **kwargs: Any) -> Any:
            routine = family.routine(args[0] if args else kwargs.get("dtype"))
            values = list(signatures[routine].bind(*args, **kwargs).arguments.items())
            return self._call(family, routine, values[len(first) :])

        function.__name__ = function.__qualname__ = name
        function.__module__, function.__doc__ = self._module["__name__"], ", ".join(symbols.values())
        vars(function)["__signature__"] = signatures[model]
        return function

    def _converted(self, routine: Routine, name: str, kind: str, value: Any) -> Any:
        if kind in INTEGER_RANGES:
            return as_integer(routine, name, kind, value)
        if kind in FLOAT_KINDS:
            return as_real(routine, name, value)
        if kind in COMPLEX and isinstance(value, numbers.Complex):
            return COMPLEX[kind](as_real(routine, name, value.real), as_real(routine, name, value.imag))
        if kind in COMPLEX or kind.startswith("struct "):
            if not isinstance(value, self._ctype(kind)):
                raise ArgumentError(f"{name} is {shown(value)}; {routine.symbol} takes a {kind} by value")
            return value
        if (kind == TEXT and isinstance(value, bytes)) or hasattr(value, "argtypes"):  # text, or a callback
            return ctypes.cast(value, ctypes.c_void_p)
        return None if value is None else as_pointer(name, kind, False, value)

    def _call(self, family: Family, routine: Routine, values: list[tuple[str, Any]]) -> Any:
        kinds = [kind for _, kind, _ in routine.parameters]
        arguments = [self._converted(routine, name, kind, x) for (name, x), kind in zip(values, kinds, strict=True)]
        returned = ctypes.c_char_p if routine.result == TEXT else self._ctype(routine.result)
        address = family.address(routine, libraries.load(self._library))
        result = ctypes.CFUNCTYPE(returned, *map(self._ctype, kinds))(address)(*arguments)
        if routine.failure == "status":
            if result:
                raise family.error(routine, result)
            return None
        if routine.result in COMPLEX:
            return complex(result.real, result.imag)
        return result.decode() if isinstance(result, bytes) else result
