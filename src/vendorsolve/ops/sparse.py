"""Sparse products, conversions and the sparse solve. Entries that share a row and a column add up."""

from __future__ import annotations

from functools import partial
from math import isqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import UnsupportedError, refuse
from ..planning.device import Device
from ..planning.problems import Scalar
from ..planning.sparse import SUMMED_IN, Csrlsvqr, FromDense, Indices, Spmm, Spmv, ToDense
from ..planning.views import View
from ..runtime.buffers import Access
from ..runtime.dtypes import ALL_NAMES, INT8, INT32, INT64, DType, checked_dtype, is_complex
from ..verify import sparse
from ..verify.samples import Arrays, Sampler
from .arguments import FLAG, TRANS, Factor, Order, Trans, checked_device, integer, real
from .operands import Operand, scalar
from .operation import Operation, Request
from .patterns import Csr, Pattern, checked_pattern
from .planning import planner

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


def _product_dtypes(dtype: Any, x_dtype: Any, out_dtype: Any, compute_dtype: Any) -> tuple[DType, DType, DType]:
    """The last three, with their defaults filled in."""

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
    return x, out, compute


def poisson_sizes(operation: str, side: int, k: int) -> tuple[Any, ...]:
    """A planner's sizes for the samples of verify/sparse.py, on a grid of that side."""
    pattern = Csr(side * side, side * side, 5 * side * side - 4 * side)
    return (pattern, k) if operation == "spmm" else (pattern,)


class SparseOperation(Operation):
    def example(self, order: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return poisson_sizes(self.name, isqrt(order), order), {}


def _sample(operation: str, sampler: Sampler, pattern: Pattern, k: int = 1, **_: Any) -> Arrays:
    return sparse.inputs(operation, sampler.dtype, isqrt(pattern.m), k)


def _matrix(pattern: Pattern, access: Access, coo_alignment: int = 1) -> list[Operand]:
    length, alignment = (pattern.m + 1, 1) if pattern.is_csr else (pattern.nnz, coo_alignment)
    return [
        Operand("values", (pattern.nnz,), access),
        Operand("rows", (length,), access, pattern.index_dtype, alignment, is_shared=True),
        Operand("cols", (pattern.nnz,), access, pattern.index_dtype, is_shared=True),
    ]


def _indices(pattern: Pattern, rows: View, cols: View) -> Indices:
    return Indices(pattern.is_csr, pattern.m, pattern.n, pattern.nnz, pattern.index_dtype, rows.address, cols.address)


def _product_operands(
    dtype: DType, pattern: Pattern, trans: str, x_dtype: Any, out_dtype: Any, compute_dtype: Any, k: int | None = None,
    alignment: int = 1, **_: Any,
) -> list[Operand]:  # fmt: skip
    """Without `k`, of `spmv`."""
    x, out, compute = _product_dtypes(dtype, x_dtype, out_dtype, compute_dtype)
    p, q = (pattern.m, pattern.n) if trans == "N" else (pattern.n, pattern.m)
    (given, result), columns = (("x", "y"), ()) if k is None else (("b", "c"), (k,))
    dense = Operand(given, (q, *columns), "read", x), Operand(result, (p, *columns), "readwrite", out, alignment)
    return [*_matrix(pattern, "read", alignment), *dense, scalar("alpha", compute), scalar("beta", compute)]


def _product(
    pattern: Pattern, values: View, rows: View, cols: View, trans: str, alpha: Scalar, beta: Scalar,
    compute_dtype: DType, deterministic: bool, x: View | None = None, y: View | None = None, b: View | None = None,
    c: View | None = None,
) -> Spmm:  # fmt: skip
    kind, given, result = (Spmv, x, y) if x else (Spmm, b, c)
    assert given and result
    return kind(
        a=values, indices=_indices(pattern, rows, cols), b=given, c=result, alpha=alpha, beta=beta,
        trans="T" if trans == "C" and not is_complex(values.dtype) else trans, compute=compute_dtype,
        deterministic=deterministic,
    )  # fmt: skip


def _product_request(operation: Operation, arguments: dict[str, Any]) -> Request:
    names = "x_dtype", "out_dtype", "compute_dtype"
    dtypes = _product_dtypes(arguments["dtype"], *map(arguments.__getitem__, names))
    alignment, pattern = checked_device(arguments["device"]).sparse_alignment, checked_pattern(arguments["pattern"])
    arguments = {name: value for name, value in arguments.items() if name != "batch" or value is not None}
    return operation.request(arguments, pattern=pattern, alignment=alignment, **dict(zip(names, dtypes, strict=True)))


SPMV = SparseOperation(
    name="spmv",
    computes="y = α op(A) x + βy",
    sizes=("pattern",),
    choices={"trans": TRANS, "deterministic": FLAG},
    dtypes=ALL_NAMES,
    operands=_product_operands,
    problem=_product,
    sample=partial(_sample, "spmv"),
    judge=partial(sparse.residual, "spmv"),
)


@planner(SPMV)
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
    batch: int | None = None,
    stride_values: int | None = None,
    stride_x: int | None = None,
    stride_y: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan y = alpha op(A) x + beta y, with A sparse and op(A) of shape (p, q).

    Buffers: `values`, `rows` and `cols` hold A, and they and `x` (q,) are read. `y` (p,) is not read if beta is 0.
    `alpha="device"` and `beta="device"` each append a buffer of one element of `compute_dtype`.
    Binding `rows` and `cols` analyses the pattern. `deterministic` makes results repeat bit for bit.
    With `batch`, `values`, `x` and `y` have a first axis of that length, for matrices on the one pattern.
    """
    return _product_request(SPMV, locals())


SPMM = SparseOperation(
    name="spmm",
    computes="C = α op(A) B + βC",
    sizes=("pattern", "k"),
    choices={"trans": TRANS, "deterministic": FLAG},
    dtypes=ALL_NAMES,
    operands=_product_operands,
    problem=_product,
    sample=partial(_sample, "spmm"),
    judge=partial(sparse.residual, "spmm"),
)


@planner(SPMM)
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
    batch: int | None = None,
    stride_values: int | None = None,
    stride_b: int | None = None,
    stride_c: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan C = alpha op(A) B + beta C, with A sparse and op(A) of shape (p, q).

    Buffers: `values`, `rows` and `cols` hold A, and they and `b` (q, k), of `x_dtype`, are read. `c` (p, k) is not
    read if beta is 0. The other options are as for `spmv`.
    """
    return _product_request(SPMM, locals())


def _to_dense_operands(dtype: DType, pattern: Pattern, **_: Any) -> list[Operand]:
    return [*_matrix(pattern, "read"), Operand("dense", (pattern.m, pattern.n), "write")]


def _to_dense_problem(pattern: Pattern, values: View, rows: View, cols: View, dense: View) -> ToDense:
    return ToDense(a=values, indices=_indices(pattern, rows, cols), dense=dense)


TO_DENSE = SparseOperation(
    name="to_dense",
    computes="A in full",
    sizes=("pattern",),
    dtypes=ALL_NAMES,
    operands=_to_dense_operands,
    problem=_to_dense_problem,
    sample=partial(_sample, "to_dense"),
    judge=partial(sparse.residual, "to_dense"),
)


@planner(TO_DENSE)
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
    return TO_DENSE.request(locals(), pattern=checked_pattern(pattern))


def _from_dense_operands(dtype: DType, pattern: Pattern, **_: Any) -> list[Operand]:
    dense = Operand("dense", (pattern.m, pattern.n), "read")
    return [dense, *_matrix(pattern, "write"), Operand("count", (1,), "write", INT64)]


def _from_dense_problem(pattern: Pattern, values: View, rows: View, cols: View, dense: View, count: View) -> FromDense:
    return FromDense(a=values, indices=_indices(pattern, rows, cols), dense=dense, count=count)


FROM_DENSE = SparseOperation(
    name="from_dense",
    computes="A's non-zeros",
    sizes=("pattern",),
    dtypes=ALL_NAMES,
    operands=_from_dense_operands,
    problem=_from_dense_problem,
    sample=partial(_sample, "from_dense"),
    judge=partial(sparse.residual, "from_dense"),
)


@planner(FROM_DENSE)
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
    return FROM_DENSE.request(locals(), pattern=checked_pattern(pattern))


def _csrlsvqr_operands(dtype: DType, pattern: Pattern, **_: Any) -> list[Operand]:
    if pattern.m != pattern.n:
        raise refuse("pattern", pattern, "square")
    vectors = Operand("b", (pattern.m,), "read"), Operand("x", (pattern.m,), "write")
    return [*_matrix(pattern, "read"), *vectors, Operand("info", (1,), "write", INT32)]


def _csrlsvqr_problem(
    pattern: Pattern,
    values: View,
    rows: View,
    cols: View,
    b: View,
    x: View,
    info: View,
    tol: float | None,
    reorder: int,
) -> Csrlsvqr:
    return Csrlsvqr(a=values, indices=_indices(pattern, rows, cols), b=b, x=x, info=info, tol=tol, reorder=reorder)


CSRLSVQR = SparseOperation(
    name="csrlsvqr",
    computes="A x = b",
    sizes=("pattern",),
    is_optional=True,
    operands=_csrlsvqr_operands,
    problem=_csrlsvqr_problem,
    sample=partial(_sample, "csrlsvqr"),
    judge=partial(sparse.residual, "csrlsvqr"),
)


@planner(CSRLSVQR)
def csrlsvqr(
    device: Device,
    dtype: DTypeLike,
    pattern: Pattern,
    *,
    tol: float | None = None,
    reorder: int = 1,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of A x = b by sparse QR, for a square `Csr` whose columns rise strictly within each row.

    Buffers: `values`, `rows`, `cols` and `b` (m,) are read, and `x` (m,) is written. `info` (1,), int32: 0, or the
    first j, from 1, where |R[j, j]| <= `tol`; x then means nothing. `reorder` is 0 (none), 1 (reverse Cuthill-McKee),
    2 (minimum degree) or 3 (nested dissection), and j counts the reordered columns. A run allocates and waits.

    By default each row is first scaled to a peak near 1, and `tol` is 32 √m eps, so that A's scale does not matter.
    """
    largest = float(np.finfo(checked_dtype(dtype)).max)
    tol = None if tol is None else real("tol", tol, largest, f"None, or at least 0 and below {largest:g}")
    reorder = integer("reorder", reorder, most=3)
    return CSRLSVQR.request(locals(), pattern=checked_pattern(pattern), tol=tol, reorder=reorder)
