"""Sample inputs for the indefinite and the rank-revealing factorisations, and the judges of their results."""

from typing import Any

import numpy as np

from .orthogonal import multiplied_reflectors
from .residuals import backward_error, for_both, gap, hermitian, judge, norm, relative, skew, triangle, unless
from .samples import Array, Arrays, Sampler, adjoint

MOST_GROWTH = 30  # that an LDL factorisation's pivots may have, times the order. Without pivoting there is no bound


def symmetric(a: Array, lower: bool, is_hermitian: bool) -> Array:
    return (
        hermitian(a, lower) if is_hermitian else triangle(a, lower) + triangle(a, lower, strict=True).swapaxes(-1, -2)
    )


def sample_sytrf(sampler: Sampler, n: int, **_: Any) -> Arrays:
    return {"a": sampler.normal(n, n)}


def sample_sytrs(sampler: Sampler, n: int, nrhs: int, lower: bool = True, **_: Any) -> Arrays:
    """Two of every three rows make a pair."""
    a, rows = sampler.normal(n, n) / max(n, 4), np.arange(n)
    opens = rows[: n - 1 : 3]
    a[:, rows, rows] = a[:, rows, rows].real + rows % 3 // 2 + (rows == n - 1) * (n % 3 == 1)
    a[:, opens + 1, opens] += 2
    ipiv = sampler.random.integers(rows, n, (sampler.batch, n))
    ipiv = ipiv + 1 if lower else n - ipiv
    ipiv[:, opens] = ipiv[:, opens + 1] = -ipiv[:, opens + 1]
    a, ipiv = (a, ipiv) if lower else (a[:, ::-1, ::-1].copy(), ipiv[:, ::-1])
    return {"a": a, "ipiv": ipiv.astype(np.int32), "b": sampler.normal(n, nrhs)}


def _unpacked_ldl(packed: Array, ipiv: Array, lower: bool, is_hermitian: bool) -> tuple[Array, Array]:
    """One matrix's L, in its own row order, and D."""
    n = len(packed)
    packed, rows = (packed, np.abs(ipiv) - 1) if lower else (packed[::-1, ::-1], n - np.abs(ipiv[::-1]))
    is_paired, order, k = (ipiv if lower else ipiv[::-1]) < 0, np.arange(n), 0
    left, d = np.tril(packed, -1), np.diag(np.diag(packed))
    while k < n:
        last = min(k + is_paired[k], n - 1)
        swap = [last, np.clip(rows[k], 0, n - 1)]
        left[swap, :k], order[swap] = left[swap[::-1], :k], order[swap[::-1]]
        if last > k:
            d[last, k], left[last, k] = left[last, k], 0
        k = last + 1
    left, d = (left + np.eye(n))[np.argsort(order)], symmetric(d[None], True, is_hermitian)[0]
    return (left, d) if lower else (left[::-1, ::-1], d[::-1, ::-1])


def multiplied_ldl(packed: Array, ipiv: Array, lower: bool, is_hermitian: bool) -> tuple[Array, Array]:
    """The product, and D."""
    product, d = np.zeros_like(packed), np.zeros_like(packed)
    for member, each in enumerate(zip(packed, ipiv, strict=True)):
        left, d[member] = _unpacked_ldl(*each, lower, is_hermitian)
        product[member] = left @ d[member] @ (adjoint(left) if is_hermitian else left.T)
    return product, d


@judge
def judge_sytrf(given: Arrays, got: Arrays, lower: bool = True, hermitian: bool = True, **_: Any) -> list[Array]:
    a, (product, d) = symmetric(given["a"], lower, hermitian), multiplied_ldl(got["a"], got["ipiv"], lower, hermitian)
    peaks = [np.abs(each).max(axis=(1, 2), initial=0) for each in (d, a)]
    return [gap(a, product), unless(peaks[0] / (MOST_GROWTH * max(a.shape[-1], 1)) <= peaks[1])]


@judge
def judge_sytrs(given: Arrays, got: Arrays, lower: bool = True, hermitian: bool = True, **_: Any) -> list[Array]:
    return [backward_error(multiplied_ldl(given["a"], given["ipiv"], lower, hermitian)[0], got["b"], given["b"])]


def _is_permutation(numbers: Array) -> bool:
    return bool((np.sort(numbers) == np.arange(1, numbers.shape[-1] + 1)).all())


def _excess(longest: Array, chosen: Array, size: Array, slack: float) -> Array:
    """How far a pivot falls short of the best, beyond a share `slack` of that."""
    return relative(np.maximum(longest * (1 - slack) - chosen, 0)[:, None], size)


@judge
def judge_geqp3(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    """LAPACK's norms are downdated, and right only to the root of eps, for which single precision needs a hundredth."""
    if not _is_permutation(got["jpvt"]):
        return [for_both(np.inf)]
    a, k = np.take_along_axis(given["a"], got["jpvt"][:, None] - 1, 2), got["tau"].shape[-1]
    q, r = multiplied_reflectors(got["a"], got["tau"], k), np.triu(got["a"][:, :k])
    left = np.hypot.accumulate(np.abs(r[:, ::-1]), axis=1)[:, ::-1]
    return [
        gap(a, q @ r),
        skew(q),
        _excess(left.max(axis=2, initial=0), np.abs(np.diagonal(r, 0, 1, 2)), norm(a), 0.01),
    ]


def sample_pstrf(sampler: Sampler, n: int, **_: Any) -> Arrays:
    """Of half rank."""
    factor = sampler.normal(n, (n + 1) // 2)
    return {"a": factor @ adjoint(factor)}


@judge
def judge_pstrf(
    given: Arrays, got: Arrays, rank: int | None = None, tol: float | None = None, zero_based: bool = False, **_: Any
) -> list[Array]:
    """Where it stops early, only the pivots' columns are reproduced."""
    a, factor, found = hermitian(given["a"], True), got["l"], got["rank"][:, None]
    if not _is_permutation(piv := got["piv"] + zero_based) or (found < 0).any():
        return [for_both(np.inf)]
    columns, rest = np.arange(factor.shape[-1]), a - factor @ adjoint(factor)
    ordered = np.take_along_axis(factor, piv[..., None] - 1, 1)
    is_shaped = not np.triu(ordered, 1).any() and not (factor * (columns >= found)[:, None]).any()
    left = np.diagonal(a, 0, 1, 2).real[..., None] - np.cumsum(np.abs(factor) ** 2, axis=2) + np.abs(factor) ** 2
    longest = left.max(axis=1, initial=0) * (columns < found)
    pivoted = _excess(longest, np.diagonal(ordered, 0, 1, 2).real ** 2, norm(a), 0)
    if rank is not None or tol is not None:
        rest = rest * (np.argsort(piv) < found)[:, None]
    # By default it stops at n eps of the largest pivot, which only LAPACK's gate allows for.
    allowance = np.array([1, max(a.shape[-1], 1)])[:, None] if tol is None else 1
    return [relative(rest, norm(a) * allowance), unless(is_shaped), pivoted]
