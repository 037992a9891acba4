"""The functions of `vendorsolve.linalg`, for JAX. Each checks its arguments, and maps over the batch."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp

from ..conventions import (
    FLAGS,
    QR_MODES,
    TRANSPOSES,
    TRIANGLES,
    EighResult,
    EigResult,
    QRResult,
    SlogdetResult,
    SVDResult,
    Trans,
    TridiagonalResult,
    check_length,
    check_rank,
    check_sides,
    common_batch,
    common_dtype,
    option,
    pair,
    square_order,
)
from ..errors import ArgumentError
from . import determinants, factorisations, solves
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
def _mapped(function: Callable[..., Any], options: tuple[Any, ...], ranks: tuple[int, ...], *arrays: Any) -> Any:
    """`function` of each member of the batch. Each array has so many dimensions of its own, and the rest broadcast."""
    depth = max(array.ndim - rank for array, rank in zip(arrays, ranks, strict=True))
    if not depth:
        return function(*arrays, *options)
    lengths = [
        array.shape[0] if array.ndim - rank == depth else None for array, rank in zip(arrays, ranks, strict=True)
    ]
    size = next((length for length in lengths if length not in (None, 1)), 1)
    members = [array[0] if length not in (None, size) else array for array, length in zip(arrays, lengths, strict=True)]
    axes = tuple(0 if length == size else None for length in lengths)
    return jax.vmap(partial(_mapped, function, options, ranks), axes)(*members)


def _factored(function: Callable[..., Any], a: Any, *options: Any, is_square: bool = True) -> Any:
    [a] = promoted(a=a)
    square_order("a", a.shape) if is_square else check_rank("a", a.shape, 2)
    return _mapped(function, options, (2,), a)


def _solved(
    function: Callable[..., Any], order: int, factors: dict[str, tuple[Any, int]], b: Any, *options: Any
) -> Any:
    """`factors` has each array by name, with its rank."""
    check_sides(b.shape, order, next(iter(factors)))
    common_batch((name, array.shape, rank) for name, (array, rank) in (factors | {"b": (b, 2)}).items())
    arrays, ranks = zip(*factors.values(), strict=True)
    x = _mapped(function, options, (*ranks, 2), *on_one_mesh(*arrays, b[:, None] if b.ndim == 1 else b))
    return x[..., 0] if b.ndim == 1 else x


def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Any, Any]:
    """L and U in one array, and int32 pivots that count from 0."""
    lu, piv = _factored(solves.lu_factor, a, is_square=False)
    return lu, piv


def lu_solve(
    lu_and_piv: tuple[Any, Any], b: Any, trans: Trans = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    """The solution of op(A) x = b, from `lu_factor`'s result. Pivots out of range are clipped."""
    lu, piv = pair("lu_and_piv", lu_and_piv)
    (lu, b), piv = promoted(lu=lu, b=b), as_array("piv", piv)
    n = square_order("lu", lu.shape)
    check_length("piv", piv.shape, -1, n, "lu")
    if piv.dtype.kind not in "iu":
        raise ArgumentError(f"piv has dtype {piv.dtype}; it must hold integers")
    return _solved(solves.lu_solve, n, {"lu": (lu, 2), "piv": (piv, 1)}, b, option("trans", trans, TRANSPOSES))


def solve(a: Any, b: Any) -> Any:
    """The solution of A x = b. `b` is a vector only if it has one dimension; batch dimensions broadcast."""
    a, b = promoted(a=a, b=b)
    return _solved(solves.solve, square_order("a", a.shape), {"a": (a, 2)}, b)


def inv(a: Any) -> Any:
    """The inverse."""
    [a] = promoted(a=a)
    identity = jnp.eye(square_order("a", a.shape), dtype=a.dtype)
    return solve(a, jnp.zeros_like(a) + jax.lax.broadcast_to_rank(identity, a.ndim))


def det(a: Any) -> Any:
    """The determinant."""
    return _factored(determinants.det, a)[0]


def slogdet(a: Any) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size."""
    return SlogdetResult(*_factored(determinants.slogdet, a))


def cholesky(a: Any, *, upper: bool = False) -> Any:
    """L with A = L Lᴴ, or with `upper` U with A = Uᴴ U. Only that triangle of `a` is read."""
    return _factored(factorisations.cholesky, a, not option("upper", upper, FLAGS))[0]


def cho_solve(c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True) -> Any:
    """The solution of A x = b, from a Cholesky factor and whether it is the lower one."""
    c, lower = pair("c_and_lower", c_and_lower)
    c, b = promoted(c=c, b=b)
    return _solved(solves.cho_solve, square_order("c", c.shape), {"c": (c, 2)}, b, option("lower", lower, FLAGS))


def solve_triangular(
    a: Any, b: Any, trans: Trans = 0, lower: bool = False, unit_diagonal: bool = False, overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:  # fmt: skip
    """The solution of op(A) x = b, from one triangle of `a`."""
    a, b = promoted(a=a, b=b)
    flags = option("lower", lower, FLAGS), option("unit_diagonal", unit_diagonal, FLAGS)
    n = square_order("a", a.shape)
    return _solved(solves.solve_triangular, n, {"a": (a, 2)}, b, option("trans", trans, TRANSPOSES), *flags)


def solve_tridiagonal(dl: Any, d: Any, du: Any, b: Any) -> Any:
    """The solution of A x = b, with pivoting, where row i of A is dl[i], d[i], du[i]; dl[0] and du[-1] are ignored."""
    dl, d, du, b = promoted(dl=dl, d=d, du=du, b=b)
    check_rank("d", d.shape, 1)
    bands = {"dl": (dl, 1), "d": (d, 1), "du": (du, 1)}
    for name, (band, _) in bands.items():
        check_length(name, band.shape, -1, d.shape[-1], "d")
    return _solved(solves.solve_tridiagonal, d.shape[-1], bands, b)


def qr(a: Any, mode: Literal["reduced", "complete", "r", "raw"] = "reduced") -> Any:
    """Q and R; with mode "r", R alone; with "raw", the transposed reflectors and tau."""
    if option("mode", mode, QR_MODES) == "raw":
        return _factored(factorisations.reflectors, a, is_square=False)
    outputs = _factored(factorisations.qr, a, QR_MODES[mode], is_square=False)
    return outputs[0] if mode == "r" else QRResult(*outputs)


def eigh(a: Any, UPLO: Literal["L", "U"] = "L") -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
    return EighResult(*_factored(factorisations.eigh, a, option("UPLO", UPLO, TRIANGLES), True))


def eigvalsh(a: Any, UPLO: Literal["L", "U"] = "L") -> Any:
    """The eigenvalues of `eigh`."""
    return _factored(factorisations.eigh, a, option("UPLO", UPLO, TRIANGLES), False)[0]


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """U, the descending singular values and Vᴴ, or without `compute_uv` the values alone. `hermitian` has no effect."""
    vectors = "full" if option("full_matrices", full_matrices, FLAGS) else "thin"
    if not option("compute_uv", compute_uv, FLAGS):
        return svdvals(a)
    return SVDResult(*_factored(factorisations.svd, a, vectors, is_square=False))


def svdvals(a: Any) -> Any:
    """The singular values of `svd`."""
    return _factored(factorisations.svd, a, None, is_square=False)[0]


def eig(a: Any) -> EigResult:
    """The eigenvalues and right eigenvectors of a general matrix. They are always complex."""
    return EigResult(*_factored(factorisations.eig, a))


def tridiagonalize(a: Any, lower: bool = True) -> TridiagonalResult:
    """A = Q T Qᴴ from one triangle, as LAPACK's sytrd: Q's reflectors, T's two diagonals, and tau."""
    return TridiagonalResult(*_factored(factorisations.tridiagonalize, a, option("lower", lower, FLAGS)))
