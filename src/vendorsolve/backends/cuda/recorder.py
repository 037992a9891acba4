"""Writes calls of NVIDIA's libraries as steps, with their workspaces."""

import ctypes
import os
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from ...errors import UnsupportedError
from ...planning.algorithm import Algorithm, require
from ...planning.compound import Lstsq, Pinv
from ...planning.problems import Batched, Gemm, Gesvd, Problem
from ...raw import cublas, cusolver, cusparse
from ...runtime.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT32, NAMES, DType, real_of
from ...runtime.routines import INT_MAX, Dispatcher, family_of, parameter_names
from ...runtime.steps import Address, Argument, Call, Load
from ..gpu.calls import Scalars, SparseLibrary, VendorRecorder
from ..gpu.descriptors import Settings
from ..gpu.device import GpuDevice

BLAS_WORKSPACE = 32 << 20  # what cuBLAS's manual advises for Hopper
SMALL_BLAS_WORKSPACE, LARGE_ORDER = 1 << 20, 256  # problems below that order get the small one
LONG_SUM = 1024  # terms, from which cuBLAS splits one product's sums over the card, if it has room
SHORTEST_PART = 128  # terms, of such a split
DEEP = 1.5  # k / min(m, n), from which splitting the sums pays
LEAST_BLAS_WORKSPACE = 64 << 10  # the manual asks for 16 KiB
# Bytes of the caller's matrix from which it gets a whole BLAS_WORKSPACE. An SVD must stay within 8 times its input.
ROOMY_BYTES, ROOMY_SVD_BYTES = 4 << 20, 16 << 20
SVD_WORKSPACE = 6  # times one matrix; a larger batch gets as much as itself
FILLING_ELEMENTS = 2 << 20  # of C, from which a product fills the card without splitting its sums

ABSURD_SIZE = 1 << 56  # bytes; only a query that has overflowed asks for so many

UPLO = {True: cublas.CUBLAS_FILL_MODE_LOWER, False: cublas.CUBLAS_FILL_MODE_UPPER}
SIDE = {True: cublas.CUBLAS_SIDE_LEFT, False: cublas.CUBLAS_SIDE_RIGHT}
TRANS = {"N": cublas.CUBLAS_OP_N, "T": cublas.CUBLAS_OP_T, "C": cublas.CUBLAS_OP_C}
JOB = {True: cusolver.CUSOLVER_EIG_MODE_VECTOR, False: cusolver.CUSOLVER_EIG_MODE_NOVECTOR}
DATA_TYPES = dict(
    zip(NAMES, (cusolver.CUDA_R_32F, cusolver.CUDA_R_64F, cusolver.CUDA_C_32F, cusolver.CUDA_C_64F), strict=True)
)
NARROW_TYPES = {
    FLOAT16: cusparse.CUDA_R_16F,
    BFLOAT16: cusparse.CUDA_R_16BF,
    INT8: cusparse.CUDA_R_8I,
    INT32: cusparse.CUDA_R_32I,
}

DEFAULTS = Settings(cusolver.create_params, cusolver.destroy_params)
POINTER_MODES = {
    "cublas": (cublas.set_pointer_mode, cublas.CUBLAS_POINTER_MODE_HOST, cublas.CUBLAS_POINTER_MODE_DEVICE),
    "cusparse": (cusparse.set_pointer_mode, cusparse.CUSPARSE_POINTER_MODE_HOST, cusparse.CUSPARSE_POINTER_MODE_DEVICE),
}
ADDRESSES = {Address, Load}


class Solver(NamedTuple):
    """What is the same in every call of a cuSOLVER routine."""

    takes_params: bool
    types: Mapping[str, Argument]  # the usual values of its data type parameters
    query: Dispatcher | None


@cache
def solver_of(dispatcher: Dispatcher, dtype: DType) -> Solver:
    names = parameter_names(dispatcher, dtype)
    types = {name: DATA_TYPES[dtype] for name in names if name.startswith("dataType") or name == "computeType"}
    return Solver("params" in names, types, getattr(cusolver, f"{family_of(dispatcher).name}_buffer_size", None))


def _blas_workspace(p: Batched, is_roomy: bool) -> int:
    """A product needs room only for the parts of its sums, which are split if they are long and the result is small."""
    batch, is_large = int(p.batch), p.order >= LARGE_ORDER
    if not isinstance(p, Gemm):
        wanted = p.matrix_bytes * batch // 2 * is_large
    else:
        rows, cols, terms = int(p.c.rows), int(p.c.cols), int(p.a.cols)
        if batch * rows * cols >= FILLING_ELEMENTS or terms < DEEP * min(rows, cols):
            return LEAST_BLAS_WORKSPACE
        if is_roomy and batch == 1 and p.dtype == FLOAT32:  # its quickest kernels for these want all of it
            return BLAS_WORKSPACE
        parts = min(p.c.matrix_bytes * (terms // SHORTEST_PART), max(p.a.matrix_bytes, p.b.matrix_bytes))
        wanted = batch * parts * (is_large or (batch == 1 and terms >= LONG_SUM))
    return min(max(wanted, SMALL_BLAS_WORKSPACE), BLAS_WORKSPACE)


class CudaRecorder(VendorRecorder):
    # Given a null buffer, cuSPARSE 12.6's SpMM of a CSR matrix kills the context, even where it asked for none.
    sparse = SparseLibrary("cusparse", "cuSPARSE", cusparse, {**DATA_TYPES, **NARROW_TYPES}, least_buffer=256)
    pointer_modes = POINTER_MODES

    def __init__(self, device: GpuDevice, capturable: bool) -> None:
        super().__init__(device, capturable)
        self._defaults: Load | None = None
        self._is_roomy: bool | None = None

    def record(self, algorithm: Algorithm, problem: Problem) -> None:
        if self._is_roomy is None:  # the first problem is the caller's
            if isinstance(problem, Gesvd | Lstsq | Pinv):
                self._is_roomy = problem.a.matrix_bytes >= ROOMY_SVD_BYTES
                self.allowance = max(SVD_WORKSPACE, int(problem.batch)) * problem.a.matrix_bytes
            else:
                self._is_roomy = isinstance(problem, Batched) and problem.a.matrix_bytes >= ROOMY_BYTES
        super().record(algorithm, problem)

    def want_stream(self) -> None:
        self.handle_of("cublas")

    def _parameters(self, settings: Settings) -> Load:
        """The routines only read the default parameter object, so all calls on a strand share one."""
        if settings is not DEFAULTS:
            return self.slot(settings)
        self._defaults = self._defaults or self.slot(DEFAULTS)
        return self._defaults

    def status(self) -> Address:
        """Room for an `info` that could only report a bad argument."""
        return self.matrices(INT32, 1, 1).address

    def blas(self, dispatcher: Dispatcher, p: Batched, scalars: Scalars, /, **arguments: Argument) -> None:
        handle = self.handle_of("cublas")
        # Without the caller's workspace cuBLAS allocates during a capture. cublasSetStream forgets it, on every run.
        # The calls follow each other on the stream, so the scope lets them all use the same memory.
        size = _blas_workspace(p, bool(self._is_roomy))
        with self.scope(), self.scalars("cublas", scalars) as addresses:
            self.call(cublas.set_workspace, handle=handle, workspace=self.scratch(size), workspaceSizeInBytes=size)
            # That variable makes cuBLAS round single precision to TF32, in every mode but the pedantic one.
            is_overridden = os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0" and real_of(p.dtype).itemsize == 4
            if is_overridden:
                self.call_in_order(cublas.set_math_mode, handle, cublas.CUBLAS_PEDANTIC_MATH)
            self.call(dispatcher, p.dtype, handle=handle, **arguments, **addresses)
            if is_overridden:
                self.call_in_order(cublas.set_math_mode, handle, cublas.CUBLAS_DEFAULT_MATH)

    def solver(
        self, dispatcher: Dispatcher, dtype: DType, settings: Settings = DEFAULTS, /, **arguments: Argument
    ) -> Call:
        """Call a cuSOLVER routine, with its handle, parameter object, data types and the workspace it asks for."""
        takes_params, types, query = solver_of(dispatcher, dtype)
        if self.capturable:
            family = family_of(dispatcher)
            require(not family.blocks_host, f"{family.name} blocks the host, so it cannot be captured")
        arguments = {**types, **arguments, "handle": self.handle_of("cusolver")}
        if takes_params:
            arguments["params"] = self._parameters(settings)
        if query:
            sizes = self._workspace_sizes(query, dtype, settings, arguments)
            arguments.update(sizes)
            on_device = sizes.get("workspaceInBytesOnDevice")
            size = max(sizes.values()) * dtype.itemsize if on_device is None else on_device
            arguments["work"] = arguments["Workspace"] = arguments["bufferOnDevice"] = work = self.scratch(size)
            if on_device is None:
                arguments["lwork"] = arguments["Lwork"] = size // dtype.itemsize
            else:
                arguments["bufferOnHost"] = self.host_scratch(sizes["workspaceInBytesOnHost"])
            if settings.zeroes_workspace:
                self.clear(work, size)
        return self.call(dispatcher, dtype, **arguments)

    def _workspace_sizes(
        self, query: Dispatcher, dtype: DType, settings: Settings, arguments: dict[str, Argument]
    ) -> dict[str, int]:
        question = {
            name: None if type(arguments[name]) in ADDRESSES else arguments[name]
            for name in parameter_names(query, dtype)
            if name in arguments
        }
        tunings = [(setter, *values.values()) for setter, values in settings.values]
        key = query, dtype, *question.values(), *tunings
        return self.device.remembered(key, lambda: self._ask_sizes(query, dtype, settings, question))

    def _ask_sizes(self, query: Dispatcher, dtype: DType, settings: Settings, given: dict[str, Any]) -> dict[str, int]:
        names = parameter_names(query, dtype)
        answers = {
            name: (ctypes.c_size_t if "Bytes" in name else ctypes.c_int)() for name in names if name not in given
        }
        question = given | {name: ctypes.addressof(answer) for name, answer in answers.items()}
        self.questions.ask("cusolver", query, dtype, **question | ({"params": settings} if "params" in names else {}))
        sizes = {name: answer.value for name, answer in answers.items()}
        if not all(0 <= size < ABSURD_SIZE for size in sizes.values()):
            raise UnsupportedError(
                f"{family_of(query).routine(dtype).symbol} overflows its limit of {INT_MAX} elements"
            )
        return sizes
