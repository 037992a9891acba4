"""The four precisions, and the narrow types that sparse operations also take."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from ..errors import ArgumentError, shown

DType: TypeAlias = np.dtype[Any]

INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
BYTE: DType = np.dtype(np.uint8)
# Asking a dtype for its name takes microseconds, which planning would pay many times.
NAMES: dict[DType, str] = {np.dtype(name): name for name in ("float32", "float64", "complex64", "complex128")}
_REAL = {dtype: np.finfo(dtype).dtype for dtype in NAMES}
_COMPLEX = {dtype: np.promote_types(dtype, np.complex64) for dtype in NAMES}

FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
INT8: DType = np.dtype(np.int8)
BFLOAT16: DType = np.dtype("V2")  # NumPy has none; this is how the CUDA array interface spells it
ALL_NAMES = {**NAMES, FLOAT16: "float16", BFLOAT16: "bfloat16", INT8: "int8", INT32: "int32"}


def name_of(dtype: DType) -> str:
    return ALL_NAMES.get(dtype) or str(dtype)


def canonical(dtype: DType) -> DType:
    """ml_dtypes' bfloat16, as ours."""
    return BFLOAT16 if dtype.kind == "V" and dtype.name == "bfloat16" else dtype


def checked_dtype(value: Any, name: str = "dtype", choices: Mapping[DType, str] = NAMES) -> DType:
    if isinstance(value, np.dtype) and value in choices:
        return value
    dtype: DType | None = BFLOAT16 if isinstance(value, str) and value == "bfloat16" else None
    if dtype is None and value is not None:
        with suppress(TypeError, ValueError, SyntaxError, OverflowError):
            dtype = canonical(np.dtype(value))
    if dtype is None or dtype not in choices:
        given = shown(value) if dtype is None else name_of(dtype)
        raise ArgumentError(f"{name} is {given}; it must be one of {', '.join(choices.values())}")
    return dtype


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def real_of(dtype: DType) -> DType:
    return _REAL.get(dtype, dtype)


def complex_of(dtype: DType) -> DType:
    return _COMPLEX[dtype]


def double_of(dtype: DType) -> DType:
    return np.promote_types(dtype, np.float64)
