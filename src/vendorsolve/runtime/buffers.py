"""The description of a plan's buffer, and the check of an array against it."""

from itertools import compress
from math import prod
from operator import mul
from typing import Literal, NamedTuple, TypeAlias

from ..errors import ArgumentError
from .arrays import Array
from .dtypes import DType, canonical, name_of

Access: TypeAlias = Literal["read", "write", "readwrite", "unused"]


class Buffer(NamedTuple):
    """One argument of a run. `strides` count elements, and `alignment` bytes."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    alignment: int  # in bytes
    access: Access
    optional: bool = False  # it may be None
    on_host: bool = False  # whatever the plan's device

    @property
    def nbytes(self) -> int:
        """The bytes from the first element to the end of the last; 0 if it is empty or unused."""
        if self.access == "unused" or 0 in self.shape:
            return 0
        last = sum(map(mul, self.shape, self.strides)) - sum(self.strides)
        return (last + 1) * self.dtype.itemsize

    @property
    def byte_strides(self) -> tuple[int, ...]:
        """The strides as NumPy counts them."""
        return tuple(stride * self.dtype.itemsize for stride in self.strides)

    @property
    def is_written(self) -> bool:
        """Whether a run changes it."""
        return self.access in ("write", "readwrite")

    @property
    def is_gapless(self) -> bool:
        """Whether every byte of `nbytes` belongs to an element."""
        return self.nbytes == self.dtype.itemsize * prod(compress(self.shape, self.strides))


def _axes(shape: tuple[int, ...], strides: tuple[int, ...]) -> list[tuple[int, int]]:
    """The axes along which the address changes."""
    return [(length, stride) for length, stride in zip(shape, strides, strict=True) if length > 1 and stride]


def _contiguous_bytes(array: Array) -> int | None:
    """How much memory the array covers, if it covers one run without gaps."""
    size = array.dtype.itemsize
    for length, stride in sorted(_axes(array.shape, array.strides), key=lambda axis: axis[1]):
        if stride != size:
            return None
        size *= length
    return 0 if 0 in array.shape else size


def check_writable(name: str, array: Array) -> None:
    if array.read_only:
        raise ArgumentError(f"{name} is read-only; the plan writes it")


def check_room(name: str, size: int, needed: int) -> None:
    if size < needed:
        raise ArgumentError(f"{name} has {size} bytes; the plan needs {needed}")


def check_workspace(array: Array, needed: int) -> None:
    size = _contiguous_bytes(array)
    if size is None:
        raise ArgumentError(f"workspace has shape {array.shape} and byte strides {array.strides}; it must have no gaps")
    check_room("workspace", size, needed)
    check_writable("workspace", array)


def check_array(buffer: Buffer, array: Array) -> None:
    """An array fits if it has the buffer's layout (or is larger along its axes), or is flat and long enough."""
    if array.dtype != buffer.dtype and canonical(array.dtype) != buffer.dtype:
        raise ArgumentError(f"{buffer.name} has dtype {name_of(array.dtype)}; the plan takes {name_of(buffer.dtype)}")
    if buffer.is_written:
        check_writable(buffer.name, array)
    given, wanted = _axes(array.shape, array.strides), _axes(buffer.shape, buffer.byte_strides)
    if len(array.shape) <= 1 and (size := _contiguous_bytes(array)) is not None:
        check_room(buffer.name, size, buffer.nbytes)
        return
    remaining = iter(given)  # the wanted axes must be found among the given ones, in order
    if 0 in array.shape or not all(any(s == stride and n >= length for n, s in remaining) for length, stride in wanted):
        strides = tuple(stride // array.dtype.itemsize for stride in array.strides)
        raise ArgumentError(
            f"{buffer.name} has shape {array.shape} and strides {strides}; the plan takes shape {buffer.shape} and "
            f"strides {buffer.strides}, in elements (the planner's order, leading dimension and stride set them)"
        )
