"""Writes calls of rocSOLVER and rocBLAS as steps, with the caller's workspace in place of the handle's own."""

from typing import Any

import numpy as np

from ...errors import UnsupportedError, VendorError
from ...planning.algorithm import require
from ...planning.launches import Launch
from ...planning.views import View
from ...raw import hipsparse, rocblas
from ...runtime.builder import ALIGNMENT, make_call
from ...runtime.dtypes import NAMES, DType
from ...runtime.routines import Dispatcher, family_of
from ...runtime.steps import Address, Argument, Pack
from ..gpu.calls import UNSET, Scalars, SparseLibrary, VendorRecorder
from ..gpu.descriptors import sizes_from
from ..gpu.device import GpuDevice

MOST_WORK_ITEMS = 2**32 - 1  # along one axis of a grid

FILL = {True: rocblas.rocblas_fill_lower, False: rocblas.rocblas_fill_upper}
SIDE = {True: rocblas.rocblas_side_left, False: rocblas.rocblas_side_right}
TRANS = {
    "N": rocblas.rocblas_operation_none,
    "T": rocblas.rocblas_operation_transpose,
    "C": rocblas.rocblas_operation_conjugate_transpose,
}
DATA_TYPES = dict(
    zip(NAMES, (hipsparse.HIP_R_32F, hipsparse.HIP_R_64F, hipsparse.HIP_C_32F, hipsparse.HIP_C_64F), strict=True)
)
POINTER_MODES = {
    "rocblas": (rocblas.set_pointer_mode, rocblas.rocblas_pointer_mode_host, rocblas.rocblas_pointer_mode_device),
    "hipsparse": (
        hipsparse.set_pointer_mode,
        hipsparse.HIPSPARSE_POINTER_MODE_HOST,
        hipsparse.HIPSPARSE_POINTER_MODE_DEVICE,
    ),
}
QUERY_ANSWERS = (rocblas.rocblas_status_size_increased.name, rocblas.rocblas_status_size_unchanged.name)
QUERY_REFUSALS = (rocblas.rocblas_status_invalid_size.name, rocblas.rocblas_status_not_implemented.name)


def strided(name: str, view: View | None) -> dict[str, Argument]:
    """A batch of column-major matrices, by rocSOLVER's names. None is one that the routine does not touch."""
    address, ld, stride = (view.address, view.ld, view.stride) if view else (None, 1, 0)
    return {name: address, f"ld{name.lower()}": ld, f"stride{name}": stride}


class HipRecorder(VendorRecorder):
    sparse = SparseLibrary("hipsparse", "hipSPARSE", hipsparse, DATA_TYPES)
    pointer_modes = POINTER_MODES

    def __init__(self, device: GpuDevice, capturable: bool) -> None:
        super().__init__(device, capturable)
        if capturable and not device.driver.captures_cooperation:
            self.narrow(1)

    def want_stream(self) -> None:
        self.handle_of("rocblas")

    def add_launch(self, launch: Launch, task: Pack) -> None:
        items = int(launch.grid[0]) * launch.threads
        require(items <= MOST_WORK_ITEMS, f"{launch.entry} needs {items} threads; HIP takes at most {MOST_WORK_ITEMS}")
        super().add_launch(launch, task)

    def roc(
        self, dispatcher: Dispatcher, dtype: DType, scalars: Scalars | None = None, /, **arguments: Argument
    ) -> None:
        """Call a routine of either library: they share a handle, and the way to ask for and give a workspace."""
        handle, scalars = self.handle_of("rocblas"), scalars or {}
        self.device.version(family_of(dispatcher).library)
        ones = {name: np.ones(1, kind) for name, (_, kind) in scalars.items()}
        size = max(self._workspace_size(dispatcher, dtype, arguments | ones), ALIGNMENT)  # 0 would let it allocate
        with self.scope(), self.scalars("rocblas", scalars) as addresses:
            self.call(rocblas.set_workspace, handle=handle, addr=self.scratch(size), size=size)
            self.call(dispatcher, dtype, handle=handle, **arguments, **addresses)

    def roc_allocating(self, dispatcher: Dispatcher, dtype: DType, /, **arguments: Argument) -> None:
        """Let a routine that blocks the host allocate for itself. Setting no workspace again frees what it took."""
        handle = self.handle_of("rocblas")
        self.call(rocblas.set_workspace, handle=handle, addr=None, size=0)
        self.call(dispatcher, dtype, handle=handle, **arguments)
        self.call(rocblas.set_workspace, handle=handle, addr=None, size=0)

    def _workspace_size(self, dispatcher: Dispatcher, dtype: DType, arguments: dict[str, Any]) -> int:
        """Between the start and the stop of a query, a routine computes nothing, and notes what it would need."""
        question = {name: UNSET if isinstance(value, Address) else value for name, value in arguments.items()}
        symbol = make_call(self.library, dispatcher, dtype, question | {"handle": None}).routine.symbol
        with self.device.borrow("rocblas", None) as handle:
            self.device.call(rocblas.set_pointer_mode, handle=handle, pointer_mode=rocblas.rocblas_pointer_mode_host)
            self.device.call(rocblas.start_size_query, handle=handle)
            try:
                self.device.call(dispatcher, dtype, handle=handle, **question)
            except VendorError as error:
                if error.status in QUERY_REFUSALS:
                    raise UnsupportedError(f"{symbol} refuses these sizes: {error.status}") from error
                if error.status not in QUERY_ANSWERS:
                    raise
            finally:
                [size] = sizes_from(self.device, rocblas.stop_size_query, "size", handle=handle)
        return size
