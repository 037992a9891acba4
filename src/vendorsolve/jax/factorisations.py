"""Factorisations of one matrix, and their derivatives. An element that is not read has a derivative of zero."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import conventions
from ..errors import UnsupportedError
from .primitive import dense
from .solves import adjoint, getrf, solve, solve_triangular, times

Pair = tuple[Any, Any]


def _unless_failed(outputs: dict[str, Any], *names: str) -> tuple[Any, ...]:
    return tuple(jnp.where(outputs["info"] == 0, outputs[name], jnp.nan) for name in names)


def _hermitian(a: Any, lower: bool) -> Any:
    beside = jnp.tril(a, -1) if lower else jnp.triu(a, 1)
    return beside + adjoint(beside) + jnp.diag(jnp.diag(a).real).astype(a.dtype)


def _inverse_gaps(values: Any) -> Any:
    """1 / (values[j] - values[i]), with zeros on the diagonal."""
    identity = jnp.eye(len(values), dtype=values.dtype)
    return 1 / (values - values[:, None] + identity) - identity


lu_factor = jax.custom_jvp(getrf)


@lu_factor.defjvp
def _lu_factor_jvp(primals: Any, tangents: Any) -> Pair:
    """L⁻¹ P dA U⁻¹ is L⁻¹ dL below its diagonal, and dU U⁻¹ elsewhere. The identity makes both factors square."""
    (lu, piv), (m, n) = lu_factor(*primals), primals[0].shape
    k = min(m, n)
    left = jnp.eye(m, dtype=lu.dtype) + jnp.pad(jnp.tril(lu[:, :k], -1), ((0, 0), (0, m - k)))
    right = jnp.eye(n, dtype=lu.dtype).at[:k].set(jnp.triu(lu[:k]))
    swapped = tangents[0][jax.lax.linalg.lu_pivots_to_permutation(piv, m)]
    both = solve_triangular(right, solve_triangular(left, swapped, lower=True).T, trans="T").T
    change = times(left, jnp.tril(both, -1)) + times(jnp.triu(both), right)
    return (lu, piv), (change, np.zeros(piv.shape, jax.dtypes.float0))


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def cholesky(a: Any, lower: bool) -> Any:
    [factor] = _unless_failed(dense("potrf", a.shape[:1], {"source": a}, lower=lower), "a")
    return jnp.tril(factor) if lower else jnp.triu(factor)


@cholesky.defjvp
def _cholesky_jvp(lower: bool, primals: Any, tangents: Any) -> Pair:
    """L⁻¹ dA L⁻ᴴ is X + Xᴴ, where X = L⁻¹ dL is lower triangular with a real diagonal."""
    factor = cholesky(*primals, lower)
    left = factor if lower else adjoint(factor)
    divided = partial(solve_triangular, left, lower=True)
    both = divided(adjoint(divided(_hermitian(tangents[0], lower))))
    change = times(left, jnp.tril(both) - jnp.diag(jnp.diag(both)) / 2)
    return factor, change if lower else adjoint(change)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def qr(a: Any, mode: str) -> tuple[Any, ...]:
    outputs = dense("qr", a.shape, {"source": a}, mode=mode)
    return (outputs["r"],) if mode == "r" else (outputs["q"], outputs["r"])


@qr.defjvp
def _qr_jvp(mode: str, primals: Any, tangents: Any) -> Pair:
    """Qᴴ dA R⁻¹ is the skew Qᴴ dQ plus the triangular dR R⁻¹. Of a wide matrix, the first columns settle Q."""
    [a], [da], k = primals, tangents, min(primals[0].shape)
    if mode == "full" and len(a) > k:
        raise UnsupportedError("the complete Q of a tall matrix is not unique, and has no derivative")
    q, r = qr(a, "thin")
    divided = solve_triangular(r[:, :k], da[:, :k].T, trans="T").T
    inner = times(adjoint(q), divided)
    below = jnp.tril(inner, -1)
    skew = below - adjoint(below) + jnp.diag(jnp.diag(inner) - jnp.diag(inner).real.astype(a.dtype))
    dq, dr = times(q, skew - inner) + divided, jnp.triu(times(adjoint(q), da) - times(skew, r))
    return ((r,), (dr,)) if mode == "r" else ((q, r), (dq, dr))


def reflectors(a: Any) -> Pair:
    outputs = dense("geqrf", a.shape, {"source": a})
    return outputs["a"].T, outputs["tau"]


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def eigh(a: Any, lower: bool, vectors: bool) -> tuple[Any, ...]:
    outputs = dense("syevd", a.shape[:1], {"source": a}, lower=lower, vectors=vectors)
    return _unless_failed(outputs, *("w", "a")[: 1 + vectors])


@eigh.defjvp
def _eigh_jvp(lower: bool, vectors: bool, primals: Any, tangents: Any) -> Pair:
    w, v = eigh(*primals, lower, True)
    inner = times(adjoint(v), _hermitian(tangents[0], lower), v)
    dw = jnp.diag(inner).real
    return ((w, v), (dw, times(v, _inverse_gaps(w).astype(v.dtype) * inner))) if vectors else ((w,), (dw,))


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def svd(a: Any, vectors: str | None) -> tuple[Any, ...]:
    outputs = dense("gesvd", a.shape, {"source": a}, vectors=vectors)
    return _unless_failed(outputs, *(("u", "s", "vh") if vectors else ("s",)))


@svd.defjvp
def _svd_jvp(vectors: str | None, primals: Any, tangents: Any) -> Pair:
    """The Hermitian and skew parts of Uᴴ dA V give the sum and the difference of Uᴴ dU and Vᴴ dV."""
    [a], [da], (m, n) = primals, tangents, primals[0].shape
    if vectors == "full" and m != n:
        raise UnsupportedError("the full SVD of a matrix that is not square has no derivative; use full_matrices=False")
    u, s, vh = svd(a, "thin")
    v = adjoint(vh)
    inner = times(adjoint(u), da, v)
    ds = jnp.diag(inner).real
    if not vectors:
        return (s,), (ds,)
    values, sums = s.astype(a.dtype), s + s[:, None]
    together = (inner + adjoint(inner)) / 2 * _inverse_gaps(s).astype(a.dtype)
    apart = (inner - adjoint(inner)) / 2 / jnp.where(sums == 0, 1, sums).astype(a.dtype)
    du, dv = times(u, together + apart), times(v, together - apart)
    if m > n:
        du += (times(da, v) - times(u, inner)) / values
    if n > m:
        dv += (times(adjoint(da), u) - times(v, adjoint(inner))) / values
    return (u, s, vh), (du, ds, adjoint(dv))


def eig(a: Any) -> tuple[Any, ...]:
    return _unless_failed(dense("geev", a.shape[:1], {"source": a}), "w", "vr")


def tridiagonalize(a: Any, lower: bool) -> tuple[Any, ...]:
    outputs = dense("sytrd", a.shape[:1], {"source": a}, lower=lower)
    return tuple(outputs[name] for name in ("a", "d", "e", "tau"))


def _diagonal_and_swaps(a: Any) -> Pair:
    lu, piv = getrf(a)
    return jnp.diag(lu), piv != jnp.arange(len(a), dtype=piv.dtype)


@jax.custom_jvp
def det(a: Any) -> Any:
    return conventions.determinant(jnp, *_diagonal_and_swaps(a))


@det.defjvp
def _det_jvp(primals: Any, tangents: Any) -> Pair:
    return det(*primals), (_adjugate(*primals).T * tangents[0]).sum()


@jax.custom_jvp
def _adjugate(a: Any) -> Any:
    """By the SVD, since that of a singular matrix is not its determinant times an inverse."""
    u, s, vh = svd(a, "thin")
    others = jnp.where(jnp.eye(len(s), dtype=bool), 1, s).prod(-1).astype(a.dtype)
    return slogdet(times(u, vh))[0] * times(adjoint(vh) * others, adjoint(u))


@_adjugate.defjvp
def _adjugate_jvp(primals: Any, tangents: Any) -> Pair:
    """Not through the SVD, whose vectors have no derivative where values repeat."""
    adjugate, change = _adjugate(*primals), solve(primals[0], tangents[0])
    return adjugate, jnp.trace(change) * adjugate - times(change, adjugate)


@jax.custom_jvp
def slogdet(a: Any) -> Pair:
    sign, logarithm = conventions.sign_and_logarithm(jnp, *_diagonal_and_swaps(a))
    return sign, logarithm


@slogdet.defjvp
def _slogdet_jvp(primals: Any, tangents: Any) -> Pair:
    (sign, logarithm), change = slogdet(*primals), jnp.trace(solve(primals[0], tangents[0]))
    return (sign, logarithm), (sign * (change - change.real.astype(sign.dtype)), change.real)
