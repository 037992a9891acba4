"""How far results are from right, by two gates.

LAPACK's tests take 1-norms, in units of n·eps. With a long side that lets a wrong answer pass, so the second gate takes
Frobenius norms, in units that do not grow. Each error and each norm here is a pair, along a new first axis.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .samples import Array, Arrays, adjoint

LIMIT = 30.0  # LAPACK's threshold
TIGHT_UNIT = 32  # ulps. One product in TF32, or in half precision, leaves over 2000 of them

Judge = Callable[..., float]  # of a plan's inputs, its outputs, and the planner's options as keywords


def worst_ratio(
    measure: Callable[..., list[Array]], inputs: Arrays, outputs: Arrays, most_order: float = np.inf, *,
    lapack_scale: float = 1, tight_unit: float = TIGHT_UNIT, **options: Any,
) -> float:  # fmt: skip
    """The largest of the relative errors that `measure` finds in double precision, in its units; infinite for NaN."""
    eps = float(np.finfo(next(iter(inputs.values())).dtype).eps)
    n = min(max(length for array in inputs.values() for length in (*array.shape[1:], 1)), most_order)
    with np.errstate(all="ignore"):
        errors = measure(_widened(inputs), _widened(outputs), **options)
    units = n / lapack_scale, tight_unit
    ratios = [np.max(error[gate], initial=0) / unit for error in errors for gate, unit in enumerate(units)]
    worst = float(np.max(ratios, initial=0))
    return np.inf if np.isnan(worst) else worst / eps


def judge(measure: Callable[..., list[Array]]) -> Judge:
    return partial(worst_ratio, measure)


def gates_of(algorithm: str) -> dict[str, float]:
    """A judge's options. The error of the vendors' Jacobi methods grows with n, so they face LAPACK's gate alone."""
    return {"tight_unit": np.inf} if algorithm == "jacobi" else {}


def _widened(arrays: Arrays) -> Arrays:
    return {
        k: a if a.dtype.kind == "i" else a.astype(np.promote_types(a.dtype, float), copy=False)
        for k, a in arrays.items()
    }


def for_both(error: Any) -> Array:
    """An error that is in no norm."""
    return np.stack([error, error])


def norm(a: Array) -> Array:
    sizes = np.abs(a)
    largest_sum = sizes.sum(axis=-2).max(axis=-1, initial=0)
    scaled = sizes / np.where(largest_sum > 0, largest_sum, 1)[..., None, None]  # so that no square leaves the range
    return np.stack([largest_sum, largest_sum * np.sqrt(np.einsum("...ij,...ij", scaled, scaled))])


def size_of_product(a: Array, b: Array, product: Array) -> Array:
    """What rounding errors in a product are relative to. For the second gate, terms of either sign add as noise."""
    size = norm(a) * norm(b)
    size[1] = size[1] / max(a.shape[-1], 1) ** 0.5 + norm(product)[1]
    return np.asarray(size)


def relative(error: Array, size: Array) -> Array:
    error = norm(error)
    return np.where(error == 0, 0, error / size)


def gap(a: Array, product: Array) -> Array:
    return relative(a - product, norm(a))


def off_identity(gram: Array) -> Array:
    identity = np.eye(gram.shape[-1])
    return relative(gram - identity, norm(identity[None]))


def skew(q: Array) -> Array:
    """How far the columns are from orthonormal."""
    return off_identity(adjoint(q) @ q)


def unless(holds: Any) -> Array:
    return for_both(np.where(holds, 0, np.inf))


def triangle(a: Array, lower: bool, strict: bool = False) -> Array:
    return np.tril(a, -strict) if lower else np.triu(a, +strict)


def hermitian(a: Array, lower: bool) -> Array:
    beside = triangle(a, lower, strict=True)
    whole, diagonal = beside + adjoint(beside), np.arange(a.shape[-1])
    whole[:, diagonal, diagonal] = a[:, diagonal, diagonal].real
    return np.asarray(whole)


def transposed(a: Array, trans: str) -> Array:
    return a if trans == "N" else a.swapaxes(-1, -2) if trans == "T" else adjoint(a)


def backward_error(a: Array, x: Array, b: Array, left: bool = True) -> Array:
    first, second = (a, x) if left else (x, a)
    return relative((product := first @ second) - b, size_of_product(first, second, product))


def scalar_of(given: Arrays, name: str, value: Any) -> Any:
    return given[name][0] if value == "device" else value
