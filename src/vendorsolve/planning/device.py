"""What every kind of device provides."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import ArgumentError, UnsupportedError, refuse, shown
from ..runtime import libraries
from ..runtime.dtypes import DType
from ..runtime.pointers import Stream
from ..runtime.pool import Pool
from .algorithm import Algorithm
from .problems import Problem
from .recurrent import Footprint, Network

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .recorder import Recorder


class Memory(Protocol):
    """Plain, blocking allocation and copies, for checks and for analysing a pattern. Ordinary runs never use it."""

    def allocate(self, size: int) -> int: ...
    def free(self, address: int) -> None: ...
    def upload(self, address: int, data: "NDArray[Any]") -> None: ...
    def download(self, data: "NDArray[Any]", address: int) -> None: ...


class Device(ABC):
    """A GPU or the CPU, from `vs.device`.

    Public: `name`, `kind`, `index`, `memory_limit`, `memory_held`, `release` and `handle`. The rest serves planners.
    """

    name: str
    kind: str
    index: int
    pool: Pool
    memory: Memory
    total_bytes: int  # of its memory
    is_host = False
    trusts_own_kernels = True  # whether it chooses them unasked
    sparse_alignment = 1  # in bytes, of what sparse products write, and of a COO pattern's rows
    batch_classes = 4  # to an octave of batch counts

    def __init__(self) -> None:
        self.families: dict[Hashable, Any] = {}  # see ops/families.py

    def forget_answers(self) -> None:
        """Makes the next plan start from nothing but loaded kernels."""
        self.families.clear()

    @property
    def memory_limit(self) -> int:
        """The most device memory, in bytes, that pooled handles may hold. Lowering it frees spare ones."""
        return self.pool.max_bytes

    @memory_limit.setter
    def memory_limit(self, size: int) -> None:
        if isinstance(size, bool) or not isinstance(size, numbers.Integral) or not 0 <= size < 1 << 63:
            raise refuse("memory_limit", size, "an integer from 0 to 2**63 - 1")
        self.pool.limit(int(size))

    @property
    def memory_held(self) -> int:
        """The device memory, in bytes, that pooled handles hold."""
        return self.pool.bytes_held

    def release(self) -> None:
        """Free every handle that is not in use. Plans keep working; graphs captured so far must not be replayed."""
        self.pool.release()

    def handle(self, library: str, stream: Stream = None) -> AbstractContextManager[int]:
        """Lend a pooled handle of `library`, set to `stream`, for `vendorsolve.raw` calls inside a `with` block."""
        raise ArgumentError(f"library is {shown(library)}; the libraries of {self.name} take no handles")

    def library(self, name: str) -> libraries.Library:
        return libraries.load(name)

    def alignment(self, dtype: DType) -> int:
        return dtype.itemsize

    def footprint(self, network: Network) -> Footprint:
        raise UnsupportedError(f"the {self.kind} has no rnn; a GPU has")

    def explain(self, error: Exception) -> Exception:
        """The error, with whatever the device can add of its cause."""
        return error

    def wait(self, stream: int | None) -> bool:
        """Wait for a stream, or for all. One that is being captured cannot be waited for, and gives False."""
        return True

    @abstractmethod
    def check_address(self, name: str, address: int, size: int) -> None:
        """Raise `ArgumentError` if it is known that `size` bytes at `address` are not on this device."""

    @abstractmethod
    def recorder(self, capturable: bool) -> "Recorder": ...

    @abstractmethod
    def algorithms(self, problem: Problem) -> Sequence[Algorithm]:
        """Every algorithm for the problem's operation, the likely fastest first. Some may not apply."""

    @abstractmethod
    def components(self) -> list[tuple[str, str]]:
        """Each part of the device's software, with its version or what is wrong with it."""

    def __repr__(self) -> str:
        return f"vendorsolve.device({self.name!r})"
