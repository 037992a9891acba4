"""Addresses and streams, from the many things that stand for them."""

import ctypes
from functools import lru_cache
from typing import Any, Protocol, SupportsInt, TypeAlias

import numpy as np

from ..errors import ArgumentError, shown


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


class DLPackArray(Protocol):
    def __dlpack__(self) -> Any: ...


class HasCudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


Pointer: TypeAlias = "SupportsInt | CudaArray | DLPackArray | ctypes._CData | ctypes._CArgObject | None"
Stream: TypeAlias = SupportsInt | HasCudaStream | ctypes.c_void_p | None

# The classes are known by name so that none of their packages need be imported. Arrays have
# `__int__` too, so its presence says nothing.
_POINTER_CLASSES = {("cuda", "CUdeviceptr"), ("cuda", "CUdeviceptr_v2"), ("hip", "Pointer"), ("rocm", "Pointer")}
_STREAM_CLASSES = {("cuda", "CUstream"), ("cuda", "cudaStream_t"), ("hip", "ihipStream_t"), ("rocm", "ihipStream_t")}
_ALLOCATION_CLASSES = {("cuda", "Buffer")}


@lru_cache(maxsize=256)
def _lineage(cls: type) -> frozenset[tuple[str, str]]:
    return frozenset((base.__module__.partition(".")[0], base.__name__) for base in cls.__mro__)


def _plain_address(value: Any, classes: set[tuple[str, str]]) -> int | None:
    if isinstance(value, (int, np.integer)):
        return None if isinstance(value, bool) else int(value)
    if isinstance(value, ctypes.c_void_p):
        return value.value or 0
    cls: type = type(value)
    return None if classes.isdisjoint(_lineage(cls)) else int(value)


def _in_range(name: str, address: int) -> int:
    if not 0 <= address < 1 << 64:
        raise ArgumentError(f"{name} is {shown(address)}; an address must be from 0 to 2**64 - 1")
    return address


def allocation_size(value: Any) -> int | None:
    """The bytes of a `cuda.core.Buffer`; other addresses do not know theirs."""
    cls: type = type(value)
    return None if _ALLOCATION_CLASSES.isdisjoint(_lineage(cls)) else int(value.size)


def as_address(name: str, value: Any) -> int | None:
    """The address that `value` is, or None if it is something else, such as an array."""
    if value is None:
        return 0
    address = _plain_address(value, _POINTER_CLASSES)
    if address is None and allocation_size(value) is not None:
        address = int(value.handle)
    return None if address is None else _in_range(name, address)


def stream_address(value: Any, name: str = "stream") -> int:
    if value is None:
        return 0
    address = _plain_address(value, _STREAM_CLASSES)
    if address is None and (protocol := getattr(value, "__cuda_stream__", None)) is not None:
        try:
            address = int((protocol() if callable(protocol) else protocol)[1])
        except (IndexError, TypeError, ValueError) as error:
            raise ArgumentError(f"{name}.__cuda_stream__ must give a version and an address: {error}") from error
    if address is None:
        raise ArgumentError(
            f"{name} is a {type(value).__name__}; it must be an address, a CUstream or have __cuda_stream__"
        )
    return _in_range(name, address)
