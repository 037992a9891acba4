"""The derivatives of the determinant of one matrix, which also hold where it is singular."""

from typing import Any

import jax.numpy as jnp
from jax import lax

from ..adapters import formulas
from ..adapters.formulas import Arrays
from .derivatives import Differentiable, derivative_of
from .factorisations import svd
from .mantissas import product, shifted, split
from .solves import adjoint, solve, times

LOST_DIGITS = 0.25  # the share of its digits that a derivative may lose to solving


@derivative_of(formulas.det)
def det(a: Any, da: Any) -> tuple[Arrays, Arrays]:
    return det(a), ((_adjugate(a)[0].T * da).sum(),)


@derivative_of(formulas.slogdet)
def slogdet(a: Any, da: Any) -> tuple[Arrays, Arrays]:
    (sign, logarithm), change = slogdet(a), jnp.trace(solve(a, da)[0])
    return (sign, logarithm), (sign * (change - change.real.astype(sign.dtype)), change.real)


def _products_without(values: Any, *left_out: Any) -> Any:
    """The product of all values but those at the indices `left_out`, which broadcast."""
    zeros = (values == 0).astype(int)
    nonzero = jnp.where(values == 0, 1, values)
    (mantissa, exponent), zeros_left = product(nonzero), zeros.sum()
    mantissas, exponents = split(nonzero)
    for index in left_out:
        mantissa, exponent = mantissa / mantissas[index], exponent - exponents[index].astype(exponent.dtype)
        zeros_left = zeros_left - zeros[index]
    return jnp.where(zeros_left > 0, 0, shifted(mantissa, exponent))


def _from_singular_basis(u: Any, inner: Any, vh: Any) -> Any:
    """The adjugate of U X Vᴴ, from that of X."""
    return slogdet(times(u, vh))[0] * times(adjoint(vh), inner, adjoint(u))


def _adjugate_by_svd(a: Any) -> Arrays:
    """By the SVD, since that of a singular matrix is not its determinant times an inverse."""
    u, s, vh = svd(a, "thin")
    return (_from_singular_basis(u, jnp.diag(_products_without(s, jnp.arange(len(s)))).astype(a.dtype), vh),)


def _change_by_svd(a: Any, da: Any) -> Any:
    (u, s, vh), index = svd(a, "thin"), jnp.arange(len(a))
    inner = times(adjoint(u), da, adjoint(vh))
    others = jnp.where(jnp.eye(len(a), dtype=bool), 0, _products_without(s, index[:, None], index[None])).astype(
        a.dtype
    )
    return _from_singular_basis(u, jnp.diag(times(others, jnp.diag(inner))) - others * inner, vh)


def _change_by_solving(a: Any, da: Any) -> Any:
    [adjugate], change = _adjugate(a), solve(a, da)[0]
    return jnp.trace(change) * adjugate - times(change, adjugate)


def _adjugate_jvp(a: Any, da: Any) -> tuple[Arrays, Arrays]:
    """Solving loses digits as the condition number grows. The SVD does not, but has no derivative of its own where
    values repeat. So each serves where the other fails, and elsewhere gets a matrix that gives it no NaN."""
    [s] = svd(lax.stop_gradient(a), None)
    is_solvable = s.min(initial=jnp.inf) > float(jnp.finfo(s.dtype).eps) ** LOST_DIGITS * s.max(initial=0)
    harmless = jnp.diag(jnp.exp(jnp.linspace(-1, 1, len(a), dtype=s.dtype))).astype(a.dtype)
    by_solving = _change_by_solving(jnp.where(is_solvable, a, harmless), da)
    by_svd = _change_by_svd(jnp.where(is_solvable, harmless, a), da)
    return _adjugate(a), (jnp.where(is_solvable, by_solving, by_svd),)


_adjugate = Differentiable(_adjugate_by_svd, _adjugate_jvp)
