"""Asks a GPU vendor's libraries for their workspaces, while a plan is recorded."""

from contextlib import ExitStack
from typing import Any

from ...errors import UnsupportedError, VendorError
from ...runtime.builder import make_call
from ...runtime.dtypes import DType
from ...runtime.routines import INT_MAX, Dispatcher
from .descriptors import Settings, made
from .device import GpuDevice


class Questions:
    """One plan's. They share handles and objects until `close`, since getting those costs more than asking."""

    def __init__(self, device: GpuDevice) -> None:
        self._device = device
        self._held = ExitStack()
        self._handles: dict[str, int] = {}
        self._objects: list[tuple[Settings, int]] = []

    def close(self) -> None:
        if self._handles:
            self._handles, self._objects = {}, []
            self._held.close()

    def _object(self, settings: Settings) -> int:
        for known, address in self._objects:
            if known is settings:
                return address
        self._objects.append((settings, address := self._held.enter_context(made(self._device, settings))))
        return address

    def ask(self, library: str, query: Dispatcher, dtype: DType | None, /, **question: Any) -> None:
        """Call a query now, with a handle, and with an object made for each argument that is `Settings`."""
        device, question["handle"] = self._device, None
        symbol = make_call(device.library, query, dtype, question).routine.symbol  # refuses a size that does not fit
        if library not in self._handles:
            self._handles[library] = self._held.enter_context(device.borrow(library, None))
        question["handle"] = self._handles[library]
        try:
            question |= {name: self._object(value) for name, value in question.items() if type(value) is Settings}
            device.call(query, dtype, **question)
        except VendorError as error:
            if error.status.endswith(("INVALID_VALUE", "NOT_SUPPORTED", "ARCH_MISMATCH")):
                raise UnsupportedError(
                    f"{symbol} refuses these types or sizes on this GPU; it takes about {INT_MAX} elements"
                ) from error
            raise
