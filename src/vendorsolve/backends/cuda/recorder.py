"""Writes calls of NVIDIA's libraries as steps, with their workspaces."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import UnsupportedError, VendorError
from ...raw import cublas, cuda, cusolver, cusparse
from ...runtime.builder import make_call
from ...runtime.dtypes import INT32, NAMES, DType
from ...runtime.routines import INT_MAX, Dispatcher, family_of
from ...runtime.steps import PACK_LIST, STREAM, Address, Argument, Call, Constant, Deferred, Load, Pack
from ..algorithm import require
from ..gpu.recorder import GpuRecorder, Launch
from ..problems import Problem, Scalar
from ..wrappers import P, one_by_one
from .descriptors import Settings, made, parameter_names
from .handles import KINDS

if TYPE_CHECKING:
    from .device import CudaDevice

THREAD_LANES, STREAM_LANES = 16, 8
LANE_ELEMENTS = 2048**2  # matrices this large need few neighbours to fill the card
BLAS_WORKSPACE = 32 << 20  # what cuBLAS's manual advises for Hopper
SMALL_BLAS_WORKSPACE = 1 << 20

UPLO = {True: cublas.CUBLAS_FILL_MODE_LOWER, False: cublas.CUBLAS_FILL_MODE_UPPER}
SIDE = {True: cublas.CUBLAS_SIDE_LEFT, False: cublas.CUBLAS_SIDE_RIGHT}
TRANS = {"N": cublas.CUBLAS_OP_N, "T": cublas.CUBLAS_OP_T, "C": cublas.CUBLAS_OP_C}
JOB = {True: cusolver.CUSOLVER_EIG_MODE_VECTOR, False: cusolver.CUSOLVER_EIG_MODE_NOVECTOR}
DATA_TYPES = dict(
    zip(NAMES, (cusolver.CUDA_R_32F, cusolver.CUDA_R_64F, cusolver.CUDA_C_32F, cusolver.CUDA_C_64F), strict=True)
)


DEFAULTS = Settings(cusolver.create_params, cusolver.destroy_params)
POINTER_MODES = {  # the setter, then the modes for scalars on the host and on the device
    "cublas": (cublas.set_pointer_mode, cublas.CUBLAS_POINTER_MODE_HOST, cublas.CUBLAS_POINTER_MODE_DEVICE),
    "cusparse": (cusparse.set_pointer_mode, cusparse.CUSPARSE_POINTER_MODE_HOST, cusparse.CUSPARSE_POINTER_MODE_DEVICE),
}


class CudaRecorder(GpuRecorder):
    device: "CudaDevice"

    def __init__(self, device: "CudaDevice", capturable: bool) -> None:
        super().__init__(device, capturable, device.driver.limits)

    def add_launch(self, launch: Launch, task: Pack) -> None:
        load = partial(self.device.driver.kernel, launch.module, launch.entry)
        x, y, z = launch.grid
        self.call_packed(
            cuda.launch_kernel, task, f=Deferred(load, launch.entry, launch.module),
            gridDimX=x, gridDimY=y, gridDimZ=z, blockDimX=launch.threads, blockDimY=1, blockDimZ=1,
            sharedMemBytes=launch.shared_bytes, hStream=STREAM, kernelParams=PACK_LIST, extra=None,
        )  # fmt: skip

    def clear(self, address: Address, size: int) -> None:
        self.call(cuda.memset_d8_async, dstDevice=address, uc=0, N=size, hStream=STREAM)

    def each(self, p: P, threaded: bool = False) -> AbstractContextManager[P]:
        """One matrix at a time, over lanes. Threads suit routines that block the host or launch many kernels."""
        lanes = THREAD_LANES if threaded else STREAM_LANES
        return one_by_one(p, self, lanes if p.a.rows * p.a.cols < LANE_ELEMENTS else lanes // 2, threaded)

    def handle_of(self, library: str) -> Address:
        self.device.version(library)
        return self.handle(KINDS[library].number, library)

    def status(self) -> Address:
        """Room for an `info` that could only report a bad argument."""
        return self.matrices(INT32, 1, 1).address

    def slot(self, settings: Settings) -> Load:
        """The object, made once for each frame."""
        slot = self.descriptor(settings.create, settings.destroy, **settings.arguments)
        for setter, name, value in settings.values:
            setting: dict[str, Argument] = {parameter_names(setter)[0]: slot, name: value}
            self.configure(setter, **setting)
        return slot

    @contextmanager
    def scalars(self, library: str, values: dict[str, tuple[Scalar, DType]]) -> Iterator[dict[str, Argument]]:
        """The scalars' addresses. One pointer mode covers them all, so they are all on the host or on the device."""
        handle, (setter, host_mode, device_mode) = self.handle_of(library), POINTER_MODES[library]
        on_device = any(isinstance(scalar, Address) for scalar, _ in values.values())
        if values:
            self.call(setter, handle=handle, mode=device_mode if on_device else host_mode)
        yield {
            name: self.on_device(scalar, dtype)
            if on_device
            else Constant(np.array(scalar, dtype).tobytes(), str(scalar))
            for name, (scalar, dtype) in values.items()
        }
        if on_device:
            self.call(setter, handle=handle, mode=host_mode)

    def blas(
        self, dispatcher: Dispatcher, p: Problem, scalars: dict[str, tuple[Scalar, DType]], /, **arguments: Argument
    ) -> None:
        handle = self.handle_of("cublas")
        # Without the caller's workspace cuBLAS allocates during a capture. cublasSetStream forgets it, on every run.
        size = BLAS_WORKSPACE if p.order >= 256 else SMALL_BLAS_WORKSPACE
        with self.scalars("cublas", scalars) as addresses:
            self.call(cublas.set_workspace, handle=handle, workspace=self.scratch(size), workspaceSizeInBytes=size)
            self.call(dispatcher, p.dtype, handle=handle, **arguments, **addresses)

    def solver(
        self, dispatcher: Dispatcher, dtype: DType, settings: Settings = DEFAULTS, /, **arguments: Argument
    ) -> Call:
        """Call a cuSOLVER routine, with its handle, parameter object, data types and the workspace it asks for."""
        family, names = family_of(dispatcher), parameter_names(dispatcher, dtype)
        require(
            not (self.capturable and family.blocks_host), f"{family.name} blocks the host, so it cannot be captured"
        )
        arguments["handle"] = self.handle_of("cusolver")
        for name in names:
            if name.startswith("dataType") or name == "computeType":
                arguments.setdefault(name, DATA_TYPES[dtype])
        if "params" in names:
            arguments["params"] = self.slot(settings)
        if query := getattr(cusolver, f"{family.name}_buffer_size", None):
            sizes = self._workspace_sizes(query, dtype, settings, arguments)
            arguments.update(sizes)
            on_device = sizes.pop("workspaceInBytesOnDevice", None)
            size = max(sizes.values()) * dtype.itemsize if on_device is None else on_device
            arguments["work"] = arguments["Workspace"] = arguments["bufferOnDevice"] = work = self.scratch(size)
            if on_device is None:
                arguments["lwork"] = arguments["Lwork"] = size // dtype.itemsize
            else:
                arguments["bufferOnHost"] = self.host_scratch(sizes["workspaceInBytesOnHost"])
            if settings.zeroes_workspace:
                self.clear(work, size)
        return self.call(dispatcher, dtype, **{name: arguments[name] for name in names})

    def _workspace_sizes(
        self, query: Dispatcher, dtype: DType, settings: Settings, arguments: dict[str, Argument]
    ) -> dict[str, int]:
        names = parameter_names(query, dtype)
        answers = {
            name: (ctypes.c_size_t if "Bytes" in name else ctypes.c_int)() for name in names if name not in arguments
        }
        question: dict[str, Any] = {name: ctypes.byref(answer) for name, answer in answers.items()}
        question |= {
            name: None if isinstance(v, Address | Load) else v for name, v in arguments.items() if name in names
        }
        self.ask("cusolver", query, dtype, **question | ({"params": settings} if "params" in names else {}))
        sizes = {name: answer.value for name, answer in answers.items()}
        if not all(0 <= size < 1 << 56 for size in sizes.values()):
            raise UnsupportedError(
                f"{family_of(query).routine(dtype).symbol} overflows its limit of {INT_MAX} elements"
            )
        return sizes

    def ask(self, library: str, query: Dispatcher, dtype: DType | None, /, **question: Any) -> None:
        """Call a query now, with a handle, and with an object made for each argument that is `Settings`."""
        question["handle"] = None
        symbol = make_call(self.library, query, dtype, question).routine.symbol  # refuses a size that does not fit
        with ExitStack() as stack:
            question["handle"] = stack.enter_context(self.device.borrow(library, None))
            try:
                question |= {
                    k: stack.enter_context(made(self.device, v)) for k, v in question.items() if isinstance(v, Settings)
                }
                self.device.call(query, dtype, **question)
            except VendorError as error:
                if error.status.endswith(("INVALID_VALUE", "NOT_SUPPORTED")):
                    raise UnsupportedError(
                        f"{symbol} refuses these types or sizes; it takes about {INT_MAX} elements"
                    ) from error
                raise


def require_countable(*elements: int) -> None:
    """The routines that take `int` sizes also index with them."""
    require(max(elements) <= INT_MAX, f"it spans {max(elements)} elements; the 32-bit routine takes at most {INT_MAX}")
