"""The derivatives of the functions of one matrix that are made of factorisations. Those of a rank hold it fixed."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..adapters import derived, formulas
from ..adapters.formulas import Arrays
from ..algorithms.composite.exponential import DEGREES
from .derivatives import Differentiable, derivative_of
from .factorisations import Pair, cholesky, eigh, hermitian, svd
from .namespace import TRACED, plainly, stands_for
from .solves import adjoint, divided_by_triangle, solve, times


@derivative_of(formulas.inv)
def inv(a: Any, da: Any) -> Pair:
    [x] = inv(a)
    return (x,), (-times(x, da, x),)


@stands_for(formulas.lu)
def lu(a: Any, permute_l: bool, p_indices: bool) -> Arrays:
    (m, n), (factors, piv) = a.shape, TRACED.apply(formulas.lu_factor, a)
    places = jnp.argsort(jax.lax.linalg.lu_pivots_to_permutation(piv, m)).astype(piv.dtype)
    lower, upper = jnp.tril(factors[:, :m], -1) + jnp.eye(m, min(m, n), dtype=a.dtype), jnp.triu(factors[:n])
    if permute_l:
        return lower[places], upper
    return places if p_indices else jnp.eye(m, dtype=a.real.dtype)[places], lower, upper


@derivative_of(formulas.pinv)
def pinv(a: Any, da: Any, rcond: float | None) -> Pair:
    """After Golub and Pereyra. Unlike the SVD's derivative, it holds where singular values repeat."""
    [x] = pinv(a, rcond)
    left, right = times(x, adjoint(x), adjoint(da)), times(adjoint(da), adjoint(x), x)
    return (x,), (left - times(left, a, x) + right - times(x, times(a, right)) - times(x, da, x),)


def _lstsq_of_both(both: Any, n: int, rcond: float | None) -> Arrays:
    return plainly(formulas.lstsq, both[:, :n], both[:, n:], rcond)


def _lstsq_jvp(both: Any, change: Any, n: int, rcond: float | None) -> Pair:
    (a, b), (da, db) = ((each[:, :n], each[:, n:]) for each in (both, change))
    x, _, rank, _ = results = _lstsq(both, n, rcond)
    rcond = float(jnp.finfo(a.dtype).eps) if rcond is not None and rcond < 0 else rcond
    inverse = pinv(a, rcond)[0]
    rest, moved = b - times(a, x), db - times(da, x)
    across = times(adjoint(da), times(adjoint(inverse), x))
    dx = times(inverse, moved + times(adjoint(inverse), times(adjoint(da), rest)) - times(a, across)) + across
    [ds] = jax.jvp(lambda a: svd(a, None), (a,), (da,))[1]
    return results, (dx, 2 * (rest.conj() * moved).real.sum(0), np.zeros(rank.shape, jax.dtypes.float0), ds)


_lstsq = Differentiable(_lstsq_of_both, _lstsq_jvp)


@stands_for(formulas.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None) -> Arrays:
    return _lstsq(jnp.concatenate([a, b], 1), a.shape[1], rcond)


@derivative_of(derived.polar)
def polar(a: Any, da: Any, is_right: bool) -> Pair:
    """Only sums of singular values divide, so it holds where they repeat, as a rotation's do."""
    (q, p), (u, s, vh) = polar(a, is_right), svd(a, "thin")
    inner, values = times(adjoint(u), da, adjoint(vh)), s.astype(a.dtype)
    dq = times(u, (inner - adjoint(inner)) / (values[None] + values[:, None]), vh)
    if a.shape[0] > a.shape[1]:
        dq += times((times(da, adjoint(vh)) - times(u, inner)) / values[None], vh)
    if a.shape[0] < a.shape[1]:
        dq += times(u, (times(adjoint(u), da) - times(inner, vh)) / values[:, None])
    dp = times(adjoint(dq), a) + times(adjoint(q), da) if is_right else times(da, adjoint(q)) + times(a, adjoint(dq))
    return (q, p), (dq, dp)


@derivative_of(formulas.eigvals)
def eigvals(a: Any, da: Any) -> Pair:
    w, v = TRACED.apply(formulas.eig, a)
    return (w,), (jnp.diag(solve(v, times(da.astype(v.dtype), v))[0]),)


MOST_SQUARINGS = 32  # in a derivative, which makes and keeps them all. It is NaN for a matrix that needs more


def _series(a: Any, squarings: Any) -> Any:
    """The exponential in JAX's own arithmetic, which it can transpose."""

    def square(x: Any, is_due: Any) -> tuple[Any, None]:
        due = jnp.where(is_due, x, 0)  # a square that is not wanted may overflow, which would spoil the derivative
        return jnp.where(is_due, times(due, due), x), None

    x = identity = jnp.eye(len(a), dtype=a.dtype)
    for degree in range(DEGREES[a.real.dtype.itemsize], 0, -1):
        x = identity + times(x, a) * (jnp.exp2(-squarings) / degree).astype(a.dtype)
    return jax.lax.scan(square, x, jnp.arange(MOST_SQUARINGS, dtype=squarings.dtype) < squarings)[0]


@derivative_of(formulas.expm)
def expm(a: Any, da: Any) -> Pair:
    norm = jnp.abs(jax.lax.stop_gradient(a)).sum(0).max(initial=1)
    squarings = jnp.ceil(jnp.log2(norm))
    squarings = jnp.where(squarings <= MOST_SQUARINGS, squarings, jnp.nan)
    return expm(a), (jax.jvp(lambda a: _series(a, squarings), (a,), (da,))[1],)


@stands_for(formulas.generalised_eigh)
def generalised_eigh(a: Any, b: Any, lower: bool, vectors: bool) -> Arrays:
    [factor] = cholesky(b, lower)
    left = factor if lower else adjoint(factor)
    half = divided_by_triangle(left, hermitian(a, lower), lower=True)
    w, *v = eigh(divided_by_triangle(left, adjoint(half), lower=True), True, vectors)
    return w, *(divided_by_triangle(left, each, "C", lower=True) for each in v)
