"""The plan-time work of the HIP runtime, through hip-python: devices, limits, memory and loading kernels."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ...errors import ArgumentError, UnsupportedError, VendorError
from ...kernels import Module
from ...planning.launches import Limits
from ...raw import hip
from ...runtime import libraries
from ..gpu.driver import GpuDriver
from ..gpu.results import checked_call
from . import compiler
from .bindings import bindings

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAJORS = (6, 7)


def call(routine: str, *arguments: Any) -> Any:
    return checked_call(bindings(), routine, *arguments)


def count_devices() -> int:
    try:
        return int(call("hipGetDeviceCount"))
    except VendorError as error:
        if error.status == "hipErrorNoDevice":
            return 0
        raise


def runtime_version() -> tuple[int, int]:
    major, minor = divmod(int(call("hipRuntimeGetVersion")) // 100_000, 100)
    return major, minor


class HipDriver(GpuDriver):
    """One GPU. HIP has no contexts to speak of, so the device's index stands for one."""

    def __init__(self, index: int) -> None:
        if index >= (count := count_devices()):
            raise ArgumentError(f"the device is hip:{index}; this process sees {count} AMD GPUs")
        if (major := runtime_version()[0]) not in MAJORS:
            path = self.library("hip").path
            raise UnsupportedError(f"{path} has major version {major}, not one of {MAJORS}: {libraries.ROCM_INSTALL}")
        super().__init__(index)
        properties = call("hipGetDeviceProperties", index)
        self.context, self.total_bytes = index, int(properties.totalGlobalMem)
        self.model, self.architecture = str(properties.name), str(properties.gcnArchName)
        self.captures_cooperation = major > 6
        together = properties.multiProcessorCount if properties.cooperativeLaunch else 1
        self.limits = Limits(properties.warpSize, properties.sharedMemPerBlock, properties.regsPerBlock, together)

    def describe(self) -> str:
        major, minor = runtime_version()
        return f"{self.model}, {self.architecture}, {self.total_bytes >> 20} MiB, HIP {major}.{minor}"

    @contextmanager
    def current(self) -> Iterator[None]:
        previous = call("hipGetDevice")
        call("hipSetDevice", self.index)
        try:
            yield
        finally:
            call("hipSetDevice", previous)

    @contextmanager
    def beside_captures(self) -> Iterator[None]:
        # hip-python 10.0 takes no mode for this call, and passes an unset one.
        mode = ctypes.c_int(hip.hipStreamCaptureModeRelaxed)
        with self.current():
            hip.thread_exchange_stream_capture_mode(ctypes.byref(mode))
            try:
                yield
            finally:
                hip.thread_exchange_stream_capture_mode(ctypes.byref(mode))

    def compile(self, module: Module) -> bytes:
        return compiler.binary(module, self.architecture)

    def load(self, binary: bytes) -> Any:
        return call("hipModuleLoadData", binary), binary  # HIP may read the image again, on a kernel's first launch

    def function(self, loaded: Any, name: bytes) -> int:
        return int(call("hipModuleGetFunction", loaded[0], name))

    def locate(self, address: int) -> tuple[int | None, int] | None:
        types = bindings().hipMemoryType
        with self.current():
            status, attributes = bindings().hipPointerGetAttributes(address)
            if status or attributes.type == types.hipMemoryTypeUnregistered:
                return None
            start, size = call("hipMemGetAddressRange", address)
        is_private = attributes.type == types.hipMemoryTypeDevice and not attributes.isManaged
        return attributes.device if is_private else None, int(start) + size - address

    def wait(self, stream: int | None) -> bool:
        with self.current():
            if stream is None:
                call("hipDeviceSynchronize")
            elif call("hipStreamIsCapturing", stream):
                return False
            else:
                call("hipStreamSynchronize", stream)
        return True

    def allocate(self, size: int) -> int:
        with self.beside_captures():
            return int(call("hipMalloc", max(size, 1)))

    def free(self, address: int) -> None:
        with self.beside_captures():
            call("hipFree", address)

    def upload(self, address: int, data: "NDArray[Any]") -> None:
        with self.beside_captures():
            call("hipMemcpyHtoD", address, data.ctypes.data, data.nbytes)

    def download(self, data: "NDArray[Any]", address: int) -> None:
        with self.current():
            call("hipMemcpyDtoH", data.ctypes.data, address, data.nbytes)
