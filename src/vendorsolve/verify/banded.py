"""Sample inputs for banded and block-tridiagonal systems, and the judges of their results. No matrix is made dense."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .residuals import judge, norm, relative, unless
from .samples import Array, Arrays, Sampler, adjoint

Diagonals = dict[int, Array]  # by how far each lies below the main one; each has the elements within the matrix


def _inside(n: int, offset: int) -> slice:
    """The columns that have such a diagonal."""
    return slice(max(-offset, 0), max(n - max(offset, 0), 0))


def diagonals_of(ab: Array, main: int, first: int = 0) -> Diagonals:
    """Of the rows of band storage from `first` on. Its row `main` has the main diagonal."""
    n = ab.shape[-1]
    return {row - main: ab[:, row, _inside(n, row - main)] for row in range(first, ab.shape[1]) if abs(row - main) < n}


def _adjoint(a: Diagonals) -> Diagonals:
    return {-offset: values.conj() for offset, values in a.items()}


def _lower_of(ab: Array, lower: bool) -> Diagonals:
    return diagonals_of(ab, 0) if lower else _adjoint(diagonals_of(ab, ab.shape[1] - 1))


def hermitian_diagonals(ab: Array, lower: bool) -> Diagonals:
    half = _lower_of(ab, lower)
    return half | _adjoint(half) | dict.fromkeys(half.keys() & {0}, half[0].real)


def times(a: Diagonals, x: Array) -> Array:
    product = np.zeros(x.shape, np.result_type(x, *a.values()))
    for offset, values in a.items():
        product[:, _inside(x.shape[1], -offset)] += values[..., None] * x[:, _inside(x.shape[1], offset)]
    return product


def _size(a: Diagonals, x: Array) -> Array:
    """What the errors of A x are relative to: a column's length is the band's width, whatever the order."""
    peak = np.max([np.abs(values).max(axis=1, initial=0) for values in a.values()], axis=0, initial=0)
    return np.asarray(peak * norm(x) * max(len(a), 1) ** 0.5)


def banded_error(a: Diagonals, x: Array, b: Array) -> Array:
    return relative(times(a, x) - b, _size(a, x))


def _probe(ab: Array) -> Array:
    """Factors are judged by what they make of a few vectors of noise."""
    return np.broadcast_to(np.random.default_rng(0).standard_normal((ab.shape[-1], 2)), (len(ab), ab.shape[-1], 2))


def _lu_steps(ab: Array, ipiv: Array, kl: int, ku: int) -> Iterator[tuple[int, slice, Array, Array]]:
    """Each column, the rows below it, its multipliers, and the row that it swaps with."""
    n = ab.shape[-1]
    for j in range(n):
        below = min(kl, n - 1 - j)
        yield (
            j,
            slice(j + 1, j + 1 + below),
            ab[:, kl + ku + 1 :][:, :below, j, None],
            np.clip(ipiv[:, j] - 1, 0, n - 1),
        )


def _lu_times(ab: Array, ipiv: Array, kl: int, ku: int, x: Array, is_transposed: bool = False) -> Array:
    upper, members = diagonals_of(ab[:, : kl + ku + 1], kl + ku), np.arange(len(ab))
    y = x.astype(ab.dtype) if is_transposed else times(upper, x)
    for j, rows, multipliers, other in list(_lu_steps(ab, ipiv, kl, ku))[:: 1 if is_transposed else -1]:
        if not is_transposed:
            y[:, rows] += multipliers * y[:, j, None]
        y[members, j], y[members, other] = y[members, other], y[members, j]
        if is_transposed:
            y[:, j] += (multipliers * y[:, rows]).sum(axis=1)
    return times({-offset: values for offset, values in upper.items()}, y) if is_transposed else y


def sample_gbtrf(sampler: Sampler, n: int, kl: int, ku: int, **_: Any) -> Arrays:
    """It needs pivoting, but a triangular band gets a diagonal without which its solution would overflow."""
    ab = sampler.normal(2 * kl + ku + 1, n)
    ab[:, kl + ku] += 3 * (kl + ku + 1) * (kl != ku)
    return {"ab": ab}


def sample_gbsv(sampler: Sampler, n: int, kl: int, ku: int, nrhs: int, **_: Any) -> Arrays:
    return sample_gbtrf(sampler, n, kl, ku) | {"b": sampler.normal(n, nrhs)}


def sample_gbtrs(sampler: Sampler, n: int, kl: int, ku: int, nrhs: int, **_: Any) -> Arrays:
    ab = sampler.normal(2 * kl + ku + 1, n) / (4 * (kl + ku + 1))
    ab[:, kl + ku] += 1
    ipiv = np.minimum(np.arange(n) + sampler.random.integers(kl + 1, size=(sampler.batch, n)), n - 1) + 1
    return {"ab": ab, "ipiv": ipiv.astype(np.int32), "b": sampler.normal(n, nrhs)}


def _gbtrf_errors(given: Arrays, got: Arrays, kl: int, ku: int, **_: Any) -> list[Array]:
    a, x, reach = (
        diagonals_of(given["ab"], kl + ku, kl),
        _probe(given["ab"]),
        got["ipiv"] - 1 - np.arange(got["ab"].shape[-1]),
    )
    multipliers = diagonals_of(got["ab"], kl + ku, kl + ku + 1).values()
    is_pivoted = all((np.abs(each) <= (1.415 if np.iscomplexobj(each) else 1.001)).all() for each in multipliers)
    error = banded_error(a, x, _lu_times(got["ab"], got["ipiv"], kl, ku, x))
    return [error, unless(is_pivoted and ((reach >= 0) & (reach <= kl)).all())]


judge_gbtrf = judge(_gbtrf_errors)


@judge
def judge_gbsv(given: Arrays, got: Arrays, kl: int, ku: int, **_: Any) -> list[Array]:
    return [
        *_gbtrf_errors(given, got, kl, ku),
        banded_error(diagonals_of(given["ab"], kl + ku, kl), got["b"], given["b"]),
    ]


@judge
def judge_gbtrs(given: Arrays, got: Arrays, kl: int, ku: int, trans: str = "N", **_: Any) -> list[Array]:
    ab = given["ab"].conj() if trans == "C" else given["ab"]
    product = _lu_times(ab, given["ipiv"], kl, ku, got["b"], trans != "N")
    return [relative(product - given["b"], _size(diagonals_of(ab[:, : kl + ku + 1], kl + ku), got["b"]))]


def sample_pbtrf(sampler: Sampler, n: int, kd: int, lower: bool = True, **_: Any) -> Arrays:
    ab = sampler.normal(kd + 1, n)
    ab[:, 0 if lower else kd] = np.abs(ab[:, 0]) + 8 * kd + 1
    return {"ab": ab}


def sample_pbsv(sampler: Sampler, n: int, kd: int, nrhs: int, lower: bool = True, **_: Any) -> Arrays:
    return sample_pbtrf(sampler, n, kd, lower) | {"b": sampler.normal(n, nrhs)}


def _pbtrf_errors(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    factor, x = _lower_of(got["ab"], lower), _probe(given["ab"])
    error = banded_error(hermitian_diagonals(given["ab"], lower), x, times(factor, times(_adjoint(factor), x)))
    return [error, unless(all(((factor[k].real > 0) & (factor[k].imag == 0)).all() for k in factor.keys() & {0}))]


judge_pbtrf = judge(_pbtrf_errors)


@judge
def judge_pbsv(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    return [
        *_pbtrf_errors(given, got, lower),
        banded_error(hermitian_diagonals(given["ab"], lower), got["b"], given["b"]),
    ]


@judge
def judge_pbtrs(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    factor, x = _lower_of(given["ab"], lower), got["b"]
    half = times(_adjoint(factor), x)
    return [relative(times(factor, half) - given["b"], _size(factor, x) * _size(factor, np.ones((len(x), 1, 1))))]


def sample_btsv(
    sampler: Sampler, blocks: int, size: int, nrhs: int, positive_definite: bool = False, **_: Any
) -> Arrays:
    lower, diagonal, upper = (sampler.normal(max(count, 0) * size, size) for count in (blocks - 1, blocks, blocks - 1))
    if positive_definite:
        rows = np.arange(blocks * size)
        diagonal[:, rows, rows % max(size, 1)] += 8 * size**0.5 + 6
    return {"lower": lower, "diagonal": diagonal, "upper": upper, "b": sampler.normal(blocks * size, nrhs)}


@judge
def judge_btsv(given: Arrays, got: Arrays, positive_definite: bool = False, **_: Any) -> list[Array]:
    if not got["b"].size:
        return []
    (batch, _, size), nrhs = given["diagonal"].shape, got["b"].shape[-1]
    lower, diagonal, upper = (given[name].reshape(batch, -1, size, size) for name in ("lower", "diagonal", "upper"))
    if positive_definite:
        beside = np.tril(diagonal, -1)
        diagonal, upper = beside + adjoint(beside) + np.eye(size) * np.tril(diagonal).real, adjoint(lower)
    x = got["b"].reshape(batch, -1, size, nrhs)
    product = diagonal @ x
    product[:, 1:] += lower @ x[:, :-1]
    product[:, :-1] += upper @ x[:, 1:]
    peak = np.abs(np.concatenate([lower, diagonal, upper], axis=1)).max(axis=(1, 2, 3))
    return [relative(product.reshape(got["b"].shape) - given["b"], peak * norm(got["b"]) * (3 * size) ** 0.5)]
