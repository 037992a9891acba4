"""What `vendorsolve run --calls` gathers: each process's calls, by operation, shapes and the reason for passing on.

A process has a file of its own, with a line for each kind of call, whose numbers it rewrites in place. So the file is
whole however the process ends, and workers are often killed.
"""

import json
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..devices import device

VARIABLE = "VENDORSOLVE_JOURNAL"
FOLDER = os.environ.get(VARIABLE)
MOST_KINDS = 10_000  # past which a process stops telling shapes apart
OTHER_SHAPES = "other shapes"


class Kind(NamedTuple):
    framework: str
    operation: str = ""  # none in the line which says that a process has imported the framework
    shapes: str = ""
    reason: str = ""  # none for a call that was taken


class Totals(NamedTuple):
    calls: int = 0
    timed: int = 0  # those of the calls whose time is known
    milliseconds: float = 0

    def plus(self, other: "Totals") -> "Totals":
        return Totals(self.calls + other.calls, self.timed + other.timed, self.milliseconds + other.milliseconds)


def shapes_of(arrays: Iterable[Any]) -> str:
    """Of those among them that are arrays, and the first one's dtype."""
    found = [array for array in arrays if isinstance(getattr(array, "shape", None), tuple) and hasattr(array, "dtype")]
    shapes = ", ".join("×".join(map(str, array.shape)) or "scalar" for array in found)
    return f"{str(found[0].dtype).removeprefix('torch.')} {shapes}" if found else "no array"


class _File:
    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._lines: dict[Kind, tuple[int, Totals]] = {}  # where each starts, and its numbers
        self._end, self._lock = 0, threading.Lock()

    def add(self, kind: Kind, more: Totals) -> None:
        with self._lock, suppress(OSError):  # a daemon may outlive the folder
            if self._descriptor is None:
                self._descriptor, _ = tempfile.mkstemp(dir=FOLDER)
            if kind not in self._lines and len(self._lines) >= MOST_KINDS:
                kind = kind._replace(shapes=OTHER_SHAPES)
            start, totals = self._lines.get(kind, (self._end, Totals()))
            self._lines[kind] = start, (totals := totals.plus(more))
            line = f"[{totals.calls:20}, {totals.timed:20}, {totals.milliseconds:24.6f}, {json.dumps(kind)}]\n"
            self._end = max(self._end, start + os.pwrite(self._descriptor, line.encode(), start))


_file = _File()
os.register_at_fork(after_in_child=lambda: globals().update(_file=_File()))


def add(kind: Kind, calls: int = 1, milliseconds: float | None = None) -> None:
    if FOLDER:
        _file.add(kind, Totals(calls) if milliseconds is None else Totals(calls, calls, milliseconds))


def read(folder: Path) -> Iterator[dict[Kind, Totals]]:
    """Each process's."""
    for path in folder.iterdir():
        lines = map(json.loads, path.read_text(encoding="ascii").split("\n")[:-1])
        yield {Kind(*kind): Totals(*numbers) for *numbers, kind in lines}


class Call:
    """One that is under way. On a GPU its time is that between two events on its stream."""

    def __init__(self, kind: Kind, place: str | None, stream: int) -> None:
        """It is not timed without a `place`."""
        self.kind, self._place, self._stream = kind, place, stream
        self._driver: Any = getattr(device(place), "driver", None) if place else None
        self._start: Any = None
        self.restart()

    def restart(self) -> None:
        self._inner = 0.0  # the milliseconds of the calls that it makes, which have lines of their own
        if self._place:
            self._start = self._driver.mark(self._stream, self._start) if self._driver else time.perf_counter()

    def end(self) -> None:
        if self._start is None:
            return add(self.kind)
        start = self._start
        whole = self._driver.since(start, self._stream) if self._driver else 1e3 * (time.perf_counter() - start)
        for outer in _thread.calls[-1:]:
            outer._inner += whole
        add(self.kind, milliseconds=max(whole - self._inner, 0))


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[Call] = []  # the innermost is last


_thread = _Thread()


@contextmanager
def timing(kind: Kind, place: str | None, stream: int = 0) -> Iterator[None]:
    _thread.calls.append(Call(kind, place, stream))
    try:
        yield
    finally:
        _thread.calls.pop().end()


def passed_on(reason: str) -> None:
    for call in _thread.calls[-1:]:
        call.kind = call.kind._replace(reason=reason)


def planned() -> None:
    """Planning and compiling, which have just ended, are no part of a call's time."""
    for call in _thread.calls[-1:]:
        call.restart()
