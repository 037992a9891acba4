"""Writes calls of a GPU vendor's libraries as steps: handles, descriptors and scalars."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from types import ModuleType
from typing import ClassVar, NamedTuple

import numpy as np

from ...planning.algorithm import require
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Scalar
from ...planning.views import View
from ...planning.wrappers import P, one_by_one
from ...runtime.dtypes import DType
from ...runtime.routines import INT_MAX, Dispatcher, in_order, parameter_names
from ...runtime.steps import PACK_LIST, STREAM, Address, Argument, Call, Constant, Deferred, Load, Pack, walk
from .descriptors import Settings
from .device import GpuDevice
from .questions import Questions

THREAD_STRANDS, STREAM_STRANDS = 16, 8
STRAND_ELEMENTS = 2048**2  # matrices this large need few neighbours to fill the card
UNSET = 1 << 40  # an aligned address for queries, which never read it, and for descriptors until a run sets theirs

Scalars = dict[str, tuple[Scalar, DType]]


class SparseLibrary(NamedTuple):
    """cuSPARSE or hipSPARSE, whose routines and constants differ only in their prefixes."""

    name: str
    title: str
    routines: ModuleType
    types: Mapping[DType, int]
    least_buffer: int = 0  # bytes that a product gets, though its query asks for none

    def constant(self, name: str) -> int:
        value: int = getattr(self.routines, f"{self.title.upper()}_{name}")
        return value


class VendorRecorder(GpuRecorder):
    device: GpuDevice
    sparse: ClassVar[SparseLibrary]
    pointer_modes: ClassVar[Mapping[str, tuple[Dispatcher, int, int]]]  # the setter, the host's mode, the device's

    def __init__(self, device: GpuDevice, capturable: bool) -> None:
        super().__init__(device, capturable, device.driver.limits)
        self.questions = Questions(device)

    def close(self) -> None:
        self.questions.close()

    def load_kernels(self) -> None:
        launches = (step.arguments[0] for step in walk(self.steps) if isinstance(step, Call) and step.pack)
        self.device.driver.load_all({kernel.origin for kernel in launches if isinstance(kernel, Deferred)})

    def add_launch(self, launch: Launch, task: Pack) -> None:
        kernel = Deferred(partial(self.device.driver.kernel, launch.module, launch.entry), launch.entry, launch.module)
        arguments = kernel, *launch.grid, launch.threads, 1, 1, launch.shared_bytes, STREAM, PACK_LIST
        if launch.is_cooperative:
            routine = self.device.runtime.launch_cooperative_kernel
            call = self.call_packed(routine, task, **in_order(routine, *arguments))
            call.may_wait = not self.device.driver.captures_cooperation  # which keeps the plan out of graphs
        else:
            self.call_like(self.device.launching, (*arguments, None), task)

    def clear(self, address: Address, size: int) -> None:
        self.call_in_order(self.device.runtime.memset_d8_async, address, 0, size, STREAM)

    def download(self, view: View) -> Address:
        """Copy a packed view to the host, and wait for it."""
        size, runtime = view.batch * view.matrix_bytes, self.device.runtime
        self.call_in_order(runtime.memcpy_to_host_async, copy := self.host_scratch(size), view.address, size, STREAM)
        self.call_in_order(runtime.stream_synchronize, STREAM)
        return copy

    def call_in_order(self, dispatcher: Dispatcher, *arguments: Argument, dtype: DType | None = None) -> None:
        self.call(dispatcher, dtype, **in_order(dispatcher, *arguments, dtype=dtype))

    def each(self, p: P, threaded: bool = False) -> AbstractContextManager[P]:
        """One matrix at a time, over strands. Threads suit routines that block the host or launch many kernels."""
        strands = THREAD_STRANDS if threaded else STREAM_STRANDS
        is_small = int(p.a.rows) * int(p.a.cols) < STRAND_ELEMENTS
        return one_by_one(p, self, strands if is_small else strands // 2, threaded)

    def handle_of(self, library: str) -> Address:
        self.device.version(library)
        return self.handle(self.device.kinds[library].number, library)

    def slot(self, settings: Settings) -> Load:
        """The object, made once for each frame."""
        slot = self.descriptor(settings.create, settings.destroy, **settings.arguments)
        for setter, values in settings.values:
            self.configure(setter, **{parameter_names(setter)[0]: slot}, **values)
        return slot

    @contextmanager
    def scalars(self, library: str, values: Scalars) -> Iterator[dict[str, Argument]]:
        """The scalars' addresses. One pointer mode covers them all, so they are all on the host or on the device."""
        handle, (setter, host_mode, device_mode) = self.handle_of(library), self.pointer_modes[library]
        on_device = any(isinstance(scalar, Address) for scalar, _ in values.values())
        if values:
            self.call_in_order(setter, handle, device_mode if on_device else host_mode)
        yield {
            name: self.on_device(scalar, dtype)
            if on_device
            else Constant(np.array(scalar, dtype).tobytes(), str(scalar))
            for name, (scalar, dtype) in values.items()
        }
        if on_device:
            self.call_in_order(setter, handle, host_mode)


def require_countable(*elements: int) -> None:
    """The routines that take `int` sizes also index with them."""
    require(max(elements) <= INT_MAX, f"it spans {max(elements)} elements; the 32-bit routine takes at most {INT_MAX}")
