"""What a GPU's runtime does at plan time: contexts, limits, memory and loading kernels."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from ...kernels import Module
from ...planning.device import Memory
from ...planning.launches import Limits
from ...runtime import libraries


def side_by_side(build: Callable[[Module], bytes], modules: Sequence[Module]) -> list[bytes]:
    """Once the main thread has ended, Python refuses to start a pool of threads, or even to import it."""
    if len(modules) > 1:
        with suppress(RuntimeError):
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(len(modules)) as pool:
                return list(pool.map(build, modules))
    return list(map(build, modules))


class GpuDriver(Memory, ABC):
    context: int  # what the runner finds current on a thread that is on this GPU
    total_bytes: int
    limits: Limits
    captures_cooperation = True  # whether a graph records a cooperative launch

    def __init__(self, index: int) -> None:
        self.index = index
        # Never unloaded: a graph or a queued launch may still use one.
        self._modules: dict[Module, Any] = {}
        self._kernels: dict[tuple[Module, str], int] = {}
        self._loading = threading.Lock()

    def library(self, name: str) -> libraries.Library:
        return libraries.load(name)

    def load_all(self, modules: Collection[Module]) -> None:
        missing = [module for module in modules if module not in self._modules]
        binaries = side_by_side(self.compile, missing)
        # Compiling is outside the lock, so that threads can plan side by side.
        for module, binary in zip(missing, binaries, strict=True):
            with self._loading, self.beside_captures():
                if module not in self._modules:
                    self._modules[module] = self.load(binary)

    def kernel(self, module: Module, entry: str) -> int:
        if (module, entry) not in self._kernels:
            self.load_all([module])
            with self._loading, self.beside_captures():
                self._kernels[module, entry] = self.function(self._modules[module], f"vs_{entry}".encode())
        return self._kernels[module, entry]

    @abstractmethod
    def compile(self, module: Module) -> bytes: ...

    @abstractmethod
    def load(self, binary: bytes) -> Any: ...

    @abstractmethod
    def function(self, loaded: Any, name: bytes) -> int: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def current(self) -> AbstractContextManager[None]:
        """Puts this thread on the GPU, and afterwards back where it was."""

    @abstractmethod
    def beside_captures(self) -> AbstractContextManager[None]:
        """`current`, in the mode where allocating does not break a capture on another stream."""

    @abstractmethod
    def locate(self, address: int) -> tuple[int | None, int] | None:
        """The GPU that owns an address (None if every one reaches it), and the bytes from there to the end."""

    @abstractmethod
    def wait(self, stream: int | None) -> bool: ...
