"""An NVIDIA GPU as a device."""

import ctypes
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import ArgumentError, Error, UnsupportedError
from ...raw import cublas, cuda
from ...runtime import pointers
from ...runtime.dtypes import DType
from ...runtime.libraries import CUDA_INSTALL, Library
from ...runtime.pool import Pool
from ...runtime.routines import Dispatcher, family_of
from ..algorithm import Algorithm
from ..composites import QR_FIRST
from ..device import Device
from ..gpu.small import SMALL
from ..gpu.timings import Timings
from ..problems import Gesvd, Problem
from ..recurrent import Footprint, Network, Rnn
from ..sparse import Sparse
from . import (
    cholesky,
    compiler,
    cudnn_descriptors,
    eigen,
    lu,
    orthogonal,
    recurrent,
    sparse,
    svd,
    triangular,
    tridiagonal,
)
from .driver import Driver
from .handles import KINDS, handle_kind, hooks
from .recorder import CudaRecorder

MEMORY_SHARE = 0.025
MAX_HANDLES = 1024
VERY_TALL = 16  # rows to a column, from which an own kernel has too few columns for its threads
TIMINGS = Path(__file__).with_name("timings.json")

ALGORITHMS = {
    operation: (SMALL[operation], *algorithms) if operation in SMALL else algorithms
    for family in (lu, cholesky, triangular, orthogonal, eigen, svd, tridiagonal)
    for operation, algorithms in family.ALGORITHMS.items()
}


@cache
def timings() -> Timings:
    return Timings(TIMINGS)


class Token:
    """Something to watch being dropped."""


class CudaDevice(Device):
    kind = "cuda"
    default_stream = 1  # CU_STREAM_LEGACY
    sparse_alignment = 16  # cuSPARSE 12 loads and stores those in vectors

    def __init__(self, driver: Driver) -> None:
        self.memory = self.driver = driver
        self.index = driver.index
        self.name = f"cuda:{driver.index}"
        budget = max(int(MEMORY_SHARE * driver.total_bytes), sum(kind.size for kind in KINDS.values()))
        calls = hooks(driver.context, self.library)
        self.pool = Pool(calls, budget, MAX_HANDLES, driver.context, cuda.CU_STREAM_CAPTURE_MODE_RELAXED)
        self._versions: dict[str, tuple[int, ...]] = {}
        self._opening = threading.Lock()

    def library(self, name: str) -> Library:
        return self.driver.library(name)

    def call(self, dispatcher: Dispatcher, dtype: DType | None = None, /, **arguments: Any) -> None:
        """Call a vendor's routine now."""
        family = family_of(dispatcher)
        family.call(dtype, arguments, self.library(family.library))

    def version(self, library: str) -> tuple[int, ...]:
        """Loads the library, if this is its first use, and tells the pool of its handles."""
        with self._opening:
            if library not in self._versions:
                kind, parts = KINDS[library], [ctypes.c_int() for _ in range(3)]
                for name, part in zip(
                    (cublas.MAJOR_VERSION, cublas.MINOR_VERSION, cublas.PATCH_LEVEL), parts, strict=True
                ):
                    self.call(kind.routines.get_property, type=name, value=ctypes.byref(part))
                if parts[0].value not in kind.majors:
                    path = self.library(library).path
                    raise UnsupportedError(
                        f"{path} has major version {parts[0].value}, not one of {kind.majors}: {CUDA_INSTALL}"
                    )
                self.pool.define(kind.number, handle_kind(kind, self.library))
                self._versions[library] = tuple(part.value for part in parts)
            return self._versions[library]

    @contextmanager
    def borrow(self, library: str, stream: int | None) -> Iterator[int]:
        self.version(library)
        with self.driver.current(), self.pool.borrow(KINDS[library].number, stream) as handle:
            yield handle

    @contextmanager
    def handle(self, library: str, stream: pointers.Stream = None) -> Iterator[int]:
        if not isinstance(library, str) or library not in KINDS:
            raise ArgumentError(f"library is {library!r}; it must be one of {', '.join(map(repr, KINDS))}")
        with self.borrow(library, pointers.stream_address(stream)) as handle:
            try:
                yield handle
            finally:
                for setter, mode in KINDS[library].default_modes:
                    with suppress(UnsupportedError):  # a library without the setter has no such mode
                        self.call(setter, handle=handle, mode=mode)

    def lasting(self, steps: CudaRecorder) -> ExitStack:
        """For what must last as long as the steps."""
        self.pool.free_deferred()
        resources, token = ExitStack(), Token()
        steps.kept.append(token)
        weakref.finalize(token, self.pool.defer, resources.close).atexit = False
        return resources

    def footprint(self, network: Network) -> Footprint:
        return cudnn_descriptors.footprint(self, network)

    def wait(self, stream: int | None) -> bool:
        return self.driver.wait(stream)

    def check_address(self, name: str, address: int, size: int) -> None:
        place = self.driver.locate(address)
        if place is None:
            raise ArgumentError(f"{name} is at {address:#x}, which is not GPU memory; the plan runs on {self.name}")
        index, room = place
        if index not in (self.index, None):
            raise ArgumentError(f"{name} is on cuda:{index}; the plan runs on {self.name}")
        if room < size:
            raise ArgumentError(f"{name} has {room} bytes to the end of its allocation; the plan needs {size}")

    def recorder(self, capturable: bool) -> CudaRecorder:
        return CudaRecorder(self, capturable)

    def algorithms(self, problem: Problem) -> Sequence[Algorithm]:
        if isinstance(problem, Rnn):
            return recurrent.ALGORITHMS
        if isinstance(problem, Sparse):
            return sparse.algorithms(problem)
        ranked = timings().ranked(problem, ALGORITHMS[problem.operation])
        if isinstance(problem, Gesvd):
            # The table is of square matrices. Where QR first applies, only an own kernel is worth trying before it.
            short, long = sorted((problem.a.rows, problem.a.cols))
            is_modest = long <= max(VERY_TALL * short, self.driver.limits.wave)
            ranked.insert(int(ranked[0].is_own_kernel and is_modest), QR_FIRST)
        return ranked

    def components(self) -> list[tuple[str, str]]:
        found = [("GPU", self.driver.describe())]
        for name in ("cusolver", "cublas", "cusparse", "cudnn", "nvrtc"):
            try:
                found.append((name, ".".join(map(str, self.version(name))) if name in KINDS else compiler.version()))
            except Error as error:
                found.append((name, f"missing: {error}"))
        return found
