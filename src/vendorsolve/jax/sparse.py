"""Sparse products, which are linear in the values and in the dense operand."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any, Literal

import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

import vendorsolve as vs

from ..adapters.conventions import TRANSPOSES, option
from ..ops.patterns import checked_pattern
from .linalg import as_array, promoted
from .primitive import on_one_mesh, one_at_a_time, run
from .requests import StoredRequest

Pattern = vs.Csr | vs.Coo

# A x or Aᵀ x, for a matrix x. The values and x have the same batch dimensions
product_p = Primitive("vendorsolve_sparse_product")
product_p.def_impl(partial(xla.apply_primitive, product_p))


def _product(values: Any, rows: Any, cols: Any, x: Any, *, pattern: Pattern, transposed: bool) -> Any:
    described = type(pattern).__name__, pattern.m, pattern.n, pattern.nnz, pattern.index_dtype.name
    k, batch = x.shape[-1], x.shape[:-2]
    options = ("trans", "T" if transposed else "N"), *[("batch", prod(batch))] * bool(batch)
    planner, sizes, given, result = ("spmv", (described,), "x", "y") if k == 1 else ("spmm", (described, k), "b", "c")
    request = StoredRequest(planner, x.dtype.name, sizes, options, ("values", "rows", "cols", given), (result,))
    return run(request, [((*batch, pattern.n if transposed else pattern.m, k), x.dtype)], values, rows, cols, x)[0]


def _shape(values: Any, rows: Any, cols: Any, x: Any, *, pattern: Pattern, transposed: bool) -> Any:
    return x.update(shape=(*x.shape[:-2], pattern.n if transposed else pattern.m, x.shape[-1]), weak_type=False)


def _transpose(y: Any, values: Any, rows: Any, cols: Any, x: Any, *, pattern: Pattern, transposed: bool) -> Any:
    y = ad.instantiate_zeros(y)
    if ad.is_undefined_primal(x):
        return None, None, None, product_p.bind(values, rows, cols, y, pattern=pattern, transposed=not transposed)
    if pattern.is_csr:
        rows = jnp.searchsorted(rows, jnp.arange(pattern.nnz, dtype=rows.dtype), side="right") - 1
    written, read = (cols, rows) if transposed else (rows, cols)
    return (y[..., written, :] * x[..., read, :]).sum(-1), None, None, None


def _batch(operands: Sequence[Any], axes: Sequence[int | None], **parameters: Any) -> tuple[Any, int]:
    values, rows, cols, x = operands
    if axes[1] is not None or axes[2] is not None:
        return one_at_a_time(partial(product_p.bind, **parameters), operands, axes), 0
    if axes[0] is not None:
        values = jnp.moveaxis(values, axes[0], 0)
        x = jnp.broadcast_to(x, (len(values), *x.shape)) if axes[3] is None else jnp.moveaxis(x, axes[3], 0)
        return product_p.bind(values, rows, cols, x, **parameters), 0
    x = jnp.moveaxis(x, axes[3], -1)
    y = product_p.bind(values, rows, cols, x.reshape(*x.shape[:-2], prod(x.shape[-2:])), **parameters)
    return y.reshape(*y.shape[:-1], *x.shape[-2:]), x.ndim - 1


product_p.def_abstract_eval(_shape)
mlir.register_lowering(product_p, mlir.lower_fun(_product, multiple_results=False))
batching.primitive_batchers[product_p] = _batch
ad.primitive_transposes[product_p] = _transpose
ad.defjvp(
    product_p,
    lambda change, values, rows, cols, x, **parameters: product_p.bind(change, rows, cols, x, **parameters),
    None,
    None,
    lambda change, values, rows, cols, x, **parameters: product_p.bind(values, rows, cols, change, **parameters),
)


def _made_safe(pattern: Pattern, rows: Any, cols: Any) -> tuple[Any, Any, Any]:
    """A compiled program cannot raise. So it learns if the indices are valid, and else gets harmless ones."""

    def within(indices: Any, length: int) -> Any:
        return ((indices >= 0) & (indices <= max(length - 1, 0))).all()

    is_valid, harmless = within(cols, pattern.n) & (rows[1:] >= rows[:-1]).all(), jnp.zeros_like(rows)
    if pattern.is_csr:
        is_valid, harmless = is_valid & (rows[0] == 0) & (rows[-1] == pattern.nnz), harmless.at[-1].set(pattern.nnz)
    else:
        is_valid &= within(rows, pattern.m)
    return is_valid, jnp.where(is_valid, rows, harmless), jnp.where(is_valid, cols, 0)


def _multiply(pattern: Any, values: Any, rows: Any, cols: Any, name: str, x: Any, rank: int, trans: Any) -> Any:
    pattern, trans = checked_pattern(pattern), option("trans", trans, TRANSPOSES)
    (values, x), rows, cols = promoted(values=values, **{name: x}), as_array("rows", rows), as_array("cols", cols)
    lengths = {"values": pattern.nnz, "rows": pattern.m + 1 if pattern.is_csr else pattern.nnz, "cols": pattern.nnz}
    for (label, length), array in zip(lengths.items(), (values, rows, cols), strict=True):
        if array.shape != (length,):
            raise vs.ArgumentError(f"{label} has shape {array.shape}; for {pattern} it must be ({length},)")
        if label != "values" and array.dtype != pattern.index_dtype:
            raise vs.ArgumentError(f"{label} has dtype {array.dtype}; for {pattern} it must be {pattern.index_dtype}")
    length = pattern.n if trans == "N" else pattern.m
    if x.ndim != rank or len(x) != length:
        raise vs.ArgumentError(f"{name} has shape {x.shape}; for {pattern} it must be ({length},{' k' * (rank - 1)})")
    values = values.conj() if trans == "C" else values
    values, rows, cols, x = on_one_mesh(values, rows, cols, x if rank == 2 else x[:, None])
    is_valid, rows, cols = _made_safe(pattern, rows, cols)
    y = product_p.bind(values, rows, cols, x, pattern=pattern, transposed=trans != "N")
    return y * jnp.where(is_valid, 1, jnp.nan).astype(y.dtype)


def spmv(pattern: Pattern, values: Any, rows: Any, cols: Any, x: Any, *, trans: Literal["N", "T", "C"] = "N") -> Any:
    """op(A) x, for the sparse matrix and a vector. It is NaN if an index is out of range, or `rows` ever falls."""
    return _multiply(pattern, values, rows, cols, "x", x, 1, trans)[:, 0]


def spmm(pattern: Pattern, values: Any, rows: Any, cols: Any, b: Any, *, trans: Literal["N", "T", "C"] = "N") -> Any:
    """op(A) B, for the sparse matrix and a dense one."""
    return _multiply(pattern, values, rows, cols, "b", b, 2, trans)
