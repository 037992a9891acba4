"""The derivatives of solves with one matrix, by `custom_linear_solve`, and of the LU factorisation."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import dtypes, lax

from ..adapters import formulas
from ..adapters.formulas import Arrays
from .derivatives import derivative_of
from .namespace import plainly, stands_for


def times(*matrices: Any) -> Any:
    """Never in TF32."""
    product = matrices[0]
    for matrix in matrices[1:]:
        product = jnp.matmul(product, matrix, precision=lax.Precision.HIGHEST)
    return product


def adjoint(a: Any) -> Any:
    return a.T.conj()


def _op(a: Any, trans: str) -> Any:
    return a if trans == "N" else a.T if trans == "T" else adjoint(a)


def _with_op(matrix: Callable[[], Any], solve: Callable[[Any, str], Any], b: Any, trans: str) -> Any:
    """`solve(b, trans)` applies the inverse of op(A). `matrix` makes A, which only derivatives use."""

    def transposed(_: Any, y: Any) -> Any:
        return solve(y.conj(), "N").conj() if trans == "C" else solve(y, "T" if trans == "N" else "N")

    return lax.custom_linear_solve(
        lambda x: times(_op(matrix(), trans), x), b, lambda _, y: solve(y, trans), transposed
    )


@derivative_of(formulas.lu_factor)
def lu_factor(a: Any, da: Any) -> tuple[Arrays, Arrays]:
    """L⁻¹ P dA U⁻¹ is L⁻¹ dL below its diagonal, and dU U⁻¹ elsewhere. The identity makes both factors square."""
    (lu, piv), (m, n) = lu_factor(a), a.shape
    k = min(m, n)
    left = jnp.eye(m, dtype=lu.dtype) + jnp.pad(jnp.tril(lu[:, :k], -1), ((0, 0), (0, m - k)))
    right = jnp.eye(n, dtype=lu.dtype).at[:k].set(jnp.triu(lu[:k]))
    swapped = da[lax.linalg.lu_pivots_to_permutation(piv, m)]
    both = divided_by_triangle(right, divided_by_triangle(left, swapped, lower=True).T, trans="T").T
    change = times(left, jnp.tril(both, -1)) + times(jnp.triu(both), right)
    return (lu, piv), (change, np.zeros(piv.shape, dtypes.float0))


def _by_lu(lu: Any, piv: Any) -> Callable[[Any, str], Any]:
    return lambda b, trans: plainly(formulas.lu_solve, lax.stop_gradient(lu), piv, b, trans)[0]


@stands_for(formulas.solve)
def solve(a: Any, b: Any) -> Arrays:
    return (_with_op(lambda: a, _by_lu(*lu_factor(lax.stop_gradient(a))), b, "N"),)


@stands_for(formulas.lu_solve)
def lu_solve(lu: Any, piv: Any, b: Any, trans: str) -> Arrays:
    def matrix() -> Any:
        rows = lax.linalg.lu_pivots_to_permutation(piv, len(lu))
        return times(jnp.tril(lu, -1) + jnp.eye(len(lu), dtype=lu.dtype), jnp.triu(lu))[jnp.argsort(rows)]

    return (_with_op(matrix, _by_lu(lu, piv), b, trans),)


@stands_for(formulas.solve_triangular)
def solve_triangular(a: Any, b: Any, trans: str, lower: bool, unit_diagonal: bool) -> Arrays:
    def matrix() -> Any:
        triangle = jnp.tril(a, -unit_diagonal) if lower else jnp.triu(a, +unit_diagonal)
        return triangle + jnp.eye(len(a), dtype=a.dtype) if unit_diagonal else triangle

    def by_trsm(y: Any, trans: str) -> Any:
        return plainly(formulas.solve_triangular, lax.stop_gradient(a), y, trans, lower, unit_diagonal)[0]

    return (_with_op(matrix, by_trsm, b, trans),)


def divided_by_triangle(a: Any, b: Any, trans: str = "N", lower: bool = False) -> Any:
    return solve_triangular(a, b, trans, lower, False)[0]


@stands_for(formulas.cho_solve)
def cho_solve(c: Any, b: Any, lower: bool) -> Arrays:
    def matrix() -> Any:
        left = jnp.tril(c if lower else adjoint(c))
        return times(left, adjoint(left))

    def by_potrs(y: Any, trans: str) -> Any:
        if trans == "T":
            return by_potrs(y.conj(), "N").conj()
        return plainly(formulas.cho_solve, lax.stop_gradient(c), y, lower)[0]

    return (_with_op(matrix, by_potrs, b, "N"),)


@stands_for(formulas.solve_tridiagonal)
def solve_tridiagonal(d: Any, dl: Any, du: Any, b: Any) -> Arrays:
    def multiply(x: Any) -> Any:
        return (d[:, None] * x).at[1:].add(dl[1:, None] * x[:-1]).at[:-1].add(du[:-1, None] * x[1:])

    def by_gtsv(below: Any, above: Any) -> Callable[[Any, Any], Any]:
        return lambda _, y: plainly(formulas.solve_tridiagonal, *lax.stop_gradient((d, below, above)), y)[0]

    return (lax.custom_linear_solve(multiply, b, by_gtsv(dl, du), by_gtsv(jnp.roll(du, 1), jnp.roll(dl, -1))),)
