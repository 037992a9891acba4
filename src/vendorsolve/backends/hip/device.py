"""An AMD GPU as a device."""

import ctypes
from collections.abc import Sequence

from ...algorithms.own import with_own
from ...planning.algorithm import Algorithm, require
from ...planning.direct import Direct
from ...planning.problems import Problem
from ...planning.recurrent import Footprint, Network
from ...raw import hip, hipsparse, miopen, rocblas, rocsolver
from ...runtime.libraries import ROCM_INSTALL
from ...runtime.pool import FIRST, SECOND, THIRD
from ...runtime.steps import Call
from ...tuning.ranking import ranked
from ..gpu import gtsv2
from ..gpu.descriptors import Settings, made, sizes_from
from ..gpu.device import GpuDevice, Kind
from ..gpu.driver import GpuDriver
from . import blas, compiler, factorisations, recurrent, sparse, spectral
from .recorder import HipRecorder

# A new rocBLAS handle has a workspace of its own, and a used one still points to its last run's.
ROCBLAS = Kind(
    0, rocblas, 32 << 20, (4, 5), ((rocblas.set_pointer_mode, rocblas.rocblas_pointer_mode_host),),
    preparation=(rocblas.set_workspace, None, 0),
)  # fmt: skip
# The sizes are allowances, not measurements.
KINDS = {
    "rocblas": ROCBLAS,
    "rocsolver": ROCBLAS._replace(majors=(3,)),
    "hipsparse": Kind(
        1, hipsparse, 2 << 20, (3, 4), ((hipsparse.set_pointer_mode, hipsparse.HIPSPARSE_POINTER_MODE_HOST),)
    ),
    "miopen": Kind(2, miopen, 64 << 20, (3,)),
}
ALGORITHMS = with_own(*(family.ALGORITHMS for family in (factorisations, blas, spectral, gtsv2, sparse, recurrent)))


class HipDevice(GpuDevice):
    kind = "hip"
    kinds = KINDS
    runtime = hip
    install = ROCM_INSTALL
    trusts_own_kernels = False  # they have not run on AMD hardware

    def __init__(self, driver: GpuDriver) -> None:
        super().__init__(driver, hip.hipStreamCaptureModeRelaxed)

    def hooks(self) -> dict[str, Call]:
        return self.common_hooks() | {
            "get_context": self.step(hip.get_device, FIRST),
            "push_context": self.step(hip.set_device, self.index),
            "pop_context": self.step(hip.set_device, SECOND),
            "get_capture_id": self.step(hip.stream_get_capture_info, FIRST, SECOND, THIRD),
            "create_event": self.step(hip.event_create, FIRST, hip.hipEventDisableTiming),
            "create_stream": self.step(hip.stream_create, FIRST, hip.hipStreamNonBlocking),
        }

    def read_version(self, library: str) -> tuple[int, ...]:
        if library == "miopen":
            return tuple(sizes_from(self, miopen.get_version, "major", "minor", "patch"))
        if library == "hipsparse":
            number = ctypes.c_int()
            with self.driver.beside_captures(), made(self, Settings(hipsparse.create, hipsparse.destroy)) as handle:
                self.call(hipsparse.get_version, handle=handle, version=ctypes.byref(number))
            return number.value // 100_000, number.value // 100 % 1000, number.value % 100
        text = ctypes.create_string_buffer(256)
        self.call((rocblas if library == "rocblas" else rocsolver).get_version_string, buf=text, len=len(text))
        return tuple(map(int, text.value.split(b".")[:3]))

    def compiler_version(self) -> tuple[str, str]:
        return "hiprtc", compiler.version()

    def footprint(self, network: Network) -> Footprint:
        return recurrent.footprint(self, network)

    def recorder(self, capturable: bool) -> HipRecorder:
        return HipRecorder(self, capturable)

    def algorithms(self, problem: Problem) -> Sequence[Algorithm]:
        require(problem.operation in ALGORITHMS, f"ROCm has no routine for {problem.operation}; a cuda device has")
        every = ALGORITHMS[problem.operation]
        return ranked(problem, every, self.driver.limits) if isinstance(problem, Direct) else every
