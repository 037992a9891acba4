"""Sample inputs for Cholesky and its solve, and the judges of their results."""

from typing import Any

import numpy as np

from .residuals import (
    backward_error,
    gap,
    hermitian,
    judge,
    unless,
)
from .samples import Array, Arrays, Sampler, adjoint


def sample_potrf(sampler: Sampler, n: int, **_: Any) -> Arrays:
    return {"a": sampler.definite(n)}


def sample_potrs(sampler: Sampler, n: int, nrhs: int, **_: Any) -> Arrays:
    return {"a": sampler.definite(n), "b": sampler.normal(n, nrhs)}


def multiplied_cholesky(factor: Array, lower: bool) -> Array:
    left = np.tril(factor if lower else adjoint(factor))
    return np.asarray(left @ adjoint(left))


@judge
def judge_potrf(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    diagonal = np.diagonal(got["a"], 0, -2, -1)
    positive = (diagonal.real > 0) & (diagonal.imag == 0)
    return [gap(hermitian(given["a"], lower), multiplied_cholesky(got["a"], lower)), unless(positive)]


@judge
def judge_potrs(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    return [backward_error(multiplied_cholesky(given["a"], lower), got["b"], given["b"])]


@judge
def judge_potri(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    return [backward_error(multiplied_cholesky(given["a"], lower), got["a"], np.eye(got["a"].shape[-1]))]
