"""The plan-time work of the CUDA driver, through cuda-python: contexts, limits, memory and loading kernels."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from ...errors import ArgumentError, LibraryNotFoundError, VendorError
from ...kernels import Module
from ...planning.launches import Limits
from ...runtime import libraries
from ...tuning.cards import Card
from ..gpu.driver import GpuDriver
from ..gpu.results import checked_call
from . import compiler, releases

if TYPE_CHECKING:
    from numpy.typing import NDArray

HOST_BANDWIDTH = 2e11  # bytes a second


@cache
def bindings() -> Any:
    libraries.load("cuda")
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise LibraryNotFoundError(f"cuda devices need the package cuda-bindings: {libraries.CUDA_INSTALL}") from error
    return driver


def call(routine: str, *arguments: Any) -> Any:
    return checked_call(bindings(), routine, *arguments)


def count_devices() -> int:
    try:
        call("cuInit", 0)
    except VendorError as error:
        if error.status in ("CUDA_ERROR_NO_DEVICE", "CUDA_ERROR_STUB_LIBRARY"):
            return 0
        raise
    return int(call("cuDeviceGetCount"))


class CudaDriver(GpuDriver):
    """One GPU, in its primary context: the one that PyTorch, CuPy and JAX use."""

    def __init__(self, index: int) -> None:
        if index >= (count := count_devices()):
            raise ArgumentError(f"the device is cuda:{index}; this process sees {count} NVIDIA GPUs")
        super().__init__(index)
        self._device = call("cuDeviceGet", index)
        self.context = int(call("cuDevicePrimaryCtxRetain", self._device))
        self.total_bytes = int(call("cuDeviceTotalMem", self._device))
        self.architecture = 10 * self._ask("COMPUTE_CAPABILITY_MAJOR") + self._ask("COMPUTE_CAPABILITY_MINOR")
        self.release = divmod(int(call("cuDriverGetVersion")) // 10, 100)  # the newest CUDA that it runs
        shared = self._ask("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        together = self._ask("MULTIPROCESSOR_COUNT") if self._ask("COOPERATIVE_LAUNCH") else 1
        # The clock is in kHz, and the bus moves its bits twice a cycle. A GPU that shares the host's memory may give 0.
        bandwidth = self._ask("MEMORY_CLOCK_RATE") * 1000 * self._ask("GLOBAL_MEMORY_BUS_WIDTH") / 4 or HOST_BANDWIDTH
        slowdown = self._ask("SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO")
        self.card = Card(self._ask("MULTIPROCESSOR_COUNT"), bandwidth, slowdown, shared)
        registers, has_warpgroups = (
            self._ask("MAX_REGISTERS_PER_BLOCK"),
            compiler.has_warpgroups(self.architecture, self.card),
        )
        self.limits = Limits(self._ask("WARP_SIZE"), shared, registers, together, has_warpgroups)

    def _ask(self, attribute: str) -> int:
        member = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{attribute}")
        return int(call("cuDeviceGetAttribute", member, self._device))

    def describe(self) -> str:
        name = call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode()
        major, minor = self.release
        return f"{name}, sm_{self.architecture}, {self.total_bytes >> 20} MiB, driver for CUDA {major}.{minor}"

    @contextmanager
    def current(self) -> Iterator[None]:
        call("cuCtxPushCurrent", self.context)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    @contextmanager
    def beside_captures(self) -> Iterator[None]:
        relaxed = bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        with self.current():
            usual = call("cuThreadExchangeStreamCaptureMode", relaxed)
            try:
                yield
            finally:
                call("cuThreadExchangeStreamCaptureMode", usual)

    def compile(self, module: Module) -> bytes:
        releases.require_usable("nvrtc", compiler.release(), self.release, self.architecture)
        return compiler.binary(module, self.architecture, self.release, self._assemble)

    def _assemble(self, ptx: bytes) -> bytes:
        with self.beside_captures():
            link = call("cuLinkCreate", 0, [], [])
            try:
                call("cuLinkAddData", link, bindings().CUjitInputType.CU_JIT_INPUT_PTX, ptx, len(ptx), b"", 0, [], [])
                return ctypes.string_at(*map(int, call("cuLinkComplete", link)))
            finally:
                call("cuLinkDestroy", link)

    def load(self, binary: bytes) -> Any:
        return call("cuModuleLoadData", binary)

    def function(self, loaded: Any, name: bytes) -> int:
        function = call("cuModuleGetFunction", loaded, name)
        attribute = bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", function, attribute, self.limits.shared_bytes)
        return int(function)

    def locate(self, address: int) -> tuple[int | None, int] | None:
        names = ("MEMORY_TYPE", "DEVICE_ORDINAL", "IS_MANAGED", "RANGE_START_ADDR", "RANGE_SIZE")
        attributes = [getattr(bindings().CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}") for name in names]
        with self.current():
            kind, index, managed, start, size = map(
                int, call("cuPointerGetAttributes", len(names), attributes, address)
            )
        if not kind:
            return None
        is_private = kind == bindings().CUmemorytype.CU_MEMORYTYPE_DEVICE and not managed
        return index if is_private else None, start + size - address

    def _is_current(self) -> bool:
        return int(call("cuCtxGetDevice")) == int(self._device)

    def wait(self, stream: int | None) -> bool:
        if not stream and int(call("cuCtxGetCurrent")) not in (0, self.context) and self._is_current():
            call("cuStreamSynchronize", 0)  # a green context has a default stream of its own
        with self.current():
            if stream is None:
                call("cuCtxSynchronize")
            elif call("cuStreamIsCapturing", stream):
                return False
            else:
                call("cuStreamSynchronize", stream)
        return True

    def mark(self, stream: int, event: Any = None) -> Any:
        """An event at the stream's end, for `since`. None in a graph, where nothing runs yet."""
        with self.beside_captures():
            if call("cuStreamIsCapturing", stream):
                return None
            call("cuEventRecord", event := event or call("cuEventCreate", 0), stream)
        return event

    def since(self, start: Any, stream: int) -> float:
        """Waits for the stream, and returns the milliseconds since `mark` gave `start`, which it destroys."""
        stop = self.mark(stream)
        with self.beside_captures():
            call("cuEventSynchronize", stop)
            milliseconds = float(call("cuEventElapsedTime", start, stop))
            for event in (start, stop):
                call("cuEventDestroy", event)
        return milliseconds

    def allocate(self, size: int) -> int:
        with self.beside_captures():
            return int(call("cuMemAlloc", max(size, 1)))

    def free(self, address: int) -> None:
        with self.beside_captures():
            call("cuMemFree", address)

    def upload(self, address: int, data: "NDArray[Any]") -> None:
        with self.beside_captures():
            call("cuMemcpyHtoD", address, data.ctypes.data, data.nbytes)
            call("cuStreamSynchronize", 0)  # from pageable memory, the copy returns before it has landed

    def copy(self, to: int, source: int, size: int) -> None:
        with self.current():
            call("cuMemcpyDtoD", to, source, size)

    def download(self, data: "NDArray[Any]", address: int) -> None:
        with self.current():
            call("cuMemcpyDtoH", data.ctypes.data, address, data.nbytes)
