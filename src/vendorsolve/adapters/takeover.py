"""What `install()` is in any framework: which devices and operations are taken, how to undo that, and the counts."""

import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ..devices import count_devices
from ..errors import LibraryNotFoundError, refuse
from . import journal
from .names import function_names

DEVICES = ("cuda", "cpu")
FAILED, BAD_ARGUMENTS = "a matrix failed, and the framework is to say so", "the framework is to refuse its arguments"

Undo = Callable[[], None]


class PassOn(Exception):
    """The framework's own code is to have this call. `vendorsolve run --calls` shows the reason."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)


class SwitchedOff(PassOn):
    def __init__(self) -> None:
        super().__init__("it is switched off")


class _Thread(threading.local):
    is_in_stock = False  # whether it is inside a call that is switched off, whose parts must be the framework's too


THREAD = _Thread()


class Calls(NamedTuple):
    taken: int
    passed_on: int


@dataclass(slots=True)
class Tally:
    """Of one of a framework's operations."""

    kind: journal.Kind
    is_on: bool = True
    taken: int = 0
    passed_on: int = 0

    def pass_on(self, error: Exception) -> None:
        self.passed_on += 1
        if journal.FOLDER:
            journal.passed_on(reason_for(error))

    def stock(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls the framework's own code."""
        if self.is_on:
            return function(*args, **kwargs)
        before, THREAD.is_in_stock = THREAD.is_in_stock, True
        try:
            return function(*args, **kwargs)
        finally:
            THREAD.is_in_stock = before


def reason_for(error: Exception) -> str:
    return "memory ran out" if "OutOfMemory" in type(error).__name__ else str(error).partition("\n")[0]


@dataclass(frozen=True)
class Installation:
    """As a context manager, it undoes what its `install()` did, and leaves what was installed before."""

    _undo: Undo

    def __enter__(self) -> "Installation":
        return self

    def __exit__(self, *error: object) -> None:
        self._undo()


@cache
def cuda_is_usable() -> bool:
    """Ask only once the framework uses the GPU, since this starts the driver."""
    from ..backends.cuda.compiler import nvrtc

    try:
        return bool(count_devices("cuda") and nvrtc())
    except LibraryNotFoundError as error:
        warnings.warn(f"vendorsolve passes on every call on the GPU: {error}", stacklevel=1)
        return False


class Takeover:
    def __init__(
        self, framework: str, version: str, tested: Collection[str], switches: Mapping[str, Collection[str]],
        replace: Callable[[str, dict[str, Tally]], Undo],
    ) -> None:  # fmt: skip
        """`switches` has the framework's operations, each with the array functions that end in it.

        `replace` takes over one kind of device, counts in the tallies, and returns how to put it back.
        """
        self._framework, self._version, self._tested, self._replace = framework, version, tested, replace
        self._switches = switches
        self._tallies = {name: Tally(journal.Kind(framework, name)) for name in switches}
        self._undos: dict[str, Undo] = {}
        self._lock = threading.Lock()

    def _chosen(self, only: Iterable[str] | None, skip: Iterable[str]) -> set[str] | None:
        """The operations to take; None if neither argument was given."""
        wanted, skipped = None if only is None else function_names("only", only), function_names("skip", skip)
        if wanted is None and not skipped:
            return None
        return {
            operation
            for operation, names in self._switches.items()
            if skipped.isdisjoint(names) and (wanted is None or not wanted.isdisjoint(names))
        }

    def _switch(self, chosen: Collection[str]) -> set[str]:
        """Returns those that were on. What the framework has compiled must be dropped, so all is replaced again."""
        before = {name for name, tally in self._tallies.items() if tally.is_on}
        if before != set(chosen):
            for name, tally in self._tallies.items():
                tally.is_on = name in chosen
            for device in list(self._undos):
                self._undos.pop(device)()
                self._undos[device] = self._replace(device, self._tallies)
        return before

    def install(self, devices: Iterable[str], only: Iterable[str] | None, skip: Iterable[str]) -> Installation:
        wanted = list(devices) if isinstance(devices, Iterable) and not isinstance(devices, str) else [devices]
        if not all(isinstance(device, str) and device in DEVICES for device in wanted):
            raise refuse("devices", devices, 'a tuple of "cuda", "cpu" or both')
        chosen = self._chosen(only, skip)
        with self._lock:
            added = [device for device in DEVICES if device in wanted and device not in self._undos]
            if added and ".".join(self._version.split(".")[:2]) not in self._tested:
                tested = ", ".join(self._tested)
                warnings.warn(
                    f"vendorsolve is tested with {self._framework} {tested}, and this is {self._version}", stacklevel=3
                )
            before = None if chosen is None else self._switch(chosen)
            for device in added:
                self._undos[device] = self._replace(device, self._tallies)
        journal.add(journal.Kind(self._framework), calls=0)
        return Installation(lambda: self.uninstall(added, before))

    def uninstall(self, devices: Iterable[str] = DEVICES, chosen: Collection[str] | None = None) -> None:
        with self._lock:
            for device in self._undos.keys() & devices:
                self._undos.pop(device)()
            if not self._undos:
                self._switch(self._switches)
            elif chosen is not None:
                self._switch(chosen)

    def calls(self) -> dict[str, Calls]:
        return {name: Calls(tally.taken, tally.passed_on) for name, tally in self._tallies.items()}
