"""An operation's operands, and how a planner's layout options turn them into buffers and views."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import ArgumentError, refuse
from ..planning.device import Device
from ..planning.problems import Scalar
from ..planning.views import View
from ..runtime.buffers import Access, Buffer
from ..runtime.dtypes import INT32, DType, is_complex
from ..runtime.routines import INT_MAX
from ..runtime.steps import Address, buffer_address
from .arguments import MAX_BYTES, RowMajor, choice, integer, plain


class Operand(NamedTuple):
    """One buffer of a plan, whatever its batch and its layout in memory."""

    name: str
    shape: tuple[int, ...]  # of one member of the batch
    access: Access
    dtype: DType | None = None  # None for the plan's own
    alignment: int = 1  # in bytes, beyond what the dtype needs
    is_destroyed: bool = False  # whether what a run leaves in it means nothing
    is_spared: bool = False  # "readwrite" only so that it may have a source; without one it is just read
    is_scalar: bool = False  # an option such as alpha, which is a buffer only if it is "device"
    is_shared: bool = False  # by the whole batch, so that it has no axis for it


SOURCES = "source", "source_b"  # of the first operand that is read and written, and of the second
INFO = Operand("info", (), "write", INT32)


def scalar(name: str, dtype: DType | None = None) -> Operand:
    return Operand(name, (1,), "read", dtype, is_scalar=True)


def output(name: str, shape: tuple[int, ...], is_wanted: bool, dtype: DType | None = None) -> Operand:
    """A result that the options may leave unused."""
    unused = (0,) * max(len(shape), 1)
    return Operand(name, shape, "write", dtype) if is_wanted else Operand(name, unused, "unused", dtype)


class Layout:
    """Reads `batch`, `order`, `source`, and each operand's leading dimension and stride, where a planner has them."""

    def __init__(self, device: Device, dtype: DType, arguments: Mapping[str, Any]) -> None:
        self.device, self.dtype, self._arguments = device, dtype, arguments
        self.buffers: list[Buffer] = []
        self._batch = integer("batch", arguments.get("batch", 1))
        order = arguments.get("order", "C")
        self._order = order if isinstance(order, RowMajor) else choice("order", order, ("F", "C"))
        self._source_orders = {name: choice(name, arguments.get(name), (None, "F", "C")) for name in SOURCES}

    def declare(self, operands: Sequence[Operand]) -> dict[str, View | Scalar | None]:
        """Adds the buffers, and returns each operand as a problem takes it.

        `source` is where the "readwrite" operand's input is: that operand itself, or else a buffer before all others.
        `source_b` is the same for a second one.
        """
        views: dict[str, View | Scalar | None] = {}
        sources = dict(zip((each for each in operands if each.access == "readwrite"), SOURCES, strict=False))
        for operand, source in sources.items():
            if order := self._source_orders[source]:
                views[source] = self._view(Operand(source, operand.shape, "read"), order)
        for operand in operands:
            name = operand.name
            if operand.is_scalar:
                views[name] = self._scalar(name, plain(self._arguments[name]), operand.dtype or self.dtype)
            elif operand.access == "unused":
                self._view(operand, self._order)
                views[name] = None
            else:
                has_source = sources.get(operand) in views
                ld, stride = self._arguments.get(f"ld{name}"), self._arguments.get(f"stride_{name}")
                access: Access = "write" if has_source else "read" if operand.is_spared else operand.access
                views[name] = self._view(operand._replace(access=access), self._order, ld, stride)
                if operand in sources:
                    views.setdefault(sources[operand], views[name])
        return views

    def _view(self, operand: Operand, order: str | RowMajor, ld: Any = None, stride: Any = None) -> View:
        name, rank, dtype = operand.name, len(operand.shape), operand.dtype or self.dtype
        rows, cols = (*operand.shape, 1, 1)[:2]
        by_rows = rank == 2 and (name in order.names if isinstance(order, RowMajor) else order == "C")
        length, lines, line = (cols, rows, "row") if by_rows else (rows, cols, "column")
        if ld is not None:
            ld = integer(f"ld{name}", ld, length, why=f", the length of a {line} of {name}")
        ld = max(ld or length, 1)
        down, across = (ld, 1) if by_rows else (1, ld)
        packed_stride = ld * lines if rank == 2 else length
        stride = (
            packed_stride
            if stride is None
            else self._checked_stride(operand, stride, length, lines, ld if rank == 2 else length)
        )
        shape, strides = (self._batch, *operand.shape), (stride, down, across)[: 1 + rank]
        first = 0 if "batch" in self._arguments and not operand.is_shared else 1
        address = self._add(name, dtype, shape[first:], strides[first:], operand.access, operand.alignment)
        return View(address, dtype, self._batch, rows, cols, down, across, stride if self._batch > 1 else 0)

    def _checked_stride(self, operand: Operand, stride: Any, length: int, lines: int, ld: int) -> int:
        """The step between matrices, each of `lines` columns (or rows) of `length` elements, `ld` apart."""
        name, is_written = operand.name, operand.access != "read"
        stride, extent = integer(f"stride_{name}", stride), (lines - 1) * ld + length
        side_by_side = stride >= length and (self._batch - 1) * stride + length <= ld
        if is_written and self._batch > 1 and length and stride < extent and not side_by_side:
            raise refuse(
                f"stride_{name}", stride, f"at least {extent}, or the members of {name}, which is written, overlap"
            )
        return int(stride)

    def _add(
        self,
        name: str,
        dtype: DType,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        access: Access,
        alignment: int = 1,
    ) -> Address:
        buffer = Buffer(name, dtype, shape, strides, max(self.device.alignment(dtype), alignment), access)
        if buffer.nbytes > MAX_BYTES:
            raise ArgumentError(
                f"{name} has shape {shape} and strides {strides}: {buffer.nbytes} bytes; the limit is {MAX_BYTES}"
            )
        self.buffers.append(buffer)
        return buffer_address(len(self.buffers) - 1, name)

    def _scalar(self, name: str, value: Any, dtype: DType) -> Scalar:
        if isinstance(value, str) and value == "device":
            return self._add(name, dtype, (1,), (1,), "read")
        if dtype == INT32:
            return integer(
                name, int(value) if isinstance(value, float) and value.is_integer() else value, -(2**31), INT_MAX
            )
        if not isinstance(value, numbers.Complex) or (value.imag and not is_complex(dtype)):
            raise refuse(name, value, f'a {"" if is_complex(dtype) else "real "}number or "device"')
        largest = float(np.finfo(dtype).max)
        parts: tuple[Any, Any] = value.real, value.imag
        if any(largest < abs(part) != np.inf for part in parts):
            raise refuse(name, value, f"at most {largest:g} in size, for {dtype}")
        return complex(value) if is_complex(dtype) else float(value.real)
