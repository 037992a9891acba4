"""The derivatives of banded, block-tridiagonal and periodic solves."""

from typing import Any

import jax.numpy as jnp
from jax import lax

from ..adapters import structured
from ..adapters.formulas import Arrays
from ..ops.banded import GBTRF, GBTRS, PBTRF, PBTRS
from .namespace import TRACED, plainly, stands_for
from .solves import times


def _band_times(ab: Any, main: int, x: Any, is_adjoint: bool = False) -> Any:
    """Row `main` of `ab` is the main diagonal. Its corners may hold anything."""
    n = len(x)
    rows = jnp.arange(-main, len(ab) - main)[:, None] + jnp.arange(n)[None]
    values, rows = jnp.where((rows >= 0) & (rows < n), ab, 0)[..., None], jnp.clip(rows, 0, max(n - 1, 0))
    return (values.conj() * x[rows]).sum(0) if is_adjoint else jnp.zeros_like(x).at[rows].add(values * x[None])


@stands_for(structured.solve_banded)
def solve_banded(ab: Any, b: Any, kl: int, ku: int) -> Arrays:
    structured.check_rows(ab, kl, ku)
    sizes = len(b), kl, ku
    factors = TRACED.run(GBTRF, sizes, {"ab": jnp.pad(lax.stop_gradient(ab), ((kl, 0), (0, 0)))})

    def by_factors(trans: str) -> Any:
        return lambda _, y: TRACED.run(GBTRS, (*sizes, y.shape[1]), {"b": y, **factors}, trans=trans)["b"]

    return (lax.custom_linear_solve(lambda x: _band_times(ab, ku, x), b, by_factors("N"), by_factors("T")),)


@stands_for(structured.solveh_banded)
def solveh_banded(ab: Any, b: Any, lower: bool) -> Arrays:
    sizes = len(b), structured.half_width(ab)
    main, factor = 0 if lower else sizes[1], TRACED.run(PBTRF, sizes, {"ab": lax.stop_gradient(ab)}, lower=lower)

    def multiply(x: Any) -> Any:
        half = ab.at[main].set((ab[main].real / 2).astype(ab.dtype))
        return _band_times(half, main, x) + _band_times(half, main, x, is_adjoint=True)

    def solve(_: Any, y: Any) -> Any:
        return TRACED.run(PBTRS, (*sizes, y.shape[1]), {"b": y, **factor}, lower=lower)["b"]

    return (lax.custom_linear_solve(multiply, b, solve, lambda _, y: solve(_, y.conj()).conj()),)


@stands_for(structured.solve_blocks)
def solve_blocks(lower: Any, diagonal: Any, upper: Any, b: Any, positive_definite: bool) -> Arrays:
    if not b.size:
        return (b,)
    size = diagonal.shape[1]

    def split(x: Any) -> Any:
        return x.reshape(len(x) // size, size, x.shape[1])

    def multiply(x: Any) -> Any:
        below, own, above, parts = map(split, (lower, diagonal, upper, x))
        if positive_definite:
            half = jnp.tril(own, -1) + jnp.where(jnp.eye(size, dtype=bool)[None], own.real / 2, 0).astype(own.dtype)
            own, above = half + half.mT.conj(), below.mT.conj()
        product = times(own, parts).at[1:].add(times(below, parts[:-1])).at[:-1].add(times(above, parts[1:]))
        return product.reshape(x.shape)

    def solve(y: Any, *blocks: Any) -> Any:
        return plainly(structured.solve_blocks, *lax.stop_gradient(blocks), y, positive_definite)[0]

    def transposed(_: Any, y: Any) -> Any:
        if positive_definite:
            return solve(y.conj(), lower, diagonal, upper).conj()
        return solve(y, *(split(each).mT.reshape(each.shape) for each in (upper, diagonal, lower)))

    return (lax.custom_linear_solve(multiply, b, lambda _, y: solve(y, lower, diagonal, upper), transposed),)


@stands_for(structured.solve_periodic)
def solve_periodic(d: Any, dl: Any, du: Any, b: Any) -> Arrays:
    def multiply(x: Any) -> Any:
        return dl[:, None] * jnp.roll(x, 1, 0) + d[:, None] * x + du[:, None] * jnp.roll(x, -1, 0)

    def by_gtsv(below: Any, above: Any) -> Any:
        return lambda _, y: plainly(structured.solve_periodic, *lax.stop_gradient((d, below, above)), y)[0]

    return (lax.custom_linear_solve(multiply, b, by_gtsv(dl, du), by_gtsv(jnp.roll(du, 1), jnp.roll(dl, -1))),)
