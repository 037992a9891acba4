"""Sparse products, conversions and the sparse solve. Entries that share a row and a column add up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends.device import Device
from ..backends.sparse import SUMMED_IN, Csrlsvqr, FromDense, Spmm, Spmv, ToDense
from ..errors import UnsupportedError, refuse
from ..runtime.dtypes import ALL_NAMES, INT8, INT32, INT64, DType, checked_dtype, is_complex
from .arguments import Factor, Order, Trans, flag, integer, real, transposition
from .patterns import Pattern, SparseOperands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# dtype, x_dtype, out_dtype and compute_dtype, as cuSPARSE combines them.
COMBINATIONS = (
    *((name,) * 4 for name in ("float32", "float64", "complex64", "complex128")),
    *((half, half, out, "float32") for half in ("float16", "bfloat16") for out in (half, "float32")),
    *(("int8", "int8", wide, wide) for wide in ("int32", "float32")),
    *(
        (real, wide, wide, wide)
        for real, wide in (("float32", "float64"), ("float32", "complex64"), ("float64", "complex128"))
    ),
)


def _product_dtypes(dtype: Any, x_dtype: Any, out_dtype: Any, compute_dtype: Any) -> tuple[DType, DType, DType, DType]:
    def given(name: str, value: Any, default: DType) -> DType:
        return default if value is None else checked_dtype(value, name, ALL_NAMES)

    values = checked_dtype(dtype, "dtype", ALL_NAMES)
    x = given("x_dtype", x_dtype, values)
    out = given("out_dtype", out_dtype, given("compute_dtype", compute_dtype, INT32) if x == INT8 else x)
    compute = given("compute_dtype", compute_dtype, SUMMED_IN.get(out, out))
    if (names := tuple(ALL_NAMES[each] for each in (values, x, out, compute))) not in COMBINATIONS:
        listed = "; ".join(", ".join(combination) for combination in COMBINATIONS)
        raise UnsupportedError(
            f"dtype, x_dtype, out_dtype and compute_dtype are {', '.join(names)}; these work: {listed}"
        )
    return values, x, out, compute


def _product_options(
    operands: SparseOperands, compute: DType, trans: str, alpha: Any, beta: Any, deterministic: Any
) -> dict[str, Any]:
    return {
        "trans": "T" if trans == "C" and not is_complex(operands.dtype) else trans,
        "alpha": operands.scalar("alpha", alpha, compute),
        "beta": operands.scalar("beta", beta, compute),
        "compute": compute,
        "deterministic": flag("deterministic", deterministic),
    }


@planner
def spmv(
    device: Device,
    dtype: DTypeLike,
    pattern: Pattern,
    *,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    deterministic: bool = False,
    x_dtype: DTypeLike | None = None,
    out_dtype: DTypeLike | None = None,
    compute_dtype: DTypeLike | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan y = alpha op(A) x + beta y, with A sparse and op(A) of shape (p, q).

    Buffers: `values`, `rows` and `cols` hold A, and they and `x` (q,) are read. `y` (p,) is not read if beta is 0.
    `alpha="device"` and `beta="device"` each append a buffer of one element of `compute_dtype`.
    Binding `rows` and `cols` analyses the pattern. `deterministic` makes results repeat bit for bit.
    """
    values, x, out, compute = _product_dtypes(dtype, x_dtype, out_dtype, compute_dtype)
    operands = SparseOperands(device, values, pattern)
    p, q = (pattern.m, pattern.n) if transposition(trans) == "N" else (pattern.n, pattern.m)
    return operands.request(
        Spmv,
        algorithm,
        capturable,
        **operands.sparse("read", device.sparse_alignment),
        b=operands.vector("x", q, x, "read"),
        c=operands.vector("y", p, out, "readwrite", device.sparse_alignment),
        **_product_options(operands, compute, trans, alpha, beta, deterministic),
    )


@planner
def spmm(
    device: Device,
    dtype: DTypeLike,
    pattern: Pattern,
    k: int,
    *,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    deterministic: bool = False,
    x_dtype: DTypeLike | None = None,
    out_dtype: DTypeLike | None = None,
    compute_dtype: DTypeLike | None = None,
    order: Order = "C",
    ldb: int | None = None,
    ldc: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan C = alpha op(A) B + beta C, with A sparse and op(A) of shape (p, q).

    Buffers: `values`, `rows` and `cols` hold A, and they and `b` (q, k), of `x_dtype`, are read. `c` (p, k) is not
    read if beta is 0. The other options are as for `spmv`.
    """
    values, x, out, compute = _product_dtypes(dtype, x_dtype, out_dtype, compute_dtype)
    operands, k = SparseOperands(device, values, pattern, order), integer("k", k)
    p, q = (pattern.m, pattern.n) if transposition(trans) == "N" else (pattern.n, pattern.m)
    return operands.request(
        Spmm,
        algorithm,
        capturable,
        **operands.sparse("read", device.sparse_alignment),
        b=operands.matrix("b", q, k, ldb, x, "read"),
        c=operands.matrix("c", p, k, ldc, out, "readwrite", device.sparse_alignment),
        **_product_options(operands, compute, trans, alpha, beta, deterministic),
    )


@planner
def to_dense(
    device: Device,
    dtype: DTypeLike,
    pattern: Pattern,
    *,
    order: Order = "C",
    lddense: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan writing a sparse matrix out in full.

    Buffers: `values`, `rows` and `cols` are read; the rows of a `Coo` may be in any order. `dense` (m, n) is written.
    """
    operands = SparseOperands(device, checked_dtype(dtype, "dtype", ALL_NAMES), pattern, order)
    matrix = operands.sparse("read")
    dense = operands.matrix("dense", pattern.m, pattern.n, lddense, operands.dtype, "write")
    return operands.request(ToDense, algorithm, capturable, **matrix, dense=dense)


@planner
def from_dense(
    device: Device,
    dtype: DTypeLike,
    pattern: Pattern,
    *,
    order: Order = "C",
    lddense: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan finding a dense matrix's non-zeros, row by row. NaN is one.

    Buffers: `dense` (m, n) is read. `values`, `rows` and `cols` get the first nnz non-zeros, and `count` (1,), int64,
    how many there are in all. Room that is left over holds zeros at (m - 1, n - 1), so the result is always a
    valid matrix of this pattern.
    """
    operands = SparseOperands(device, checked_dtype(dtype, "dtype", ALL_NAMES), pattern, order)
    dense = operands.matrix("dense", pattern.m, pattern.n, lddense, operands.dtype, "read")
    matrix = operands.sparse("write")
    count = operands.vector("count", 1, INT64, "write").address
    return operands.request(FromDense, algorithm, capturable, **matrix, dense=dense, count=count)


@planner
def csrlsvqr(
    device: Device,
    dtype: DTypeLike,
    pattern: Pattern,
    *,
    tol: float = 1e-6,
    reorder: int = 1,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A x = b by sparse QR, for a square `Csr` whose columns rise strictly within each row.

    Buffers: `values`, `rows`, `cols` and `b` (m,) are read, and `x` (m,) is written. `info` (1,), int32: 0, or the
    first j, from 1, where |R[j, j]| <= `tol`; x then means nothing. `reorder` is 0 (none), 1 (reverse Cuthill-McKee),
    2 (minimum degree) or 3 (nested dissection), and j counts the reordered columns. A run allocates and waits.
    """
    operands = SparseOperands(device, checked_dtype(dtype), pattern)
    if pattern.m != pattern.n:
        raise refuse("pattern", pattern, "square")
    largest = float(np.finfo(operands.dtype).max)
    return operands.request(
        Csrlsvqr,
        algorithm,
        capturable,
        **operands.sparse("read"),
        b=operands.vector("b", pattern.m, operands.dtype, "read"),
        x=operands.vector("x", pattern.m, operands.dtype, "write"),
        info=operands.vector("info", 1, INT32, "write"),
        tol=real("tol", tol, largest, f"at least 0 and below {largest:g}"),
        reorder=integer("reorder", reorder, most=3),
    )
