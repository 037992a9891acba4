"""Sample inputs for the matrix exponential, and the judge of its results."""

from math import frexp
from typing import Any

import numpy as np

from .residuals import gap, judge, norm
from .samples import Array, Arrays, Sampler

TERMS = 25
NEGLIGIBLE = 1e-100  # beside the identity. Some processors take a hundred times as long to multiply subnormal numbers


def sample_expm(sampler: Sampler, n: int, **_: Any) -> Arrays:
    """The matrices need different numbers of squarings."""
    sizes = np.resize([1, 0.01, 4], sampler.batch)[:, None, None] / max(n, 1) ** 0.5
    return {"a": (sampler.normal(n, n) * sizes).astype(sampler.dtype)}


def _flushed(a: Array) -> Array:
    return np.where(np.abs(a) < NEGLIGIBLE, 0, a)


def by_series(a: Array) -> Array:
    squarings = max(frexp(float(norm(a)[0]))[1], 0)
    a = _flushed(a)
    total = term = np.eye(len(a), dtype=a.dtype)
    for power in range(1, TERMS):
        term = _flushed(term @ a / (power * 2.0**squarings))
        total = total + term
    return np.linalg.matrix_power(total, 2**squarings)


@judge
def judge_expm(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    """The exponential's condition number is at least the matrix's norm."""
    return [gap(np.array(list(map(by_series, given["a"]))), got["a"]) / np.maximum(norm(given["a"])[0], 1)]
