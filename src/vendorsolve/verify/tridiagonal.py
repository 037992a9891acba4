"""Sample inputs for tridiagonal solves, and the judges of their results."""

from typing import Any

import numpy as np

from .residuals import (
    for_both,
    worst_ratio,
)
from .samples import Array, Arrays, Sampler

MOST_ORDER = 100  # that counts as n: a tridiagonal solve's error does not grow with its length


def sample_gtsv(sampler: Sampler, m: int, nrhs: int, pivot: bool = True, **_: Any) -> Arrays:
    dl, d, du = (sampler.normal(m, 1)[..., 0] for _ in range(3))
    return {"dl": dl, "d": d if pivot else d + 20, "du": du, "b": sampler.normal(m, nrhs)}


def _errors(given: Arrays, got: Arrays, periodic: bool) -> list[Array]:
    x, dl, d, du = got["b"], *(given[name][..., None].copy() for name in ("dl", "d", "du"))
    if not periodic:
        dl[:, :1] = du[:, -1:] = 0
    error = dl * np.roll(x, 1, axis=1) + d * x + du * np.roll(x, -1, axis=1) - given["b"]
    peak = np.abs(np.concatenate([dl, d, du], axis=1)).max(axis=1, initial=0)
    return [for_both(np.abs(error).max(axis=1, initial=0) / (peak * np.abs(x).max(axis=1, initial=0)))]


def judge_gtsv(given: Arrays, got: Arrays, lapack_scale: float = 1, periodic: bool = False, **_: Any) -> float:
    return worst_ratio(_errors, given, got, MOST_ORDER, lapack_scale=lapack_scale, periodic=periodic)
