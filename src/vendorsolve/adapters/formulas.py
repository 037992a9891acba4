"""What each array function computes, for one member of a batch, in terms of operations.

A front end supplies the `Namespace`. That of `linalg` writes down the plans to run, and that of `jax` traces them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from ..ops.cholesky import POTRF, POTRS
from ..ops.direct import DET, GESV, INVERSE
from ..ops.eigen import GEEV, SYEVD, SYGVD, SYTRD
from ..ops.exponential import EXPM
from ..ops.least_squares import LSTSQ, PINV
from ..ops.lu import GETRF, GETRS, UNPACK_LU
from ..ops.operation import Operation
from ..ops.orthogonal import GEQRF, QR
from ..ops.svd import GESVD
from ..ops.triangular import TRSM
from ..ops.tridiagonal import GTSV
from ..runtime.dtypes import DType
from .conventions import Shape, check_length, check_rank, common_batch, common_dtype, square_order

Arrays = tuple[Any, ...]
Failure = str | Mapping[int, str]  # what a positive `info` says of a matrix, or what each of its values does

SINGULAR = "is singular: pivot {} is zero"
INDEFINITE = "is not positive definite: its leading minor of order {} is not"
UNCONVERGED = "did not converge"


class Namespace(Protocol):
    """Its arrays have the `shape` of one member of the batch."""

    def run(
        self, operation: Operation, sizes: Sequence[int], inputs: Mapping[str, Any], **options: Any
    ) -> Mapping[str, Any]:
        """What a plan writes, by buffer name. The inputs stay as they are."""

    def apply(self, formula: "Formula", *arguments: Any) -> Arrays:
        """Another formula, on its arrays and then its options."""

    def is_shared(self, a: Any, b: Any) -> bool:
        """Whether one `a` may serve several members of `b`'s batch."""

    def finish(self, function: Callable[..., Arrays], *arrays: Any) -> Arrays:
        """`function(xp, *arrays)` in the array library `xp`, with any batch dimensions. It ends a formula.

        The formula's own arguments come last.
        """


@dataclass(frozen=True, eq=False)
class Formula:
    compute: Callable[..., Arrays]  # of a namespace, the arrays and the options
    axes: Mapping[str, str]  # a letter for each of an array's own axes; axes with one letter have one length
    failure: Failure | None = None
    # For an operation that has no `info`: from the library, the arrays, the result and the options, which failed
    find_failures: Callable[..., Any] | None = None
    may_wait: ClassVar[bool] = True  # whether its plans may block the host
    may_fold: ClassVar[bool] = True  # whether a solve's result may have whatever strides `broadcasting` leaves

    def dtype(self, dtypes: Mapping[str, DType | str]) -> DType:
        """The one to compute in."""
        return common_dtype({name: dtype for name, dtype in dtypes.items() if name != "piv"}, np.dtype(float))

    def ranks(self, shapes: Mapping[str, Shape]) -> dict[str, int]:
        """The number of each array's own axes. Right-hand sides are one vector only if they have one dimension."""
        ranks = {name: len(axes) for name, axes in self.axes.items()}
        return ranks | {"b": 1} if self.axes.get("b", "nn") != "nn" and len(shapes["b"]) < 2 else ranks

    def batch(self, shapes: Mapping[str, Shape]) -> Shape:
        """What the arrays' other axes broadcast to. It refuses shapes that do not fit."""
        ranks = self.ranks(shapes)
        known: dict[str, tuple[int, str]] = {}  # each letter's length, and the array that settled it
        for name, letters in self.axes.items():
            is_square = letters in ("mm", "nn")
            square_order(name, shapes[name]) if is_square else check_rank(name, shapes[name], ranks[name])
            for axis, letter in enumerate(letters[: ranks[name]], -ranks[name]):
                check_length(name, shapes[name], axis, *known.setdefault(letter, (shapes[name][axis], name)))
        return common_batch((name, shapes[name], rank) for name, rank in ranks.items())


def formula(
    failure: Failure | None = None, find_failures: Callable[..., Any] | None = None, **axes: str
) -> Callable[[Callable[..., Arrays]], Formula]:
    return lambda compute: Formula(compute, axes, failure, find_failures)


def pick(written: Mapping[str, Any], *names: str) -> Arrays:
    return tuple(written[name] for name in names)


@formula(SINGULAR, a="mn")
def lu_factor(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(GETRF, a.shape, {"a": a}, zero_based=True), "a", "ipiv")


@formula(a="mn")
def lu(ns: Namespace, a: Any, permute_l: bool, p_indices: bool) -> Arrays:
    factors, piv = ns.apply(lu_factor, a)
    swaps = "lower" if permute_l else "places" if p_indices else "p"
    written = ns.run(UNPACK_LU, a.shape, {"a": factors, "ipiv": piv}, swaps=swaps)
    return pick(written, *dict.fromkeys((swaps, "lower", "upper")))


@formula(lu="nn", piv="n", b="nk")
def lu_solve(ns: Namespace, lu: Any, piv: Any, b: Any, trans: str) -> Arrays:
    return pick(ns.run(GETRS, b.shape, {"b": b, "a": lu, "ipiv": piv}, trans=trans, zero_based=True), "b")


@formula(SINGULAR, a="nn", b="nk")
def solve(ns: Namespace, a: Any, b: Any) -> Arrays:
    if ns.is_shared(a, b) or not b.shape[1]:
        return ns.apply(lu_solve, *ns.apply(lu_factor, a), b, "N")
    return pick(ns.run(GESV, b.shape, {"a": a, "b": b}), "b")


@formula(SINGULAR, a="nn")
def inv(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(INVERSE, a.shape[:1], {"a": a}), "a")


@formula(a="nn")
def det(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(DET, a.shape[:1], {"a": a}), "value")


@formula(a="nn")
def slogdet(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(DET, a.shape[:1], {"a": a}, log=True), "value", "logarithm")


@formula(INDEFINITE, a="nn")
def cholesky(ns: Namespace, a: Any, lower: bool) -> Arrays:
    return pick(ns.run(POTRF, a.shape[:1], {"a": a}, lower=lower, clean=True), "a")


@formula(c="nn", b="nk")
def cho_solve(ns: Namespace, c: Any, b: Any, lower: bool) -> Arrays:
    return pick(ns.run(POTRS, b.shape, {"b": b, "a": c}, lower=lower), "b")


def _has_zero_pivot(xp: Any, arrays: Arrays, x: Any, trans: str, lower: bool, unit_diagonal: bool) -> Any:
    return None if unit_diagonal else (arrays[0].diagonal(0, -2, -1) == 0).any(-1)


@formula("is singular: its diagonal has a zero", _has_zero_pivot, a="nn", b="nk")
def solve_triangular(ns: Namespace, a: Any, b: Any, trans: str, lower: bool, unit_diagonal: bool) -> Arrays:
    return pick(ns.run(TRSM, b.shape, {"b": b, "a": a}, trans=trans, lower=lower, unit_diagonal=unit_diagonal), "b")


def _is_not_finite(xp: Any, arrays: Arrays, x: Any) -> Any:
    failed = (~xp.isfinite(x)).any(-1)
    return failed.any(-1) if arrays[-1].ndim > 1 else failed


@formula("is singular or not finite", _is_not_finite, d="n", dl="n", du="n", b="nk")
def solve_tridiagonal(ns: Namespace, d: Any, dl: Any, du: Any, b: Any) -> Arrays:
    return pick(ns.run(GTSV, b.shape, {"b": b, "dl": dl, "d": d, "du": du}), "b")


@formula(a="mn")
def qr(ns: Namespace, a: Any, mode: str) -> Arrays:
    return pick(ns.run(QR, a.shape, {"a": a}, mode=mode), *(("r",) if mode == "r" else ("q", "r")))


@formula(a="mn")
def reflectors(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(GEQRF, a.shape, {"a": a}), "a", "tau")


@formula(UNCONVERGED, a="nn")
def eigh(ns: Namespace, a: Any, lower: bool, vectors: bool) -> Arrays:
    return pick(ns.run(SYEVD, a.shape[:1], {"a": a}, lower=lower, vectors=vectors), *("w", "a")[: 1 + vectors])


@formula("did not converge, or its b is not positive definite", a="nn", b="nn")
def generalised_eigh(ns: Namespace, a: Any, b: Any, lower: bool, vectors: bool) -> Arrays:
    return pick(ns.run(SYGVD, a.shape[:1], {"a": a, "b": b}, lower=lower, vectors=vectors), *("w", "a")[: 1 + vectors])


@formula(UNCONVERGED, a="mn", b="mk")
def lstsq(ns: Namespace, a: Any, b: Any, rcond: float | None) -> Arrays:
    rcond = float(np.finfo(a.dtype).eps) if rcond is not None and rcond < 0 else rcond
    written = ns.run(LSTSQ, (*a.shape, b.shape[1]), {"a": a, "b": b}, rcond=rcond, values=True, residuals=True)
    return pick(written, "x", "squares", "rank", "s")


@formula(UNCONVERGED, a="mn")
def pinv(ns: Namespace, a: Any, rcond: float | None) -> Arrays:
    return pick(ns.run(PINV, a.shape, {"a": a}, rcond=rcond), "x")


@formula("is too large: its norm must be below 2**28, or 2**120 in double precision", A="nn")
def expm(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(EXPM, a.shape[:1], {"a": a}), "a")


@formula(UNCONVERGED, a="nn")
def eigvals(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(GEEV, a.shape[:1], {"a": a}, right=False), "w")


@formula(UNCONVERGED, a="mn")
def svd(ns: Namespace, a: Any, vectors: str | None) -> Arrays:
    return pick(ns.run(GESVD, a.shape, {"a": a}, vectors=vectors), *(("u", "s", "vh") if vectors else ("s",)))


@formula(UNCONVERGED, a="nn")
def eig(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(GEEV, a.shape[:1], {"a": a}), "w", "vr")


@formula(a="nn")
def tridiagonalize(ns: Namespace, a: Any, lower: bool) -> Arrays:
    return pick(ns.run(SYTRD, a.shape[:1], {"a": a}, lower=lower), "a", "d", "e", "tau")
