"""The array functions for JAX: each formula is traced for one matrix, and mapped over the batch."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from ..adapters import functions, schur_functions, structured_functions
from ..adapters.conventions import common_dtype
from ..adapters.formulas import Formula
from ..adapters.functions import publish
from ..errors import ArgumentError
from . import composed, determinants, factorisations, general, solves, structured  # noqa: F401  (they register the derivatives)
from .namespace import TRACED
from .primitive import on_one_mesh


def as_array(name: str, value: Any) -> Any:
    try:
        return jnp.asarray(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(f"{name} is a {type(value).__name__} that JAX does not take as an array: {error}") from None


def promoted(**values: Any) -> list[Any]:
    arrays = {name: as_array(name, value) for name, value in values.items()}
    dtype = common_dtype({name: array.dtype for name, array in arrays.items()}, jnp.result_type(float))
    return [array if array.dtype == dtype else array.astype(dtype) for array in arrays.values()]


@partial(jax.jit, static_argnums=(0, 1, 2))
def _mapped(formula: Formula, options: tuple[Any, ...], ranks: tuple[int, ...], *arrays: Any) -> Any:
    """The formula for each member of the batch. `ranks` count each array's own dimensions; the rest broadcast."""
    depth = max(array.ndim - rank for array, rank in zip(arrays, ranks, strict=True))
    if not depth:
        return TRACED.apply(formula, *arrays, *options)
    lengths = [
        array.shape[0] if array.ndim - rank == depth else None for array, rank in zip(arrays, ranks, strict=True)
    ]
    size = next((length for length in lengths if length not in (None, 1)), 1)
    members = [array[0] if length not in (None, size) else array for array, length in zip(arrays, lengths, strict=True)]
    axes = tuple(0 if length == size else None for length in lengths)
    return jax.vmap(partial(_mapped, formula, options, ranks), axes)(*members)


def _within_range(piv: Any) -> Any:
    if piv.dtype.kind not in "iu":
        raise ArgumentError(f"piv has dtype {piv.dtype}; it must hold integers")
    return jnp.clip(piv, 0, max(piv.shape[-1] - 1, 0)).astype(jnp.int32)


def apply(formula: Formula, values: tuple[Any, ...], options: tuple[Hashable, ...], check: bool) -> Sequence[Any]:
    arrays = {name: as_array(name, value) for name, value in zip(formula.axes, values, strict=True)}
    numbers = {name: array for name, array in arrays.items() if name != "piv"}
    numbers = dict(zip(numbers, promoted(**numbers), strict=True))
    dtype = formula.dtype({name: array.dtype for name, array in numbers.items()})
    arrays |= {name: array if array.dtype == dtype else array.astype(dtype) for name, array in numbers.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    formula.batch(shapes)
    if "piv" in arrays:
        arrays["piv"] = _within_range(arrays["piv"])
    if is_vector := len(shapes.get("b", ())) == 1:
        arrays["b"] = arrays["b"][:, None]
    results: Sequence[Any] = _mapped(
        formula, options, tuple(map(len, formula.axes.values())), *on_one_mesh(*arrays.values())
    )
    return [results[0][..., 0], *results[1:]] if is_vector else results


cho_factor = publish(functions.cho_factor, apply, __name__, has_check=False)
cho_solve = publish(functions.cho_solve, apply, __name__, has_check=False)
cholesky = publish(functions.cholesky, apply, __name__, has_check=False)
cond = publish(functions.cond, apply, __name__, has_check=False)
det = publish(functions.det, apply, __name__, has_check=False)
eig = publish(functions.eig, apply, __name__, has_check=False)
eigh = publish(functions.eigh, apply, __name__, has_check=False)
eigvals = publish(functions.eigvals, apply, __name__, has_check=False)
eigvalsh = publish(functions.eigvalsh, apply, __name__, has_check=False)
expm = publish(functions.expm, apply, __name__, has_check=False)
hessenberg = publish(schur_functions.hessenberg, apply, __name__, has_check=False)
inertia = publish(structured_functions.inertia, apply, __name__, has_check=False)
inv = publish(functions.inv, apply, __name__, has_check=False)
ldl = publish(structured_functions.ldl, apply, __name__, has_check=False)
logm = publish(schur_functions.logm, apply, __name__, has_check=False)
lstsq = publish(functions.lstsq, apply, __name__, has_check=False)
lu = publish(functions.lu, apply, __name__, has_check=False)
lu_factor = publish(functions.lu_factor, apply, __name__, has_check=False)
lu_solve = publish(functions.lu_solve, apply, __name__, has_check=False)
matrix_rank = publish(functions.matrix_rank, apply, __name__, has_check=False)
pinv = publish(functions.pinv, apply, __name__, has_check=False)
pivoted_cholesky = publish(structured_functions.pivoted_cholesky, apply, __name__, has_check=False)
polar = publish(functions.polar, apply, __name__, has_check=False)
qr = publish(functions.qr, apply, __name__, has_check=False)
schur = publish(schur_functions.schur, apply, __name__, has_check=False)
slogdet = publish(functions.slogdet, apply, __name__, has_check=False)
solve = publish(functions.solve, apply, __name__, has_check=False)
solve_banded = publish(structured_functions.solve_banded, apply, __name__, has_check=False)
solve_block_tridiagonal = publish(structured_functions.solve_block_tridiagonal, apply, __name__, has_check=False)
solve_continuous_lyapunov = publish(schur_functions.solve_continuous_lyapunov, apply, __name__, has_check=False)
solve_discrete_lyapunov = publish(schur_functions.solve_discrete_lyapunov, apply, __name__, has_check=False)
solve_sylvester = publish(schur_functions.solve_sylvester, apply, __name__, has_check=False)
solve_triangular = publish(functions.solve_triangular, apply, __name__, has_check=False)
solve_tridiagonal = publish(functions.solve_tridiagonal, apply, __name__, has_check=False)
solveh_banded = publish(structured_functions.solveh_banded, apply, __name__, has_check=False)
sqrtm = publish(schur_functions.sqrtm, apply, __name__, has_check=False)
svd = publish(functions.svd, apply, __name__, has_check=False)
svdvals = publish(functions.svdvals, apply, __name__, has_check=False)
tridiagonalize = publish(functions.tridiagonalize, apply, __name__, has_check=False)
