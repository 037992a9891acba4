"""The derivatives of general eigenvectors, and of what is solved on the Schur form."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from ..adapters import formulas, schur
from ..adapters.formulas import Arrays
from ..ops.schur import ON_FORMS
from .composed import expm
from .derivatives import derivative_of
from .factorisations import Pair, inverse_gaps
from .namespace import TRACED, plainly, stands_for
from .solves import adjoint, solve, times

Linear = Callable[[Any], Any]


@derivative_of(formulas.eig)
def eig(a: Any, da: Any) -> Pair:
    """A vector's change along itself is whatever keeps its norm 1, and its largest element real."""
    w, v = eig(a)
    if not len(a):
        return (w, v), (jnp.zeros_like(w), jnp.zeros_like(v))
    [mixed] = solve(v, times(da.astype(v.dtype), v))
    change = times(v, inverse_gaps(w) * mixed)
    # Several elements may be as large, and only the one that the plan chose is sure to be real.
    is_chosen = jnp.arange(len(a))[:, None] == jnp.argmax(jnp.where(v.imag == 0, jnp.abs(v), 0), 0)[None]
    turn = jnp.where(is_chosen, change.imag, 0).sum(0) / jnp.where(is_chosen, v.real, 0).sum(0)
    along = lax.complex((v.conj() * change).real.sum(0), turn)
    return (w, v), (jnp.diag(mixed), change - v * along[None])


def _form(a: Any) -> Arrays:
    """Of a matrix that only the equation's own product differentiates."""
    return plainly(schur.schur, lax.stop_gradient(a))


def _solved(multiply: Linear, c: Any, first: Arrays, second: Arrays, trans_b: str, is_stein: bool = False) -> Any:
    """The X with multiply(X) = C. Its derivatives reuse the two Schur forms."""
    (s, u), (t, v) = first, second

    def by_forms(y: Any, trans_a: str, trans_b: str) -> Any:
        inputs = {"c": times(adjoint(u), y, v), "a": s, "b": t}
        x = TRACED.run(ON_FORMS, y.shape, inputs, trans_a=trans_a, trans_b=trans_b, is_stein=is_stein)["c"]
        return times(u, x, adjoint(v))

    def transposed(_: Any, y: Any) -> Any:
        return by_forms(y.conj(), "C", "C" if trans_b == "N" else "N").conj()

    return lax.custom_linear_solve(multiply, c, lambda _, y: by_forms(y, "N", trans_b), transposed)


@stands_for(schur.solve_sylvester)
def solve_sylvester(a: Any, b: Any, q: Any) -> Arrays:
    return (_solved(lambda x: times(a, x) + times(x, b), q, _form(a), _form(b), "N"),)


@stands_for(schur.solve_lyapunov)
def solve_lyapunov(a: Any, q: Any, is_discrete: bool) -> Arrays:
    form = _form(a)
    if is_discrete:
        return (_solved(lambda x: times(a, x, adjoint(a)) - x, -q, form, form, "C", is_stein=True),)
    return (_solved(lambda x: times(a, x) + times(x, adjoint(a)), q, form, form, "C"),)


@derivative_of(schur.sqrtm)
def sqrtm(a: Any, da: Any) -> Pair:
    [x] = sqrtm(a)
    form = _form(x)
    return (x,), (_solved(lambda dx: times(x, dx) + times(dx, x), da, form, form, "N"),)


def _change_of_logarithm(form: Arrays, change: Any) -> Any:
    """It is the corner of the logarithm of [[T, E], [0, T]], which is a Schur form already."""
    t, z = form
    e = times(adjoint(z), change, z)
    own, other = jnp.abs(t).max(initial=0), jnp.abs(e).max(initial=0)
    own, other = own.astype(t.dtype), jnp.where(other > 0, other, 1).astype(t.dtype)
    [whole] = plainly(schur.logm, jnp.block([[t, e / other * own], [jnp.zeros_like(t), t]]))
    return times(z, whole[: len(t), len(t) :] / own * other, adjoint(z))


@derivative_of(schur.logm)
def logm(a: Any, da: Any) -> Pair:
    """It undoes the exponential's derivative, through which JAX finds the higher ones."""
    [x], form = logm(a), _form(a)
    dx = lax.custom_linear_solve(
        lambda dx: jax.jvp(expm, (x,), (dx,))[1][0], da, lambda _, y: _change_of_logarithm(form, y),
        lambda _, y: _change_of_logarithm(form, y.T).T,
    )  # fmt: skip
    return (x,), (dx,)
