"""What the examples share: reading a matrix, and memory, which on a GPU comes from cuda-python or hip-python."""

import sys
from contextlib import ExitStack

import numpy as np
import scipy.io
import scipy.sparse

import vendorsolve as vs


class HostMemory(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: dict[int, np.ndarray] = {}

    def put(self, data: bytes) -> int:
        block = np.frombuffer(bytearray(data), np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def reserve(self, size: int) -> int:
        return self.put(bytes(size + 1))

    def get(self, address: int, dtype: np.dtype, count: int) -> np.ndarray:
        return np.frombuffer(self.blocks[address], dtype, count)


class GpuMemory(ExitStack):
    def __init__(self, device: vs.Device) -> None:
        super().__init__()
        if device.kind == "cuda":
            from cuda.bindings import driver

            self.driver, self.prefix, self.allocate, self.free = driver, "cu", "cuMemAlloc", "cuMemFree"
            self.call("cuCtxSetCurrent", self.call("cuDevicePrimaryCtxRetain", self.call("cuDeviceGet", device.index)))
        else:
            from rocm.bindings import hip

            self.driver, self.prefix, self.allocate, self.free = hip, "hip", "hipMalloc", "hipFree"
            self.call("hipSetDevice", device.index)

    def call(self, routine: str, *arguments):
        status, *results = getattr(self.driver, routine)(*arguments)
        if status:
            sys.exit(f"{routine} failed with {status.name}")
        return results[0] if results else None

    def reserve(self, size: int):
        pointer = self.call(self.allocate, size + 1)
        self.callback(self.call, self.free, pointer)
        return pointer

    def put(self, data: bytes):
        pointer = self.reserve(len(data))
        self.write(pointer, data)
        return pointer

    def write(self, pointer, data: bytes) -> None:
        self.call(f"{self.prefix}MemcpyHtoD", pointer, data, len(data))

    def get(self, pointer, dtype: np.dtype, count: int) -> np.ndarray:
        """Waits for the default stream."""
        values = np.empty(count, dtype)
        self.call(f"{self.prefix}MemcpyDtoH", values.ctypes.data, pointer, values.nbytes)
        return values


def memory_of(device: vs.Device) -> HostMemory | GpuMemory:
    return HostMemory() if device.kind == "cpu" else GpuMemory(device)


def read_square(path: str):
    """A Matrix Market file, as a sparse array of float64 or complex128."""
    try:
        matrix = scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False))
    except (OSError, ValueError, MemoryError) as error:
        sys.exit(f"cannot read {path}: {error}")
    if matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        sys.exit(f"the matrix is {matrix.shape[0]} × {matrix.shape[1]}; it must be square and not empty")
    if not np.isfinite(matrix.data).all():
        sys.exit("the matrix has entries that are not finite")
    return matrix.astype(np.promote_types(matrix.dtype, np.float64))
