"""What `install()` is in any framework: which devices are taken over, how to undo that, and the counts of calls."""

import threading
import warnings
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ..devices import count_devices
from ..errors import LibraryNotFoundError, refuse

DEVICES = ("cuda", "cpu")

Undo = Callable[[], None]


class PassOn(Exception):
    """The framework's own code is to have this call."""


class Calls(NamedTuple):
    taken: int
    passed_on: int


@dataclass(slots=True)
class Tally:
    taken: int = 0
    passed_on: int = 0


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
        self, framework: str, version: str, tested: Collection[str], operations: Iterable[str],
        replace: Callable[[str, dict[str, Tally]], Undo],
    ) -> None:  # fmt: skip
        """`replace` takes over one kind of device, counts in the tallies, and returns how to put it back."""
        self._framework, self._version, self._tested, self._replace = framework, version, tested, replace
        self._tallies = {name: Tally() for name in operations}
        self._undos: dict[str, Undo] = {}
        self._lock = threading.Lock()

    def install(self, devices: Iterable[str]) -> Installation:
        wanted = list(devices) if isinstance(devices, Iterable) and not isinstance(devices, str) else [devices]
        if not all(isinstance(device, str) and device in DEVICES for device in wanted):
            raise refuse("devices", devices, 'a tuple of "cuda", "cpu" or both')
        with self._lock:
            added = [device for device in DEVICES if device in wanted and device not in self._undos]
            if added and ".".join(self._version.split(".")[:2]) not in self._tested:
                tested = ", ".join(self._tested)
                warnings.warn(
                    f"vendorsolve is tested with {self._framework} {tested}, and this is {self._version}", stacklevel=3
                )
            for device in added:
                self._undos[device] = self._replace(device, self._tallies)
        return Installation(lambda: self.uninstall(added))

    def uninstall(self, devices: Iterable[str] = DEVICES) -> None:
        with self._lock:
            for device in self._undos.keys() & devices:
                self._undos.pop(device)()

    def calls(self) -> dict[str, Calls]:
        return {name: Calls(tally.taken, tally.passed_on) for name, tally in self._tallies.items()}
