"""Factorisations of one matrix, and their derivatives. An element that is not read has a derivative of zero."""

from functools import partial
from typing import Any

import jax.numpy as jnp

from ..errors import UnsupportedError
from .derivatives import Arrays, Differentiable
from .primitive import dense
from .solves import adjoint, solve_triangular, times

Pair = tuple[Any, Any]


def _unless_failed(outputs: dict[str, Any], *names: str) -> Arrays:
    return tuple(jnp.where(outputs["info"] == 0, outputs[name], jnp.nan) for name in names)


def _hermitian(a: Any, lower: bool) -> Any:
    beside = jnp.tril(a, -1) if lower else jnp.triu(a, 1)
    return beside + adjoint(beside) + jnp.diag(jnp.diag(a).real).astype(a.dtype)


def _inverse_gaps(values: Any) -> Any:
    """1 / (values[j] - values[i]), with zeros on the diagonal."""
    identity = jnp.eye(len(values), dtype=values.dtype)
    return 1 / (values[None] - values[:, None] + identity) - identity


@Differentiable
def cholesky(a: Any, lower: bool) -> Arrays:
    [factor] = _unless_failed(dense("potrf", a.shape[:1], {"source": a}, lower=lower), "a")
    return (jnp.tril(factor) if lower else jnp.triu(factor),)


@cholesky.derivative
def _cholesky_jvp(a: Any, da: Any, lower: bool) -> Pair:
    """L⁻¹ dA L⁻ᴴ is X + Xᴴ, where X = L⁻¹ dL is lower triangular with a real diagonal."""
    [factor] = cholesky(a, lower)
    left = factor if lower else adjoint(factor)
    divided = partial(solve_triangular, left, lower=True)
    both = divided(adjoint(divided(_hermitian(da, lower))))
    change = times(left, jnp.tril(both) - jnp.diag(jnp.diag(both)) / 2)
    return (factor,), (change if lower else adjoint(change),)


@Differentiable
def qr(a: Any, mode: str) -> Arrays:
    outputs = dense("qr", a.shape, {"source": a}, mode=mode)
    return (outputs["r"],) if mode == "r" else (outputs["q"], outputs["r"])


@qr.derivative
def _qr_jvp(a: Any, da: Any, mode: str) -> Pair:
    """Qᴴ dA R⁻¹ is the skew Qᴴ dQ plus the triangular dR R⁻¹. Of a wide matrix, the first columns settle Q."""
    k = min(a.shape)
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


@Differentiable
def eigh(a: Any, lower: bool, vectors: bool) -> Arrays:
    outputs = dense("syevd", a.shape[:1], {"source": a}, lower=lower, vectors=vectors)
    return _unless_failed(outputs, *("w", "a")[: 1 + vectors])


@eigh.derivative
def _eigh_jvp(a: Any, da: Any, lower: bool, vectors: bool) -> Pair:
    w, v = eigh(a, lower, True)
    inner = times(adjoint(v), _hermitian(da, lower), v)
    dw = jnp.diag(inner).real
    return ((w, v), (dw, times(v, _inverse_gaps(w).astype(v.dtype) * inner))) if vectors else ((w,), (dw,))


@Differentiable
def svd(a: Any, vectors: str | None) -> Arrays:
    outputs = dense("gesvd", a.shape, {"source": a}, vectors=vectors)
    return _unless_failed(outputs, *(("u", "s", "vh") if vectors else ("s",)))


@svd.derivative
def _svd_jvp(a: Any, da: Any, vectors: str | None) -> Pair:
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
    together = (inner + adjoint(inner)) / 2 * _inverse_gaps(s).astype(a.dtype)
    apart = (inner - adjoint(inner)) / 2 / jnp.where(sums == 0, 1, sums).astype(a.dtype)
    du, dv = times(u, together + apart), times(v, together - apart)
    if m > n:
        du += (times(da, v) - times(u, inner)) / values
    if n > m:
        dv += (times(adjoint(da), u) - times(v, adjoint(inner))) / values
    return (u, s, vh), (du, ds, adjoint(dv))


def eig(a: Any) -> Arrays:
    return _unless_failed(dense("geev", a.shape[:1], {"source": a}), "w", "vr")


def tridiagonalize(a: Any, lower: bool) -> Arrays:
    outputs = dense("sytrd", a.shape[:1], {"source": a}, lower=lower)
    return tuple(outputs[name] for name in ("a", "d", "e", "tau"))
