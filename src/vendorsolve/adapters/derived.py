"""Formulas that end in the array library's own arithmetic, on the results of a factorisation."""

from math import inf
from typing import Any

from . import formulas
from .conventions import MatrixShapeError
from .formulas import UNCONVERGED, Arrays, Namespace, formula


def _adjoint(a: Any) -> Any:
    return a.swapaxes(-1, -2).conj()


@formula(UNCONVERGED, A="mn")
def matrix_rank(ns: Namespace, a: Any, tol: float | None, rtol: float | None) -> Arrays:
    longest = max(a.shape)

    def count(xp: Any, s: Any) -> Arrays:
        share = float(xp.finfo(s.dtype).eps) * longest if rtol is None else rtol
        return ((s > (s[..., :1] * share if tol is None else tol)).sum(-1),)

    return ns.finish(count, *ns.apply(formulas.svd, a, None))


def _refuse_empty(a: Any) -> None:
    if 0 in a.shape:
        raise MatrixShapeError(f"x has matrices of shape {a.shape}; a condition number needs at least one element")


@formula(x="mn")
def spectral_condition(ns: Namespace, a: Any, p: int | str) -> Arrays:
    def ratio(xp: Any, s: Any) -> Arrays:
        largest, least = s[..., 0], s[..., -1]
        found = s.sum(-1) * (1 / s).sum(-1) if p == "nuc" else largest / least if p == 2 else least / largest
        return (xp.where(largest == 0, inf, found),)

    _refuse_empty(a)
    return ns.finish(ratio, *ns.apply(formulas.svd, a, None))


def _norm(xp: Any, a: Any, p: float | str) -> Any:
    sizes = xp.abs(a)
    if p == "fro":  # scaled, since the squares of a matrix or of its inverse may leave the range
        peak = xp.amax(sizes, (-2, -1))
        return peak * xp.sqrt(((sizes / peak[..., None, None]) ** 2).sum((-2, -1)))
    return (xp.amax if p in (1, inf) else xp.amin)(sizes.sum(-2 if p in (1, -1) else -1), -1)


@formula(x="nn")
def condition(ns: Namespace, a: Any, p: float | str) -> Arrays:
    def product(xp: Any, inverse: Any, a: Any) -> Arrays:
        found = _norm(xp, a, p) * _norm(xp, inverse, p)
        is_singular = ~xp.isfinite(inverse).all(-1).all(-1) & ~xp.isnan(a).any(-1).any(-1)
        return (xp.where(is_singular, inf, found),)

    _refuse_empty(a)
    if p == "nuc":
        return ns.apply(spectral_condition, a, p)
    return ns.finish(product, *ns.apply(formulas.inv, a), a)


@formula(UNCONVERGED, a="mn")
def polar(ns: Namespace, a: Any, is_right: bool) -> Arrays:
    def combine(xp: Any, u: Any, s: Any, vh: Any) -> Arrays:
        side = _adjoint(vh) if is_right else u
        return u @ vh, (side * xp.asarray(s[..., None, :], dtype=u.dtype)) @ _adjoint(side)

    return ns.finish(combine, *ns.apply(formulas.svd, a, "thin"))
