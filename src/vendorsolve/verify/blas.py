"""Sample inputs for products and triangular solves, and the judges of their results."""

from typing import Any

import numpy as np

from .residuals import (
    backward_error,
    judge,
    norm,
    relative,
    scalar_of,
    size_of_product,
    transposed,
    triangle,
)
from .samples import Array, Arrays, Sampler, adjoint


def sample_gemm(sampler: Sampler, m: int, n: int, k: int, trans_a: str = "N", trans_b: str = "N", **_: Any) -> Arrays:
    a, b = transposed(sampler.normal(m, k), trans_a), transposed(sampler.normal(k, n), trans_b)
    return {"a": a, "b": b, "c": sampler.normal(m, n)}


def sample_trsm(sampler: Sampler, m: int, n: int, left: bool = True, unit_diagonal: bool = False, **_: Any) -> Arrays:
    side = m if left else n
    a = sampler.normal(side, side) / max(side, 1) if unit_diagonal else sampler.dominant(side)
    return {"a": a, "b": sampler.normal(m, n)}


def sample_syrk(sampler: Sampler, n: int, k: int, trans: str = "N", **_: Any) -> Arrays:
    return {"a": sampler.normal(n, k) if trans == "N" else sampler.normal(k, n), "c": sampler.hermitian(n)}


@judge
def judge_gemm(
    given: Arrays, got: Arrays, trans_a: str = "N", trans_b: str = "N", alpha: Any = 1, beta: Any = 0, **_: Any
) -> list[Array]:
    alpha, beta = scalar_of(given, "alpha", alpha), scalar_of(given, "beta", beta)
    a, b = transposed(given["a"], trans_a), transposed(given["b"], trans_b)
    kept = beta * given["c"] if beta else np.zeros_like(got["c"])
    product = a @ b
    return [relative(got["c"] - alpha * product - kept, abs(alpha) * size_of_product(a, b, product) + norm(kept))]


@judge
def judge_trsm(
    given: Arrays, got: Arrays, left: bool = True, lower: bool = True, trans: str = "N", unit_diagonal: bool = False,
    alpha: Any = 1, **_: Any,
) -> list[Array]:  # fmt: skip
    a = triangle(given["a"], lower, unit_diagonal)
    a = a + np.eye(a.shape[-1]) if unit_diagonal else a
    return [backward_error(transposed(a, trans), got["b"], scalar_of(given, "alpha", alpha) * given["b"], left)]


@judge
def judge_syrk(
    given: Arrays, got: Arrays, lower: bool = True, trans: str = "N", alpha: Any = 1, beta: Any = 0,
    conjugate: bool = False, **_: Any,
) -> list[Array]:  # fmt: skip
    alpha, beta, flip = scalar_of(given, "alpha", alpha), scalar_of(given, "beta", beta), "C" if conjugate else "T"
    a = given["a"] if trans == "N" else transposed(given["a"], flip)
    kept = beta * triangle(given["c"], lower) if beta else np.zeros_like(given["c"])
    product = a @ transposed(a, flip)
    size = abs(alpha) * size_of_product(a, adjoint(a), product) + norm(kept)
    return [relative(triangle(got["c"] - alpha * product - kept, lower), size)]
