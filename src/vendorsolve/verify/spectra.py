"""Sample inputs for eigenproblems and the SVD, and the judges of their results."""

from functools import partial
from typing import Any

import numpy as np

from .cholesky import multiplied_cholesky
from .orthogonal import multiplied_reflectors
from .residuals import (
    TIGHT_UNIT,
    backward_error,
    for_both,
    gap,
    hermitian,
    judge,
    norm,
    off_identity,
    relative,
    skew,
    unless,
)
from .samples import Array, Arrays, Sampler, adjoint


def sample_hermitian(sampler: Sampler, n: int, **_: Any) -> Arrays:
    return {"a": sampler.hermitian(n)}


@judge
def judge_syevd(given: Arrays, got: Arrays, lower: bool = True, vectors: bool = True, **_: Any) -> list[Array]:
    a, v, w = hermitian(given["a"], lower), got["a"], got["w"][:, None]
    ascending = unless(np.diff(w) >= 0)
    if not vectors:
        return [relative(w - np.linalg.eigvalsh(a)[:, None], norm(a)), ascending]
    return [gap(a, v * w @ adjoint(v)), skew(v), ascending]


def sample_sygvd(sampler: Sampler, n: int, **_: Any) -> Arrays:
    return {"a": sampler.hermitian(n), "b": sampler.definite(n)}


@judge
def judge_sygvd(given: Arrays, got: Arrays, lower: bool = True, vectors: bool = True, **_: Any) -> list[Array]:
    a, b, v, w = hermitian(given["a"], lower), hermitian(given["b"], lower), got["a"], got["w"][:, None]
    measures = [unless(np.diff(w) >= 0), gap(b, multiplied_cholesky(got["b"], lower))]
    if not vectors:
        left = np.linalg.inv(np.linalg.cholesky(b))
        standard = left @ a @ adjoint(left)
        return [*measures, relative(w - np.linalg.eigvalsh(standard)[:, None], norm(standard))]
    return [*measures, backward_error(a, v, b @ v * w), off_identity(adjoint(v) @ b @ v)]


@judge
def judge_sytrd(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    a, packed, d, e, tau = hermitian(given["a"], lower), got["a"], got["d"], got["e"], got["tau"]
    if not lower:  # the upper reduction is the lower one of the matrix in reverse
        a, packed, d, e, tau = a[:, ::-1, ::-1], packed[:, ::-1, ::-1], d[:, ::-1], e[:, ::-1], tau[:, ::-1]
    n = a.shape[-1]
    q = np.tile(np.eye(n, dtype=a.dtype), (len(a), 1, 1))
    q[:, 1:, 1:] = multiplied_reflectors(packed[:, 1:], tau, max(n - 1, 0))
    qt = q * d[:, None]
    qt[..., 1:] += q[..., :-1] * e[:, None]
    qt[..., :-1] += q[..., 1:] * e[:, None]
    stored = np.concatenate([np.diagonal(packed, 0, -2, -1) - d, np.diagonal(packed, -1, -2, -1) - e], axis=-1)
    return [gap(a, qt @ adjoint(q)), skew(q), relative(stored[:, None], norm(a))]


@judge
def judge_gesvd(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, s = given["a"], got["s"][:, None]
    k, ordered = s.shape[-1], unless((np.diff(s) <= 0).all() and (s >= 0).all())
    if "u" not in got:
        return [relative(s - np.linalg.svd(a, compute_uv=False)[:, None], norm(a)), ordered]
    return [gap(a, got["u"][..., :k] * s @ got["vh"][:, :k]), skew(got["u"]), skew(adjoint(got["vh"])), ordered]


def _geev_errors(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, w = given["a"], got["w"][:, None]
    measures = [relative(w.sum(axis=-1, keepdims=True) - np.trace(a, 0, -2, -1)[:, None, None], norm(a))]
    for name, matrix, values in (("vr", a, w), ("vl", adjoint(a), w.conj())):
        if (v := got.get(name)) is not None:
            sizes = np.abs(v)
            largest_real = np.where(v.imag == 0, sizes, 0).max(axis=-2, initial=0)
            measures += [backward_error(matrix, v, v * values), for_both(np.abs(np.linalg.norm(v, axis=-2) - 1))]
            measures.append(for_both(sizes.max(axis=-2, initial=0) - largest_real))
    return measures


# On clustered eigenvalues LAPACK's own vectors reach half of the usual limit.
judge_geev = partial(judge(_geev_errors), tight_unit=2 * TIGHT_UNIT)
