"""Sample inputs for solutions, inverses and determinants, and the judges of their results."""

from typing import Any

import numpy as np

from .cholesky import multiplied_cholesky
from .lu import multiplied_lu
from .residuals import backward_error, for_both, gap, hermitian, judge, unless
from .samples import Array, Arrays, Sampler


def sample_gesv(sampler: Sampler, n: int, nrhs: int, **_: Any) -> Arrays:
    return {"a": sampler.normal(n, n), "b": sampler.normal(n, nrhs)}


@judge
def judge_gesv(given: Arrays, got: Arrays, zero_based: bool = False, **_: Any) -> list[Array]:
    factored = multiplied_lu(got["a"], got["ipiv"] + zero_based)
    return [gap(given["a"], factored), backward_error(given["a"], got["b"], given["b"])]


@judge
def judge_posv(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    a = hermitian(given["a"], lower)
    return [gap(a, multiplied_cholesky(got["a"], lower)), backward_error(a, got["b"], given["b"])]


def sample_inverse(sampler: Sampler, n: int, positive_definite: bool = False, **_: Any) -> Arrays:
    return {"a": sampler.definite(n) if positive_definite else sampler.normal(n, n)}


@judge
def judge_inverse(given: Arrays, got: Arrays, positive_definite: bool = False, **_: Any) -> list[Array]:
    a = hermitian(given["a"], lower=True) if positive_definite else given["a"]
    return [backward_error(a, got["a"], np.eye(a.shape[-1]))]


def sample_det(sampler: Sampler, n: int, **_: Any) -> Arrays:
    """Well conditioned, with a determinant of about size 1, and in need of pivoting."""
    return {"a": np.roll(sampler.dominant(n) / (3 * max(n, 3)), 1, axis=1)}


@judge
def judge_det(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    """A relative change in A moves the determinant by as much times the condition number."""
    a = given["a"]
    (sign, logarithm), condition = np.linalg.slogdet(a), np.linalg.cond(a, 1).real if a.size else 1
    if "logarithm" in got:
        errors = np.abs(got["value"] - sign) + np.abs(got["logarithm"] - logarithm) / np.maximum(np.abs(logarithm), 1)
    else:
        errors = np.abs(got["value"] / (sign * np.exp(logarithm)) - 1) / np.maximum(np.abs(logarithm), 1)
    factored = [gap(a, multiplied_lu(got["a"], got["ipiv"]))] if "ipiv" in got else []
    return [for_both(errors / condition), unless(np.isfinite(errors)), *factored]
