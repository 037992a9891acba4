"""The derivatives of factorisations of one matrix. An element that is not read has a derivative of zero.

Each is written as a rule, and under its name is then the factorisation itself, with that derivative.
"""

from functools import partial
from typing import Any

import jax.numpy as jnp

from ..adapters import formulas
from ..errors import UnsupportedError
from .derivatives import derivative_of
from .solves import adjoint, divided_by_triangle, times

Pair = tuple[Any, Any]


def hermitian(a: Any, lower: bool) -> Any:
    beside = jnp.tril(a, -1) if lower else jnp.triu(a, 1)
    return beside + adjoint(beside) + jnp.diag(jnp.diag(a).real).astype(a.dtype)


def inverse_gaps(values: Any) -> Any:
    """1 / (values[j] - values[i]), with zeros on the diagonal."""
    identity = jnp.eye(len(values), dtype=values.dtype)
    return 1 / (values[None] - values[:, None] + identity) - identity


@derivative_of(formulas.cholesky)
def cholesky(a: Any, da: Any, lower: bool) -> Pair:
    """L⁻¹ dA L⁻ᴴ is X + Xᴴ, where X = L⁻¹ dL is lower triangular with a real diagonal."""
    [factor] = cholesky(a, lower)
    left = factor if lower else adjoint(factor)
    divided = partial(divided_by_triangle, left, lower=True)
    both = divided(adjoint(divided(hermitian(da, lower))))
    change = times(left, jnp.tril(both) - jnp.diag(jnp.diag(both)) / 2)
    return (factor,), (change if lower else adjoint(change),)


@derivative_of(formulas.qr)
def qr(a: Any, da: Any, mode: str) -> Pair:
    """Qᴴ dA R⁻¹ is the skew Qᴴ dQ plus the triangular dR R⁻¹. Of a wide matrix, the first columns settle Q."""
    k = min(a.shape)
    if mode == "full" and len(a) > k:
        raise UnsupportedError("the complete Q of a tall matrix is not unique, and has no derivative")
    q, r = qr(a, "thin")
    divided = divided_by_triangle(r[:, :k], da[:, :k].T, trans="T").T
    inner = times(adjoint(q), divided)
    below = jnp.tril(inner, -1)
    skew = below - adjoint(below) + jnp.diag(jnp.diag(inner) - jnp.diag(inner).real.astype(a.dtype))
    dq, dr = times(q, skew - inner) + divided, jnp.triu(times(adjoint(q), da) - times(skew, r))
    return ((r,), (dr,)) if mode == "r" else ((q, r), (dq, dr))


@derivative_of(formulas.eigh)
def eigh(a: Any, da: Any, lower: bool, vectors: bool) -> Pair:
    w, v = eigh(a, lower, True)
    inner = times(adjoint(v), hermitian(da, lower), v)
    dw = jnp.diag(inner).real
    return ((w, v), (dw, times(v, inverse_gaps(w).astype(v.dtype) * inner))) if vectors else ((w,), (dw,))


@derivative_of(formulas.svd)
def svd(a: Any, da: Any, vectors: str | None) -> Pair:
    """The Hermitian and skew parts of Uᴴ dA V give the sum and the difference of Uᴴ dU and Vᴴ dV."""
    m, n = a.shape
    if vectors == "full" and m != n:
        raise UnsupportedError("the full SVD of a matrix that is not square has no derivative; use full_matrices=False")
    u, s, vh = svd(a, "thin")
    v = adjoint(vh)
    inner = times(adjoint(u), da, v)
    ds = jnp.diag(inner).real
    if not vectors:
        return (s,), (ds,)
    values, sums = s[None].astype(a.dtype), s[None] + s[:, None]
    together = (inner + adjoint(inner)) / 2 * inverse_gaps(s).astype(a.dtype)
    apart = (inner - adjoint(inner)) / 2 / jnp.where(sums == 0, 1, sums).astype(a.dtype)
    du, dv = times(u, together + apart), times(v, together - apart)
    if m > n:
        du += (times(da, v) - times(u, inner)) / values
    if n > m:
        dv += (times(adjoint(da), u) - times(v, adjoint(inner))) / values
    return (u, s, vh), (du, ds, adjoint(dv))
