"""Sample inputs for QR and its reflectors, and the judges of their results."""

from typing import Any

import numpy as np

from .residuals import (
    gap,
    judge,
    relative,
    size_of_product,
    skew,
    transposed,
    unless,
)
from .samples import Array, Arrays, Sampler, adjoint


def _reflectors(sampler: Sampler, m: int, k: int) -> Arrays:
    packed, tau = np.linalg.qr(sampler.normal(m, k), mode="raw")
    return {"a": packed.swapaxes(-1, -2), "tau": tau}


def sample_orgqr(sampler: Sampler, m: int, n: int, k: int, **_: Any) -> Arrays:
    reflectors = _reflectors(sampler, m, k)
    return {**reflectors, "a": np.concatenate([reflectors["a"], sampler.normal(m, n - k)], axis=-1)}


def sample_ormqr(sampler: Sampler, m: int, n: int, k: int, left: bool = True, **_: Any) -> Arrays:
    return {**_reflectors(sampler, m if left else n, k), "c": sampler.normal(m, n)}


def multiplied_reflectors(packed: Array, tau: Array, cols: int, panel: int = 128) -> Array:
    """The first columns of Q. A panel of reflectors is I - V T Vᴴ, with T from their overlaps."""
    batch, m, _ = packed.shape
    q = np.tile(np.eye(m, cols, dtype=packed.dtype), (batch, 1, 1))
    for first in reversed(range(0, tau.shape[-1], panel)):
        factors = tau[:, first : first + panel, None]
        width = factors.shape[1]
        v = np.tril(packed[:, first:, first : first + width], -1) + np.eye(m - first, width)
        coupling = np.eye(width) + np.triu(np.nan_to_num(factors * (adjoint(v) @ v)), 1)
        rest = q[:, first:, first:]
        rest -= v @ (np.linalg.inv(coupling) @ (factors * (adjoint(v) @ rest)))
    return q


def _qr_errors(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, r = given["a"], got["r"]
    triangular = unless(not np.tril(r, -1).any())
    if "q" not in got:
        gram = adjoint(a) @ a
        return [relative(gram - adjoint(r) @ r, size_of_product(adjoint(a), a, gram)), triangular]
    return [gap(a, got["q"] @ r), skew(got["q"]), triangular]


judge_qr = judge(_qr_errors)


@judge
def judge_geqrf(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    k = got["tau"].shape[-1]
    return _qr_errors(given, {"q": multiplied_reflectors(got["a"], got["tau"], k), "r": np.triu(got["a"][:, :k])})


@judge
def judge_orgqr(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    return [gap(multiplied_reflectors(given["a"], given["tau"], got["a"].shape[-1]), got["a"])]


@judge
def judge_ormqr(given: Arrays, got: Arrays, left: bool = True, trans: str = "N", **_: Any) -> list[Array]:
    q = transposed(multiplied_reflectors(given["a"], given["tau"], given["a"].shape[-2]), trans)
    return [gap(q @ given["c"] if left else given["c"] @ q, got["c"])]
