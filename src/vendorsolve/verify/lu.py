"""Sample inputs for LU and its solve, and the judges of their results."""

from typing import Any

import numpy as np

from .residuals import (
    backward_error,
    gap,
    judge,
    transposed,
    unless,
)
from .samples import Array, Arrays, Sampler


def sample_getrs(sampler: Sampler, n: int, nrhs: int, zero_based: bool = False, **_: Any) -> Arrays:
    pivots = sampler.random.integers(np.arange(n), n, (sampler.batch, n), np.int32) + (not zero_based)
    return {"a": sampler.dominant(n) / max(2 * n, 1), "ipiv": pivots, "b": sampler.normal(n, nrhs)}


def multiplied_lu(factors: Array, ipiv: Array) -> Array:
    batch, m, _ = factors.shape
    k, members = ipiv.shape[-1], np.arange(batch)
    product = (np.tril(factors[..., :k], -1) + np.eye(m, k)) @ np.triu(factors[:, :k])
    for i in reversed(range(k)):
        others = np.clip(ipiv[:, i] - 1, 0, m - 1)
        product[members, i], product[members, others] = product[members, others], product[members, i]
    return np.asarray(product)


@judge
def judge_getrf(given: Arrays, got: Arrays, zero_based: bool = False, **_: Any) -> list[Array]:
    m, ipiv = given["a"].shape[-2], got["ipiv"] + zero_based
    in_range = (ipiv > np.arange(ipiv.shape[-1])) & (ipiv <= m)
    # Partial pivoting keeps multipliers within 1, or √2 where sizes are |re| + |im|.
    pivoted = np.abs(np.tril(got["a"], -1)) <= (1.415 if np.iscomplexobj(got["a"]) else 1.001)
    return [gap(given["a"], multiplied_lu(got["a"], ipiv)), unless(in_range.all() and pivoted.all())]


@judge
def judge_getrs(given: Arrays, got: Arrays, trans: str = "N", zero_based: bool = False, **_: Any) -> list[Array]:
    return [
        backward_error(transposed(multiplied_lu(given["a"], given["ipiv"] + zero_based), trans), got["b"], given["b"])
    ]


@judge
def judge_solve(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    """A factorisation and its solve together."""
    return [backward_error(given["a"], got["b"], given["b"])]
