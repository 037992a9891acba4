"""Writes cuSOLVER and cuBLAS calls as steps, with their workspaces."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...errors import UnsupportedError, VendorError
from ...raw import cublas, cuda, cusolver
from ...runtime.builder import make_call
from ...runtime.dtypes import INT32, NAMES, DType
from ...runtime.routines import Dispatcher, family_of
from ...runtime.steps import PACK_LIST, STREAM, Address, Argument, Call, Constant, Deferred, Load, Pack
from ..algorithm import require
from ..gpu.recorder import GpuRecorder, Launch
from ..problems import Problem, Scalar
from ..wrappers import P, one_by_one
from .handles import KINDS

if TYPE_CHECKING:
    from .device import CudaDevice

INT_MAX = 2**31 - 1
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


class Settings(NamedTuple):
    """One of cuSOLVER's opaque parameter objects: how it is made and freed, and what is set in it."""

    create: Dispatcher
    destroy: Dispatcher
    values: tuple[tuple[Dispatcher, str, float], ...] = ()  # setter, its parameter, the value
    zeroes_workspace: bool = False


DEFAULTS = Settings(cusolver.create_params, cusolver.destroy_params)


@cache
def parameter_names(dispatcher: Dispatcher, dtype: DType) -> list[str]:
    return [name for name, _, _ in family_of(dispatcher).routine(dtype).parameters]


class CudaRecorder(GpuRecorder):
    device: "CudaDevice"

    def __init__(self, device: "CudaDevice", capturable: bool) -> None:
        super().__init__(device, capturable, device.driver.limits)

    def add_launch(self, launch: Launch, task: Pack) -> None:
        load = partial(self.device.driver.kernel, launch.module, launch.entry, launch.shared_bytes)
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

    def blas(
        self, dispatcher: Dispatcher, p: Problem, scalars: dict[str, tuple[Scalar, DType]], /, **arguments: Argument
    ) -> None:
        handle = self.handle_of("cublas")
        # One pointer mode covers all of a call's scalars.
        on_device = any(isinstance(scalar, Address) for scalar, _ in scalars.values())
        for name, (scalar, dtype) in scalars.items():
            constant = None if on_device else Constant(np.array(scalar, dtype).tobytes(), str(scalar))
            arguments[name] = constant or self.on_device(scalar, dtype)
        if scalars:
            mode = cublas.CUBLAS_POINTER_MODE_DEVICE if on_device else cublas.CUBLAS_POINTER_MODE_HOST
            self.call(cublas.set_pointer_mode, handle=handle, mode=mode)
        # Without the caller's workspace cuBLAS allocates during a capture. cublasSetStream forgets it, on every run.
        size = BLAS_WORKSPACE if p.order >= 256 else SMALL_BLAS_WORKSPACE
        self.call(cublas.set_workspace, handle=handle, workspace=self.scratch(size), workspaceSizeInBytes=size)
        self.call(dispatcher, p.dtype, handle=handle, **arguments)
        if on_device:
            self.call(cublas.set_pointer_mode, handle=handle, mode=cublas.CUBLAS_POINTER_MODE_HOST)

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
            arguments["params"] = slot = self.descriptor(settings.create, settings.destroy)
            for setter, name, value in settings.values:
                setting: dict[str, Argument] = {name: value}
                self.configure(setter, info=slot, **setting)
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
        symbol = make_call(self.library, query, dtype, question).routine.symbol  # refuses a size that does not fit
        with ExitStack() as stack:
            question["handle"] = stack.enter_context(self.device.borrow("cusolver", None))
            if "params" in names:
                question["params"] = stack.enter_context(self._made(settings))
            try:
                self.device.call(query, dtype, **question)
            except VendorError as error:
                if error.status.endswith(("INVALID_VALUE", "NOT_SUPPORTED")):
                    raise UnsupportedError(
                        f"{symbol} refuses these sizes; its limit is about {INT_MAX} elements"
                    ) from error
                raise
        sizes = {name: answer.value for name, answer in answers.items()}
        require(
            all(0 <= size < 1 << 56 for size in sizes.values()), f"{symbol} overflows its limit of {INT_MAX} elements"
        )
        return sizes

    @contextmanager
    def _made(self, settings: Settings) -> Iterator[int | None]:
        made = ctypes.c_void_p()
        [name] = parameter_names(settings.create, INT32)
        self.device.call(settings.create, **{name: ctypes.byref(made)})
        try:
            for setter, parameter, value in settings.values:
                self.device.call(setter, **{name: made, parameter: value})
            yield made.value
        finally:
            self.device.call(settings.destroy, **{name: made})


def require_countable(*elements: int) -> None:
    """The routines that take `int` sizes also index with them."""
    require(max(elements) <= INT_MAX, f"it spans {max(elements)} elements; the 32-bit routine takes at most {INT_MAX}")
