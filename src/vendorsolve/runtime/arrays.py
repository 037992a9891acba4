"""Reads an array's address and layout, through NumPy, the CUDA array interface or DLPack."""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import ArgumentError, UnsupportedError
from .dtypes import DType

# DLPack's device types. Pinned host memory counts as the host's, and managed memory as the GPU's.
_DEVICE_KINDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}
_TYPE_CODES = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_READ_ONLY_FLAG, _COPIED_FLAG = 1, 2


class Array(NamedTuple):
    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    read_only: bool
    device_kind: str
    device_index: int | None  # None where the array does not say

    def may_be_on(self, kind: str, index: int) -> bool:
        """The CUDA array interface alone names no GPU, and AMD's libraries use it too."""
        return kind != "cpu" if self.device_index is None else (self.device_kind, self.device_index) == (kind, index)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def refuse_tracing(torch: Any) -> None:
    """A trace holds only PyTorch's own operations, so its replay would leave out the plan's run."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if (proxies and proxies.get_proxy_mode()) or torch.jit.is_tracing():
        raise UnsupportedError("PyTorch is tracing, by make_fx, export or jit.trace, and cannot record vendorsolve")


def describe(name: str, value: Any) -> Array | None:
    """What `value` says of itself, or None if it is no array."""
    if isinstance(value, np.ndarray):
        address, read_only = value.__array_interface__["data"]
        return Array(address, value.dtype, value.shape, value.strides, read_only, "cpu", 0)
    # PyTorch conjugates and negates lazily, and its array interface does not say so.
    if hasattr(value, "is_conj") and (value.is_conj() or value.is_neg()):
        raise ArgumentError(f"{name} is a lazily conjugated or negated view; pass .resolve_conj().resolve_neg()")
    if hasattr(value, "is_conj") and "torch" in sys.modules:
        refuse_tracing(sys.modules["torch"])
    try:
        if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
            return _from_cuda_interface(value, interface)
        return _from_dlpack(value) if hasattr(value, "__dlpack__") else None
    except (AttributeError, BufferError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{name} is a {type(value).__name__} that does not export its memory: {error}") from error


def _row_major_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= length
    return tuple(reversed(strides))


def _from_cuda_interface(value: Any, interface: dict[str, Any]) -> Array:
    if interface.get("mask") is not None:
        raise ValueError("it has a mask, and a plan would use the masked elements too")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    strides = tuple(interface.get("strides") or _row_major_strides(shape, dtype.itemsize))
    address, read_only = interface["data"]
    kind, index = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (2, None)
    return Array(address or 0, dtype, shape, strides, bool(read_only), _device_kind(kind), index)


def _device_kind(device_type: int) -> str:
    return _DEVICE_KINDS.get(device_type, f"DLPack device type {device_type}")


def _exported(value: Any) -> tuple[object, _Tensor, int]:
    """The capsule that keeps the tensor alive, the tensor, and its flags."""
    # Stream -1 asks the producer not to synchronise: ordering is the caller's, as it is for an address.
    options = {} if _device_kind(value.__dlpack_device__()[0]) == "cpu" else {"stream": -1}
    try:
        capsule = value.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = value.__dlpack__(**options)
    label = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, label)
    if label == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(pointer)
        return capsule, versioned.tensor, versioned.flags
    return capsule, _Tensor.from_address(pointer), 0


def _from_dlpack(value: Any) -> Array:
    # Not every producer flags a copy, but two copies that are alive together have different addresses.
    (_capsule, tensor, flags), (_other_capsule, again, _) = _exported(value), _exported(value)
    if flags & _COPIED_FLAG or (tensor.data != again.data and all(tensor.shape[: tensor.ndim])):
        raise BufferError("its __dlpack__ makes a copy, which would be freed before the plan runs")
    read_only = bool(flags & _READ_ONLY_FLAG)
    itemsize = tensor.bits // 8 * tensor.lanes
    dtype = np.dtype(f"{_TYPE_CODES.get(tensor.code, 'V') if tensor.lanes == 1 else 'V'}{itemsize}")
    shape = tuple(tensor.shape[: tensor.ndim])
    if tensor.strides:
        strides = tuple(stride * itemsize for stride in tensor.strides[: tensor.ndim])
    else:
        strides = _row_major_strides(shape, itemsize)
    address = (tensor.data or 0) + tensor.byte_offset
    return Array(address, dtype, shape, strides, read_only, _device_kind(tensor.device_type), tensor.device_id)
