"""An NVIDIA GPU as a device."""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from ... import kernels
from ...algorithms.composite.orthogonal import QR_FIRST
from ...algorithms.own import with_own
from ...errors import LibraryNotFoundError, UnsupportedError
from ...kernels.disk_cache import digest
from ...planning.algorithm import Algorithm
from ...planning.problems import Batched, Problem
from ...planning.recurrent import Footprint, Network, Rnn
from ...planning.sparse import Sparse
from ...raw import cublas, cuda
from ...runtime.libraries import CUDA_INSTALL
from ...runtime.pool import FIRST, SECOND, THIRD
from ...runtime.steps import Call
from ...tuning.ranking import ranked
from ...tuning.timings import Timings
from ...tuning.tuned import find_tuned
from ..gpu import gtsv2
from ..gpu.device import GpuDevice
from . import (
    blas,
    cholesky,
    compiler,
    cudnn_descriptors,
    eigen,
    geev,
    lu,
    orthogonal,
    recurrent,
    releases,
    sparse,
    svd,
)
from .driver import CudaDriver
from .handles import KINDS
from .recorder import CudaRecorder

MULTIPROCESSORS_AT = 96  # the offset of `sm.smCount` in a CUdevResource
VENDORS = [family.ALGORITHMS for family in (lu, cholesky, blas, orthogonal, eigen, geev, svd, gtsv2)]
ALGORITHMS = with_own(*VENDORS, last={"gesvd": (QR_FIRST,)})


class CudaDevice(GpuDevice):
    driver: CudaDriver
    kind = "cuda"
    kinds = KINDS
    runtime = cuda
    install = CUDA_INSTALL
    sparse_alignment = 16  # cuSPARSE 12 loads and stores those in vectors

    def __init__(self, driver: CudaDriver) -> None:
        super().__init__(driver, cuda.CU_STREAM_CAPTURE_MODE_RELAXED)
        self.pool.c.device, self.pool.c.multiprocessors_at = driver.index, MULTIPROCESSORS_AT

    def hooks(self) -> dict[str, Call]:
        calls = {
            "get_context": self.step(cuda.ctx_get_current, FIRST),
            "push_context": self.step(cuda.ctx_push_current, self.driver.context),
            "pop_context": self.step(cuda.ctx_pop_current, FIRST),
            "create_event": self.step(cuda.event_create, FIRST, cuda.CU_EVENT_DISABLE_TIMING),
            "create_stream": self.step(cuda.stream_create, FIRST, cuda.CU_STREAM_NON_BLOCKING),
            "create_urgent": self.step(cuda.stream_create_with_priority, FIRST, cuda.CU_STREAM_NON_BLOCKING, -1),
            "allocate_pinned": self.step(cuda.mem_host_alloc, FIRST, SECOND, 0),
            "free_pinned": self.step(cuda.mem_free_host, FIRST),
        }
        with suppress(UnsupportedError):  # drivers before CUDA 12.3 lack it
            calls["get_capture_id"] = self.step(cuda.stream_get_capture_info, FIRST, SECOND, THIRD, *[None] * 4)
            calls["get_capture_graph"] = self.step(
                cuda.stream_get_capture_info, FIRST, SECOND, None, THIRD, *[None] * 3
            )
            unordered = cuda.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
            calls["create_token"] = self.step(cuda.user_object_create, FIRST, SECOND, THIRD, 1, unordered)
            calls["give_token"] = self.step(
                cuda.graph_retain_user_object, FIRST, SECOND, 1, cuda.CU_GRAPH_USER_OBJECT_MOVE
            )
        with suppress(UnsupportedError):  # and those before 12.4 have no green contexts
            calls |= {
                "get_device": self.step(cuda.ctx_get_device, FIRST),
                "get_partition": self.step(cuda.stream_get_green_ctx, FIRST, SECOND),
                "describe_partition": self.step(
                    cuda.green_ctx_get_dev_resource, FIRST, SECOND, cuda.CU_DEV_RESOURCE_TYPE_SM
                ),
            }
        return calls | self.common_hooks()

    def read_version(self, library: str) -> tuple[int, ...]:
        parts = {name: ctypes.c_int() for name in (cublas.MAJOR_VERSION, cublas.MINOR_VERSION, cublas.PATCH_LEVEL)}
        for name, part in parts.items():
            self.call(KINDS[library].routines.get_property, type=name, value=ctypes.byref(part))
        version = tuple(part.value for part in parts.values())
        releases.require_usable(library, version, self.driver.release, self.driver.architecture)
        return version

    def compiler_version(self) -> tuple[str, str]:
        is_exposed = (
            releases.is_faulty_compiler(compiler.release()) and self.driver.release < releases.COMPILER_KEEPS_REGISTERS
        )
        return "nvrtc", compiler.version() + " (NVIDIA reports a rare miscompile, fixed in 13.2 Update 2)" * is_exposed

    def footprint(self, network: Network) -> Footprint:
        return cudnn_descriptors.footprint(self, network)

    def recorder(self, capturable: bool) -> CudaRecorder:
        return CudaRecorder(self, capturable)

    def algorithms(self, problem: Problem) -> Sequence[Algorithm]:
        if isinstance(problem, Rnn):
            return recurrent.ALGORITHMS
        if isinstance(problem, Sparse):
            return sparse.algorithms(problem)
        assert isinstance(problem, Batched)
        return ranked(problem, ALGORITHMS[problem.operation], self.driver.limits, self.driver.card, self.tuned)

    def tuning_versions(self) -> list[str]:
        """Of the software that the timings depend on: the own kernels, and the libraries."""
        return [
            digest(kernels.files().values()),
            *(str(self.version(name)) for name in ("cublas", "cusolver", "cusparse")),
        ]

    @cached_property
    def tuned(self) -> Timings | None:
        with suppress(LibraryNotFoundError, UnsupportedError):  # then it was tuned with other libraries
            if table := find_tuned(self.driver.describe(), self.tuning_versions):
                return Timings(table)
        return None
