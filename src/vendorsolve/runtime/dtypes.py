"""The four precisions."""

from typing import Any, TypeAlias

import numpy as np

from ..errors import ArgumentError

DType: TypeAlias = np.dtype[Any]

INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
BYTE: DType = np.dtype(np.uint8)
# Asking a dtype for its name takes microseconds, which planning would pay many times.
NAMES: dict[DType, str] = {np.dtype(name): name for name in ("float32", "float64", "complex64", "complex128")}
_REAL = {dtype: np.finfo(dtype).dtype for dtype in NAMES}
_COMPLEX = {dtype: np.promote_types(dtype, np.complex64) for dtype in NAMES}


def checked_dtype(value: Any) -> DType:
    try:
        dtype: DType | None = None if value is None else np.dtype(value)
    except (TypeError, ValueError, SyntaxError, OverflowError):
        dtype = None
    if dtype is None or dtype not in NAMES:
        raise ArgumentError(f"dtype is {repr(value) if dtype is None else dtype}; it must be one of {_CHOICES}")
    return dtype


_CHOICES = ", ".join(NAMES.values())


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def real_of(dtype: DType) -> DType:
    return _REAL.get(dtype, dtype)


def complex_of(dtype: DType) -> DType:
    return _COMPLEX[dtype]
