"""`each`: matrices of many shapes are stacked into batches, which run side by side."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import cycle
from typing import Any

from ..adapters.failures import LinAlgError, matrix_at
from ..adapters.formulas import Formula
from ..adapters.frameworks import Framework
from ..errors import ArgumentError, refuse
from .dispatch import gather, start

SIDE_STREAMS = 4  # each takes a library handle, and more seldom find room on the card
SCALARS = (bool, int, str, type(None))

_threads = threading.local()  # a side stream joins its thread's captures, so threads share none


class Sides:
    """Arrays are allocated on the current stream, and only plans run aside. So memory is reused only after the join."""

    def __init__(self) -> None:
        self._turns = cycle(range(SIDE_STREAMS))
        self._forked: dict[tuple[Framework, int, int], Any] = {}
        self._used: list[Any] = []

    def next(self, framework: Framework, index: int, *used: Any) -> int:
        streams, key = vars(_threads).setdefault("streams", {}), (framework, index, next(self._turns))
        if key not in streams:
            streams[key] = framework.new_stream(index)
        self._forked[key] = streams[key]
        self._used.append(used)
        return framework.fork(streams[key], index)

    def join(self) -> None:
        for (framework, index, _), stream in self._forked.items():
            framework.join(stream, index)


def _member(result: Any, place: int) -> Any:
    if not isinstance(result, tuple):
        return result[place]
    parts = [part[place] for part in result]
    return type(result)(*parts) if hasattr(result, "_fields") else tuple(parts)


def _grouped(arrays: Sequence[Any]) -> list[tuple[Framework, list[int], list[Any]]]:
    """Those that can be stacked, with their places. The largest come first, and the rest fill in beside them."""
    groups: dict[Hashable, tuple[Framework, list[int], list[Any]]] = {}
    for place, value in enumerate(arrays):
        framework, (array,) = gather([name := f"arrays[{place}]"], [value])
        dtype, shape, _, device = framework.form(name, framework.key(array))
        if len(shape) < 2:
            raise ArgumentError(f"{name} has shape {shape}; it must have at least 2 dimensions")
        _, places, members = groups.setdefault((framework, dtype, shape, device), (framework, [], []))
        places.append(place)
        members.append(array)
    return sorted(groups.values(), key=lambda group: -group[2][0].shape[-1])


def _raise_first_failure(checks: Iterable[tuple[list[int], Callable[[], None]]]) -> None:
    failures = []
    for places, raise_if_failed in checks:
        try:
            raise_if_failed()
        except LinAlgError as error:
            failures.append(((places[error.index[0]], *error.index[1:]), error.reason))
    if failures:
        index, why = min(failures)
        raise LinAlgError(f"{matrix_at(index)} {why}", index, why)


def each(function: Callable[..., Any], arrays: Iterable[Any], **options: Any) -> list[Any]:
    """`[function(a, **options) for a in arrays]`, for matrices of any shapes, grouped and run side by side.

    The results of one group are views of one array. A failure's `index` starts with the place in `arrays`. Only the
    functions of this module are grouped, and only if no option is an array.
    """
    if not callable(function):
        raise refuse("function", function, "a function of vendorsolve.linalg")
    if not isinstance(arrays, Iterable):
        raise refuse("arrays", arrays, "a list of arrays")
    unpublished = (
        getattr(function, "__wrapped__", None) if getattr(function, "__module__", None) == __package__ else None
    )
    if not unpublished or not all(isinstance(value, SCALARS) for value in options.values()):
        return [function(a, **options) for a in arrays]

    arrays, sides = list(arrays), Sides()
    results: list[Any] = [None] * len(arrays)
    checks: list[tuple[list[int], Callable[[], None]]] = []

    def apply(formula: Formula, values: tuple[Any, ...], settings: tuple[Hashable, ...], check: bool) -> Sequence[Any]:
        found, raise_if_failed = start(formula, values, settings, check, sides)
        if raise_if_failed:
            checks.append((places, raise_if_failed))
        return found

    try:
        for framework, places, members in _grouped(arrays):
            try:
                with framework.on_device_of(members[0]):
                    stack = framework.xp.stack(members) if len(members) > 1 else members[0][None]
                result = unpublished(apply, stack, **options)
            except ArgumentError:
                function(members[0], **options)  # which names that array's shape, and not the stack's
                raise
            for turn, place in enumerate(places):
                results[place] = _member(result, turn)
    finally:
        sides.join()
    _raise_first_failure(checks)
    return results
