"""Products as a mantissa and an exponent, for the determinant's derivatives.

A plain product can overflow, or lose its digits among the subnormals, on the way to a result that is in range. So
mantissas are multiplied, and exponents added.
"""

from math import frexp
from typing import Any

import jax.numpy as jnp

FACTORS_AT_ONCE = 64  # mantissas are at least 1/2, so a product of this many is still a normal float32


def shifted(x: Any, exponent: Any) -> Any:
    """x * 2**exponent. It takes two factors, since one could leave the range where the result does not."""
    real = x.real if jnp.iscomplexobj(x) else x
    farthest = 2 * (frexp(jnp.finfo(real.dtype).max)[1] - 2)
    exponent = jnp.clip(exponent, -farthest, farthest)
    for half in (exponent // 2, exponent - exponent // 2):
        x = x * jnp.asarray(jnp.ldexp(jnp.ones_like(real), half), dtype=x.dtype)
    return x


def split(x: Any) -> tuple[Any, Any]:
    """Mantissas and exponents. A complex number's exponent is that of its larger part."""
    if not jnp.iscomplexobj(x):
        mantissa, exponent = jnp.frexp(x)
        return mantissa, exponent
    _, exponent = jnp.frexp(jnp.maximum(jnp.abs(x.real), jnp.abs(x.imag)))
    return shifted(x, -exponent), exponent


def product(factors: Any) -> tuple[Any, Any]:
    """Along the last axis, as a mantissa and an exponent."""
    mantissas, exponents = split(factors)
    total = exponents.sum(-1)
    while (length := mantissas.shape[-1]) > FACTORS_AT_ONCE:
        runs, rest = divmod(length, FACTORS_AT_ONCE)
        products = mantissas[..., rest:].reshape(*mantissas.shape[:-1], runs, FACTORS_AT_ONCE).prod(-1)
        mantissas, exponents = split(jnp.concatenate([products, mantissas[..., :rest]], -1))
        total = total + exponents.sum(-1)
    mantissa, exponent = split(mantissas.prod(-1)[..., None])
    return mantissa[..., 0], total + exponent.sum(-1)
