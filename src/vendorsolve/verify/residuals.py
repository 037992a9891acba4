"""How far results are from right, in units of n·eps, as LAPACK's own tests count."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .samples import Array, Arrays, adjoint

LIMIT = 30.0  # LAPACK's threshold

Judge = Callable[..., float]  # of a plan's inputs, its outputs, and the planner's options as keywords


def worst_ratio(
    measure: Callable[..., list[Array]], inputs: Arrays, outputs: Arrays, most_order: float = np.inf, **options: Any
) -> float:
    """The largest of the relative errors that `measure` finds in double precision, over n·eps; infinite for NaN."""
    eps = float(np.finfo(next(iter(inputs.values())).dtype).eps)
    n = min(max(length for array in inputs.values() for length in (*array.shape[1:], 1)), most_order)
    with np.errstate(all="ignore"):
        errors = measure(_widened(inputs), _widened(outputs), **options)
    worst = float(np.max([np.max(error, initial=0) for error in errors], initial=0))
    return np.inf if np.isnan(worst) else worst / (n * eps)


def judge(measure: Callable[..., list[Array]]) -> Judge:
    return partial(worst_ratio, measure)


def _widened(arrays: Arrays) -> Arrays:
    return {
        k: a if a.dtype.kind == "i" else a.astype(np.promote_types(a.dtype, float), copy=False)
        for k, a in arrays.items()
    }


def norm(a: Array) -> Array:
    return np.asarray(np.abs(a).sum(axis=-2).max(axis=-1, initial=0))


def relative(error: Array, size: Array) -> Array:
    error = norm(error)
    return np.where(error == 0, 0, error / size)


def gap(a: Array, product: Array) -> Array:
    return relative(a - product, norm(a))


def skew(q: Array) -> Array:
    """How far the columns are from orthonormal."""
    return norm(adjoint(q) @ q - np.eye(q.shape[-1]))


def unless(holds: Any) -> Array:
    return np.where(holds, 0, np.inf)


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
    return relative((a @ x if left else x @ a) - b, norm(a) * norm(x))


def scalar_of(given: Arrays, name: str, value: Any) -> Any:
    return given[name][0] if value == "device" else value
