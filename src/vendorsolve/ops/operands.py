"""Declares a dense planner's buffers, checks their layouts, and gives backends views of them."""

import numbers
from typing import Any

import numpy as np

from ..backends.problems import Problem, Scalar
from ..backends.views import View
from ..errors import ArgumentError, UnsupportedError, refuse
from ..runtime.buffers import Access, Buffer
from ..runtime.dtypes import INT32, DType, checked_dtype, is_complex
from ..runtime.routines import INT_MAX
from ..runtime.steps import Address, buffer_address
from .arguments import MAX_BYTES, algorithm_name, checked_device, choice, flag, integer, plain
from .planning import Request


class Operands:
    """Buffers are declared in call order. `source`, if there is one, comes first."""

    def __init__(self, device: Any, dtype: Any, batch: Any, order: Any, source: Any) -> None:
        self.device = checked_device(device)
        self.dtype = checked_dtype(dtype)
        self.batch = integer("batch", batch)
        self._order = choice("order", order, ("F", "C"))
        self._source_order = choice("source", source, (None, "F", "C"))
        self._buffers: list[Buffer] = []
        self._source: View | None = None

    def _declare(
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
        if name == "source":
            self._buffers.insert(0, buffer)
            return buffer_address(0, name)
        self._buffers.append(buffer)
        return buffer_address(len(self._buffers) - 1 + bool(self._source_order and not self._source), name)

    def _stride(self, name: str, stride: Any, length: int, lines: int, ld: int, access: Access) -> int:
        """The step between matrices, each of `lines` columns (or rows) of `length` elements, `ld` apart."""
        if stride is None:
            return ld * lines
        stride = integer(f"stride_{name}", stride)
        extent = (lines - 1) * ld + length
        side_by_side = stride >= length and (self.batch - 1) * stride + length <= ld
        if access in ("write", "readwrite") and self.batch > 1 and length and stride < extent and not side_by_side:
            raise refuse(
                f"stride_{name}", stride, f"at least {extent}, or the members of {name}, which is written, overlap"
            )
        return int(stride)

    def _steps(self, name: str, rows: int, cols: int, order: str, ld: Any) -> tuple[int, int]:
        """From one row to the next, and from one column to the next."""
        length, line = (rows, "column") if order == "F" else (cols, "row")
        why = f", the length of a {line} of {name}"
        step = max(length if ld is None else integer(f"ld{name}", ld, length, why=why), 1)
        return (1, step) if order == "F" else (step, 1)

    def _matrices(
        self, name: str, dtype: DType, rows: int, cols: int, order: str, ld: Any, stride: Any, access: Access
    ) -> View:
        down, across = self._steps(name, rows, cols, order, ld)
        stride = self._stride(name, stride, *((rows, cols) if order == "F" else (cols, rows)), down * across, access)
        address = self._declare(name, dtype, (self.batch, rows, cols), (stride, down, across), access)
        return View(address, dtype, self.batch, rows, cols, down, across, stride if self.batch > 1 else 0)

    def matrices(
        self, name: str, rows: int, cols: int, ld: Any, stride: Any, access: Access, dtype: DType | None = None
    ) -> View:
        """The first that is "readwrite" takes its input from `source`, and is then only written."""
        is_target = access == "readwrite" and not self._source
        own_access = "write" if is_target and self._source_order else access
        view = self._matrices(name, dtype or self.dtype, rows, cols, self._order, ld, stride, own_access)
        if is_target and self._source_order:
            self._source = self._matrices("source", self.dtype, rows, cols, self._source_order, None, None, "read")
        elif is_target:
            self._source = view
        return view

    def output(
        self, wanted: bool, name: str, rows: int, cols: int, ld: Any, stride: Any, dtype: DType | None = None
    ) -> View | None:
        """Matrices that the options may leave unused."""
        if wanted:
            return self.matrices(name, rows, cols, ld, stride, "write", dtype)
        self.matrices(name, 0, 0, None, None, "unused", dtype)
        return None

    def vectors(self, name: str, length: int, stride: Any, access: Access, dtype: DType | None = None) -> View:
        dtype = dtype or self.dtype
        stride = self._stride(name, stride, length, 1, length, access)
        address = self._declare(name, dtype, (self.batch, length), (stride, 1), access)
        return View(address, dtype, self.batch, length, 1, 1, max(length, 1), stride if self.batch > 1 else 0)

    def pivots(self, rows: int, length: int, stride: Any, access: Access) -> View:
        if rows > INT_MAX:
            raise UnsupportedError(f"the matrix has {rows} rows; int32 pivots count at most {INT_MAX}")
        return self.vectors("ipiv", length, stride, access, INT32)

    def info(self, stride: Any) -> View:
        stride = self._stride("info", stride, 1, 1, 1, "write")
        return View(
            self._declare("info", INT32, (self.batch,), (stride,), "write"), INT32, self.batch, 1, 1, 1, 1, stride
        )

    def scalar(self, name: str, value: Any, dtype: DType | None = None) -> Scalar:
        dtype, value = dtype or self.dtype, plain(value)
        if isinstance(value, str) and value == "device":
            return self._declare(name, dtype, (1,), (1,), "read")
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

    def request(self, problem: type[Problem], algorithm: Any, capturable: Any, **fields: Any) -> Request:
        algorithm = algorithm_name(algorithm)
        stated = problem(source=self._source, **fields)
        return Request(self.device, stated, tuple(self._buffers), algorithm, flag("capturable", capturable))
