"""The CPU as a device."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._ffi import ffi
from ...algorithms.composite import compound
from ...algorithms.composite.orthogonal import QR
from ...algorithms.composite.sparse import CONVERSIONS, DIRECT
from ...planning.algorithm import Algorithm, require
from ...planning.device import Device
from ...planning.problems import Problem
from ...raw import cblas, host
from ...runtime.builder import make_call
from ...runtime.dtypes import DType, real_of
from ...runtime.pool import FIRST, Pool
from . import factorisations, multifrontal, schur, spectral, structured, tridiagonal
from .orders import TAKING_ORDERS, with_orders
from .recorder import CpuRecorder

# OpenBLAS ends the process when more than 64 calls are inside it at once. Its own threads count too.
MAX_CALLERS = 32
DENSE = {**factorisations.ALGORITHMS, **spectral.ALGORITHMS, **schur.ALGORITHMS, **tridiagonal.ALGORITHMS, "qr": QR}
DENSE |= structured.ALGORITHMS
DENSE |= {operation: tuple(map(with_orders, DENSE[operation])) for operation in TAKING_ORDERS}
ALGORITHMS = {name: tuple(each._replace(takes_any_batch=True) for each in DENSE[name]) for name in DENSE}
ALGORITHMS |= {**compound.ALGORITHMS, **multifrontal.ALGORITHMS, **CONVERSIONS, "spmv": (DIRECT,), "spmm": (DIRECT,)}


class HostMemory:
    def __init__(self) -> None:
        self._blocks: dict[int, NDArray[np.uint8]] = {}

    def allocate(self, size: int) -> int:
        block = np.empty(size + 1, np.uint8)
        self._blocks[block.ctypes.data] = block
        return int(block.ctypes.data)

    def free(self, address: int) -> None:
        del self._blocks[address]

    def upload(self, address: int, data: NDArray[Any]) -> None:
        ffi.memmove(ffi.cast("void *", address), data, data.nbytes)

    def download(self, data: NDArray[Any], address: int) -> None:
        ffi.memmove(data, ffi.cast("void *", address), data.nbytes)


class CpuDevice(Device):
    name = kind = "cpu"
    index = 0
    is_host = True
    batch_classes = 1  # only the number of threads depends on the batch

    def __init__(self) -> None:
        super().__init__()
        threads = {
            "get_threads": make_call(self.library, cblas.get_num_threads, None, {}).function,
            "set_threads": make_call(self.library, cblas.set_num_threads, None, {"num_threads": 1}).function,
        }
        hooks = {
            "count_threads": make_call(self.library, host.count_blas_threads, None, {**threads, "count": FIRST}),
            "begin_threads": make_call(self.library, host.begin_serial_blas, None, {**threads}),
            "end_threads": make_call(self.library, host.end_serial_blas, None, {**threads}),
        }
        # A handle here is only a permit to call OpenBLAS.
        self.pool = Pool(hooks, max_bytes=0, max_handles=MAX_CALLERS)
        self.memory, self.total_bytes = HostMemory(), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        # Each run takes no more of them than OpenBLAS has threads then, which heeds OMP_NUM_THREADS and the like.
        self.cores = len(os.sched_getaffinity(0))

    def alignment(self, dtype: DType) -> int:
        return real_of(dtype).itemsize

    def check_address(self, name: str, address: int, size: int) -> None:
        """The host has no driver to ask."""

    def recorder(self, capturable: bool) -> CpuRecorder:
        return CpuRecorder(self, capturable, self.cores)

    def algorithms(self, problem: Problem) -> Sequence[Algorithm]:
        require(problem.operation in ALGORITHMS, f"the cpu has no {problem.operation}; a cuda device has")
        return ALGORITHMS[problem.operation]

    def components(self) -> list[tuple[str, str]]:
        from importlib.metadata import version

        return [("OpenBLAS", f"{version('scipy-openblas32')}, {min(cblas.get_num_threads(), self.cores)} threads")]
