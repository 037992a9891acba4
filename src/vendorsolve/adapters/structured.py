"""The formulas of banded, block-tridiagonal, indefinite and rank-revealing problems."""

from typing import Any

from ..errors import ArgumentError
from ..ops.arguments import integer
from ..ops.banded import BTSV, SOLVE_BANDED, SOLVEH_BANDED
from ..ops.pivoted import INERTIA, LDL, PIVOTED_QR, PSTRF
from ..ops.tridiagonal import GTSV
from .formulas import INDEFINITE, SINGULAR, UNCONVERGED, Arrays, Namespace, formula, pick, solve_tridiagonal


def check_rows(ab: Any, kl: int, ku: int) -> None:
    if ab.shape[0] != kl + ku + 1:
        raise ArgumentError(f"ab has {ab.shape[0]} rows; l_and_u is {(kl, ku)}, so it must have {kl + ku + 1}")


def half_width(ab: Any) -> int:
    if not ab.shape[0]:
        raise ArgumentError("ab has 0 rows; it must have at least 1, for the main diagonal")
    return int(ab.shape[0] - 1)


@formula(SINGULAR, ab="dn", b="nk")
def solve_banded(ns: Namespace, ab: Any, b: Any, kl: int, ku: int) -> Arrays:
    check_rows(ab, kl, ku)
    return pick(ns.run(SOLVE_BANDED, (b.shape[0], kl, ku, b.shape[1]), {"b": b, "ab": ab}), "b")


@formula(INDEFINITE, ab="dn", b="nk")
def solveh_banded(ns: Namespace, ab: Any, b: Any, lower: bool) -> Arrays:
    return pick(ns.run(SOLVEH_BANDED, (b.shape[0], half_width(ab), b.shape[1]), {"b": b, "ab": ab}, lower=lower), "b")


@formula("is singular, or not positive definite as promised", lower="ls", diagonal="ds", upper="ls", b="dk")
def solve_blocks(ns: Namespace, lower: Any, diagonal: Any, upper: Any, b: Any, positive_definite: bool) -> Arrays:
    """Each array has its blocks one below the other."""
    rows, size = diagonal.shape
    inputs = {"b": b, "lower": lower, "diagonal": diagonal, "upper": upper}
    return pick(
        ns.run(BTSV, (rows // max(size, 1), size, b.shape[1]), inputs, positive_definite=positive_definite), "b"
    )


@formula(solve_tridiagonal.failure, solve_tridiagonal.find_failures, **solve_tridiagonal.axes)
def solve_periodic(ns: Namespace, d: Any, dl: Any, du: Any, b: Any) -> Arrays:
    return pick(ns.run(GTSV, b.shape, {"b": b, "dl": dl, "d": d, "du": du}, periodic=True), "b")


@formula(A="nn")
def ldl(ns: Namespace, a: Any, lower: bool, hermitian: bool) -> Arrays:
    return pick(ns.run(LDL, a.shape[:1], {"a": a}, lower=lower, hermitian=hermitian), "a", "d", "perm")


@formula(UNCONVERGED, a="nn")
def inertia(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(INERTIA, a.shape[:1], {"a": a}), "positive", "negative", "zero")


@formula(a="mn")
def pivoted_qr(ns: Namespace, a: Any, mode: str) -> Arrays:
    return pick(ns.run(PIVOTED_QR, a.shape, {"a": a}, mode=mode), *("q", "r", "perm")[mode == "r" :])


def _has_no_rank(xp: Any, arrays: Arrays, factor: Any, *_: Any) -> Any:
    return xp.isnan(factor[..., :1, :1]).any(-1).any(-1)


@formula("is not finite", _has_no_rank, a="nn")
def pivoted_cholesky(ns: Namespace, a: Any, rank: int | None, tol: float | None) -> Arrays:
    if rank is not None:  # JAX plans only when it runs
        integer("rank", rank, 0, a.shape[0], why=", which is the order of a")
    return pick(ns.run(PSTRF, a.shape[:1], {"a": a}, rank=rank, tol=tol, zero_based=True), "l", "piv", "rank")
