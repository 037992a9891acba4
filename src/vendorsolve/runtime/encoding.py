"""Writes steps into the runner's structures, and reads its failures back as errors."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .._ffi import ffi, lib
from ..errors import Error, UnsupportedError
from .routines import Family, Routine, to_signed
from .steps import NO_STRIDES, Address, Argument, Call, Constant, Deferred, Load, Repeat, Step

_FAILS = {"never": lib.VS_FAILS_NEVER, "status": lib.VS_FAILS_NONZERO, "info": lib.VS_FAILS_NEGATIVE}
_ARGUMENT = struct.Struct(f"{ffi.sizeof('vs_argument') // 8}q")
_ZERO: int = lib.VS_BASE_ZERO
_routines: dict[int, tuple[Family, Routine]] = {}  # by the number that a failure reports


@lru_cache(maxsize=1024)
def _integer_word(value: int) -> bytes:
    return _ARGUMENT.pack(_ZERO, to_signed(value), 0, *NO_STRIDES)


class Encoded:
    """An array of `vs_step`, with all the memory that it points to."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._kept: list[Any] = []
        rows = self._rows(steps)
        self.count = len(rows)
        self.steps = ffi.new("vs_step[]", rows)

    def _rows(self, steps: Sequence[Step]) -> list[dict[str, Any]]:
        rows = []
        for step in steps:
            if isinstance(step, Call):
                rows.append(self._call(step))
                continue
            body = self._rows(step.body)
            if isinstance(step, Repeat):
                fields = {name: getattr(step, name) for name in ("count", "depth", "lanes", "threaded", "handles")}
                row = {"kind": lib.VS_STEP_REPEAT, **fields}
            else:
                row = {"kind": lib.VS_STEP_UNLESS_ZERO, **self._arguments([self._word(step.value)])}
            rows += [{**row, "length": len(body)}, *body]
        return rows

    def _call(self, call: Call) -> dict[str, Any]:
        routine = call.routine
        _routines[id(routine)] = call.family, routine
        words = [self._word(call.arguments[name], kind) for name, kind, _ in routine.parameters]
        for field in call.pack.values():
            words += map(self._word, field if isinstance(field, list) else (field,))
        if call.result:
            words.append(self._word(call.result))
        if len(words) > lib.VS_MAX_WORDS:
            raise UnsupportedError(f"{routine.symbol} has {len(words)} arguments; a step takes {lib.VS_MAX_WORDS}")
        return {
            "kind": lib.VS_STEP_CALL,
            "thunk": routine.thunk,
            "function": call.function,
            "routine": id(routine),
            "fails": _FAILS["never" if call.result and routine.failure == "status" else routine.failure],
            "pack_start": len(routine.parameters),
            "stores_result": call.result is not None,
            **self._arguments(words),
        }

    def _arguments(self, words: list[bytes]) -> dict[str, Any]:
        return {"arguments": ffi.cast("vs_argument *", self._keep(b"".join(words))), "argument_count": len(words)}

    def _keep(self, data: bytes) -> Any:
        self._kept.append(ffi.new("char[]", data))
        return self._kept[-1]

    def _word(self, value: Argument, kind: str = "float64") -> bytes:
        if isinstance(value, int):
            return _integer_word(value)
        if isinstance(value, Address):
            return _ARGUMENT.pack(value.base, value.offset, 0, *value.all_strides)
        if isinstance(value, Load):
            return _ARGUMENT.pack(value.address.base, value.address.offset, value.size, *value.address.all_strides)
        return _integer_word(self._constant(value, kind))

    def _constant(self, value: float | str | Constant | Deferred | None, kind: str) -> int:
        if isinstance(value, float | int):
            return int.from_bytes(struct.pack("<f4x" if kind == "float32" else "<d", value), "little", signed=True)
        if isinstance(value, Constant):
            return int(ffi.cast("intptr_t", self._keep(value.data)))
        if isinstance(value, Deferred):
            return value.resolve()
        return ord(value) if value else 0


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
    if status == lib.VS_POOL_EXHAUSTED:
        return UnsupportedError(
            "no library handle fits in the device's memory_limit beside those that captured graphs pin or this "
            "thread holds; raise memory_limit, or call release() once the graphs are done with"
        )
    return Error("out of host memory")


def check(status: int) -> None:
    if status:
        raise runner_error(status)
