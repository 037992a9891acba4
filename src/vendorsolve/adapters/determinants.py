"""Determinants from LU factors, in any array library `xp`.

A plain product can overflow, or lose its digits among the subnormals, on the way to a result that is in range. So
mantissas are multiplied, and exponents added.
"""

from math import frexp, log
from typing import Any

FACTORS_AT_ONCE = 64  # mantissas are at least 1/2, so a product of this many is still a normal float32


def _is_complex(x: Any) -> bool:
    return "complex" in str(x.dtype)


def shifted(xp: Any, x: Any, exponent: Any) -> Any:
    """x * 2**exponent. It takes two factors, since one could leave the range where the result does not."""
    real = x.real if _is_complex(x) else x
    farthest = 2 * (frexp(xp.finfo(real.dtype).max)[1] - 2)
    exponent = xp.clip(exponent, -farthest, farthest)
    for half in (exponent // 2, exponent - exponent // 2):
        x = x * xp.asarray(xp.ldexp(xp.ones_like(real), half), dtype=x.dtype)
    return x


def split(xp: Any, x: Any) -> tuple[Any, Any]:
    """Mantissas and exponents. A complex number's exponent is that of its larger part."""
    if not _is_complex(x):
        mantissa, exponent = xp.frexp(x)
        return mantissa, exponent
    _, exponent = xp.frexp(xp.maximum(xp.abs(x.real), xp.abs(x.imag)))
    return shifted(xp, x, -exponent), exponent


def product(xp: Any, factors: Any) -> tuple[Any, Any]:
    """Along the last axis, as a mantissa and an exponent."""
    mantissas, exponents = split(xp, factors)
    total = exponents.sum(-1)
    while (length := mantissas.shape[-1]) > FACTORS_AT_ONCE:
        runs, rest = divmod(length, FACTORS_AT_ONCE)
        products = mantissas[..., rest:].reshape(*mantissas.shape[:-1], runs, FACTORS_AT_ONCE).prod(-1)
        mantissas, exponents = split(xp, xp.concatenate([products, mantissas[..., :rest]], -1))
        total = total + exponents.sum(-1)
    mantissa, exponent = split(xp, mantissas.prod(-1)[..., None])
    return mantissa[..., 0], total + exponent.sum(-1)


def _diagonal(xp: Any, lu: Any) -> Any:
    """CuPy's single-precision arithmetic takes subnormals for zero, so there they are widened, from their bits."""
    diagonal = lu.diagonal(0, -2, -1)
    if xp.__name__ != "cupy" or xp.finfo(lu.dtype).bits != 32 or not lu.size:
        return diagonal
    parts = xp.ascontiguousarray(diagonal).view(xp.float32)
    bits = parts.view(xp.int32)
    units = bits & 0x7FFFFFFF
    subnormal = xp.where(bits < 0, -units, units).astype(xp.float64) * 2.0**-149
    return xp.where(units < 1 << 23, subnormal, parts.astype(xp.float64)).view(xp.promote_types(lu.dtype, xp.float64))


def _signed_diagonal(xp: Any, lu: Any, piv: Any) -> Any:
    """Each swap of two rows changes the sign."""
    place = {"device": piv.device} if xp.__name__ == "torch" else {}  # the others make it on the current device
    diagonal, rows = _diagonal(xp, lu), xp.arange(piv.shape[-1], dtype=piv.dtype, **place)
    return xp.where(piv != rows.reshape((1,) * (piv.ndim - 1) + rows.shape), -diagonal, diagonal)


def determinant(xp: Any, lu: Any, piv: Any) -> tuple[Any]:
    return (xp.asarray(shifted(xp, *product(xp, _signed_diagonal(xp, lu, piv))), dtype=lu.dtype),)


def sign_and_logarithm(xp: Any, lu: Any, piv: Any) -> tuple[Any, Any]:
    mantissa, exponent = product(xp, _signed_diagonal(xp, lu, piv))
    size = xp.abs(mantissa)
    if _is_complex(mantissa):
        sign = mantissa / xp.asarray(xp.where(size == 0, 1, size), dtype=mantissa.dtype)
    else:
        sign = xp.sign(mantissa)
    # With a mantissa from 1 to 2, a determinant of 1 has a logarithm of exactly 0.
    logarithm = xp.log(2 * size) + xp.asarray(exponent - 1, dtype=size.dtype) * log(2)
    return xp.asarray(sign, dtype=lu.dtype), xp.asarray(logarithm, dtype=lu.real.dtype)
