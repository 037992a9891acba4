"""Writes steps into the runner's structures, and reads its failures back as errors."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._ffi import ffi, lib
from ..errors import Error, UnsupportedError
from .routines import Family, Routine, float_bits, to_signed
from .steps import ZERO, Address, Argument, Call, Constant, Deferred, Load, Loaded, Repeat, Step
from .varying import ShiftedDown, Varying

_FAILS = {"never": lib.VS_FAILS_NEVER, "status": lib.VS_FAILS_NONZERO, "info": lib.VS_FAILS_NEGATIVE}
_ARGUMENT = struct.Struct(f"{ffi.sizeof('vs_argument') // 8}q")
_ARGUMENTS, _STEPS = ffi.typeof("vs_argument[]"), ffi.typeof("vs_step[]")
_routines: dict[int, tuple[Family, Routine]] = {}  # by the number that a failure reports
# Arguments of these types are not cached: as a key 1.0 equals 1, and a constant's memory belongs to its plan.
_OWN_WORDS = frozenset((float, np.float64, Constant))
_MOST_WORDS = 4096  # that the cache keeps


def _packed(address: Address, shift: int = 0, load: int = 0) -> bytes:
    return _ARGUMENT.pack(address.base, address.offset, shift, load, *address.all_strides)


class _Words(dict[Argument, bytes]):
    """A cache of arguments encoded as `vs_argument`s. Plans share most of them, and a hit runs no Python."""

    def __missing__(self, value: int | str | Address | Load | Deferred | None) -> bytes:
        if isinstance(value, Deferred):
            return self[value.resolve()]
        if isinstance(value, Varying):
            return self[ZERO.moved(value)]
        if isinstance(value, Loaded):
            return self[value.load]
        if isinstance(value, Address):
            word = _packed(value)
        elif isinstance(value, Load):
            word = _packed(value.address, load=value.size)
        elif isinstance(value, ShiftedDown):
            word = _packed(ZERO.moved(value.varying), shift=value.shift)
        else:
            word = _packed(ZERO.moved(ord(value) if isinstance(value, str) else to_signed(value or 0)))
        if len(self) >= _MOST_WORDS:
            self.clear()
        self[value] = word
        return word


_word = _Words().__getitem__


class Encoded:
    """An array of `vs_step`, with all the memory that it points to."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._constants: list[Any] = []
        words: list[bytes] = []
        rows = self._rows(steps, words)
        self._arguments = arguments = ffi.from_buffer(_ARGUMENTS, b"".join(words))
        for row in rows:
            row["arguments"] += arguments
        self.count = len(rows)
        self.steps = ffi.new(_STEPS, rows)

    def _rows(self, steps: Sequence[Step], words: list[bytes]) -> list[dict[str, Any]]:
        """Adds the steps' arguments to `words`. In a row, "arguments" is the index of its first."""
        rows = []
        for step in steps:
            if isinstance(step, Call):
                rows.append(self._call(step, words))
                continue
            row = {"arguments": len(words)}
            if isinstance(step, Repeat):
                words.append(_word(step.count))
                row |= {name: getattr(step, name) for name in ("depth", "strands", "threaded", "urgent", "handles")}
                row["kind"] = lib.VS_STEP_REPEAT
            else:
                words += map(_word, step.values)
                row |= {"kind": lib.VS_STEP_UNLESS_ZERO, "argument_count": len(step.values)}
            body = self._rows(step.body, words)
            rows += [{**row, "length": len(body)}, *body]
        return rows

    def _call(self, call: Call, words: list[bytes]) -> dict[str, Any]:
        routine, first = call.routine, len(words)
        _routines[id(routine)] = call.family, routine
        values: list[Any] = list(call.arguments)
        for field in call.pack.values():
            values += field if type(field) is list else (field,)
        if call.result:
            values.append(call.result)
        if len(values) > lib.VS_MAX_WORDS:
            raise UnsupportedError(f"{routine.symbol} has {len(values)} arguments; a step takes {lib.VS_MAX_WORDS}")
        if not _OWN_WORDS.isdisjoint(map(type, values)):
            values = [self._bits(v, routine, place) if type(v) in _OWN_WORDS else v for place, v in enumerate(values)]
        words += map(_word, values)
        return {
            "kind": lib.VS_STEP_CALL,
            "arguments": first,
            "argument_count": len(values),
            "thunk": routine.thunk,
            "function": call.function,
            "routine": id(routine),
            "fails": _FAILS["never" if call.result and routine.failure == "status" else routine.failure],
            "pack_start": len(routine.parameters),
            "stores_result": call.result is not None,
            "exclusive": call.is_exclusive,
        }

    def _bits(self, value: float | Constant, routine: Routine, place: int) -> int:
        if isinstance(value, Constant):
            self._constants.append(kept := ffi.new("char[]", value.data))
            return int(ffi.cast("intptr_t", kept))
        return float_bits(value, routine.parameters[place][1] if place < len(routine.parameters) else "float64")


def runner_error(status: int) -> Exception:
    """The error for what the runner has just returned on this thread."""
    if status == lib.VS_VENDOR_FAILED:
        failure = lib.vs_last_failure()
        family, routine = _routines[failure.culprit]
        return family.error(routine, failure.detail)
    if status == lib.VS_NOT_CAPTURABLE:
        return UnsupportedError(
            "the stream is being captured, and this plan blocks the host; plan with capturable=True"
        )
    if status == lib.VS_TOO_WIDE:
        failure = lib.vs_last_failure()
        return UnsupportedError(f"the stream has {failure.detail} multiprocessors; the plan needs {failure.culprit}")
    if status == lib.VS_POOL_EXHAUSTED:
        return UnsupportedError(
            "no library handle fits in the device's memory_limit beside those that live graphs hold; "
            "destroy some graphs, raise memory_limit, or call release() once the graphs are done with"
        )
    return Error("out of host memory")


def check(status: int) -> None:
    if status:
        raise runner_error(status)
