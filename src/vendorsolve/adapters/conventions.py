"""NumPy's rules for shapes, dtypes and options, and the classes of its results."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from ..errors import ArgumentError, refuse
from ..ops.arguments import plain
from ..runtime.dtypes import NAMES, DType

T = TypeVar("T")
Shape = tuple[int, ...]
Trans = Literal[0, 1, 2, "N", "T", "C"]

TRANSPOSES = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}
TRIANGLES = {"L": True, "U": False, "l": True, "u": False}
QR_MODES = {"reduced": "thin", "complete": "full", "r": "r", "raw": "raw"}
HALVES = "float16", "bfloat16"  # which are computed in float32
FLAGS = {False: False, True: True}
NORMS: dict[Any, Any] = {None: 2, **{p: p for p in (1, -1, 2, -2, np.inf, -np.inf, "fro", "nuc")}}


class EighResult(NamedTuple):
    """The result of `eigh`: ascending values, and their vectors as columns."""

    eigenvalues: Any
    eigenvectors: Any


class EigResult(NamedTuple):
    """The result of `eig`: complex values, and their vectors as columns."""

    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    """The result of `qr`."""

    Q: Any
    R: Any


class SlogdetResult(NamedTuple):
    """The result of `slogdet`."""

    sign: Any
    logabsdet: Any


class SVDResult(NamedTuple):
    """The result of `svd`, with descending values."""

    U: Any
    S: Any
    Vh: Any


class TridiagonalResult(NamedTuple):
    """The result of `tridiagonalize`, in the packed form of `sytrd`."""

    reflectors: Any
    d: Any
    e: Any
    tau: Any


class MatrixShapeError(ArgumentError, np.linalg.LinAlgError):
    """An array is no matrix, or no square one. NumPy's own functions raise `LinAlgError` for that."""


# Pickles name these by a public module, which exports them.
for _public in (EighResult, EigResult, QRResult, SlogdetResult, SVDResult, TridiagonalResult, MatrixShapeError):
    _public.__module__ = "vendorsolve.linalg"


def option(name: str, value: Any, meanings: Mapping[Any, T]) -> T:
    try:
        return meanings[value]
    except (KeyError, TypeError):
        raise refuse(name, value, f"one of {', '.join(map(repr, meanings))}") from None


def cutoff(name: str, value: Any, least: float = 0) -> float | None:
    number: Any = plain(value)
    if value is not None and not (isinstance(value, Real) and least <= number and abs(number) < sys.float_info.max):
        raise refuse(name, value, "None, or a finite number" + " of at least 0" * (least == 0))
    return None if value is None else float(value)


def pair(name: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise refuse(name, value, "a pair")
    return value[0], value[1]


def common_dtype(dtypes: Mapping[str, DType | str], of_integers: DType) -> DType:
    """The dtype to compute in, for arrays by name. A dtype that NumPy lacks is given as text."""
    found = []
    for name, dtype in dtypes.items():
        if not isinstance(dtype, str) and (dtype.kind in "biu" or dtype.newbyteorder("=") in NAMES):
            found.append(of_integers if dtype.kind in "biu" else dtype)
        elif str(dtype) in HALVES:
            found.append(np.dtype(np.float32))
        else:
            known = ", ".join([*HALVES, *NAMES.values()])
            raise ArgumentError(f"{name} has dtype {dtype}; it must be an integer or one of {known}")
    return np.result_type(*found).newbyteorder("=")


def check_rank(name: str, shape: Shape, least: int) -> None:
    if len(shape) < least:
        kind = MatrixShapeError if least > 1 else ArgumentError
        raise kind(f"{name} has shape {shape}; it must have at least {least} dimension{'s' * (least > 1)}")


def square_order(name: str, shape: Shape) -> int:
    check_rank(name, shape, 2)
    if shape[-1] != shape[-2]:
        raise MatrixShapeError(f"{name} has shape {shape}; its matrices must be square")
    return shape[-1]


def check_length(name: str, shape: Shape, axis: int, length: int, because: str) -> None:
    if shape[axis] != length:
        raise ArgumentError(f"{name} has shape {shape}; its axis {axis} must have length {length}, as {because} has")


def common_batch(arrays: Iterable[tuple[str, Shape, int]]) -> Shape:
    """What the leading dimensions broadcast to. Each array has a name, a shape, and so many dimensions of its own."""
    listed: Sequence[tuple[str, Shape, int]] = list(arrays)
    try:
        return np.broadcast_shapes(*(shape[: max(len(shape) - own, 0)] for _, shape, own in listed))
    except ValueError:
        shapes = " and ".join(f"{name} has shape {shape}" for name, shape, _ in listed)
        raise ArgumentError(f"{shapes}; their batch dimensions do not broadcast") from None
