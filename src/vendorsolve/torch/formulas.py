"""Formulas with PyTorch's conventions: column-major results, pivots from 1, and `info` among the results."""

from dataclasses import replace
from typing import Any

from ..adapters import formulas as shared
from ..adapters.formulas import Arrays, Namespace, pick
from ..adapters.strict import COLUMN_MAJOR, by_rows, derived, strict
from ..ops.cholesky import POTRI
from ..ops.copy import COPY
from ..ops.least_squares import LSTSQ
from ..ops.orthogonal import ORGQR, ORMQR
from ..ops.pivoted import SYTRF, SYTRS
from ..ops.triangular import TRSM

SMALL_INVERSE = 64  # up to this order, the `info` of `potri`, which PyTorch has no use for, is a fifth of a call

cholesky = derived(shared.cholesky, "info")
cholesky_solve = derived(shared.cho_solve, order=COLUMN_MAJOR)
lu_factor = derived(shared.lu_factor, "info", zero_based=False)
lu_solve = derived(shared.lu_solve, alike=("lu", "piv"), zero_based=False, order=COLUMN_MAJOR)
solve = derived(shared.solve, "a", "ipiv", "info", alike=("a", "b"))
solve_for_vectors = replace(solve, axes={"a": "nn", "b": "n"})
inverse = derived(shared.inv, "info")
det = derived(shared.det, "a", "ipiv", factors=True)
slogdet = derived(shared.slogdet, "a", "ipiv", factors=True)
pinv = derived(shared.pinv, "info", order=by_rows("x"))
expm = derived(shared.expm, "info", order=by_rows("a"))
qr = derived(shared.qr)
geqrf = derived(shared.reflectors)
eigh = derived(shared.eigh, "info")
eigvals = derived(shared.eigvals, "info", order=COLUMN_MAJOR)
# By whether it is on a GPU, where PyTorch's Vᴴ and eigenvectors are row-major
svd = {is_gpu: derived(shared.svd, "info", order=by_rows("vh", is_gpu)) for is_gpu in (False, True)}
eig = {is_gpu: derived(shared.eig, "info", order=by_rows("vr", is_gpu)) for is_gpu in (False, True)}


@strict(c="nn")
def cholesky_inverse(ns: Namespace, c: Any, lower: bool) -> Arrays:
    if c.shape[0] > SMALL_INVERSE:
        return pick(ns.run(POTRI, c.shape[:1], {"a": c}, lower=lower), "a")
    identity = ns.run(ORGQR, (*c.shape, 0), {"a": c})["a"]  # the product of no reflectors
    return ns.apply(cholesky_solve, c, identity, lower)


@strict("a", "b", a="mn", b="mk")
def lstsq(ns: Namespace, a: Any, b: Any, rcond: float | str | None, residuals: bool, algorithm: str | None) -> Arrays:
    options = {"rcond": rcond, "residuals": residuals, "algorithm": algorithm}
    written = ns.run(LSTSQ, (*a.shape, b.shape[1]), {"a": a, "b": b}, **options)
    return pick(written, *("squares",) * residuals, "x", "rank")


lstsq_for_vectors = replace(lstsq, axes={"a": "mn", "b": "m"})


@strict(a="nn", b="nk")
def solve_triangular(
    ns: Namespace, a: Any, b: Any, left: bool, upper: bool, trans: str, unit_diagonal: bool, is_row_major: bool
) -> Arrays:
    options = {"left": left, "lower": not upper, "trans": trans, "unit_diagonal": unit_diagonal}
    return pick(ns.run(TRSM, b.shape, {"b": b, "a": a}, **options, order=by_rows("b", is_row_major)), "b")


solve_triangular_from_right = replace(solve_triangular, axes={"a": "nn", "b": "kn"})


@strict("a", "b", a="nn", b="nk")
def solve_with_a_copy(ns: Namespace, a: Any, b: Any, *options: Any) -> Arrays:
    """A plan's copy costs the host less than PyTorch's `clone`."""
    copy = ns.run(COPY, a.shape, {"a": a}, order=COLUMN_MAJOR)["a"]
    return *ns.apply(solve_triangular, copy, b, *options), copy


@strict("a", "tau", a="mn", tau="k")
def orgqr(ns: Namespace, a: Any, tau: Any) -> Arrays:
    return pick(ns.run(ORGQR, a.shape + tau.shape, {"a": a, "tau": tau}), "a")


@strict("a", "tau", "c", a="mk", tau="k", c="mn")
def ormqr(ns: Namespace, a: Any, tau: Any, c: Any, left: bool, trans: str) -> Arrays:
    inputs = {"c": c, "a": a, "tau": tau}
    return pick(ns.run(ORMQR, c.shape + tau.shape, inputs, left=left, trans=trans, order=COLUMN_MAJOR), "c")


ormqr_from_right = replace(ormqr, axes={"a": "mk", "tau": "k", "c": "nm"})


@strict(a="nn")
def ldl_factor(ns: Namespace, a: Any, hermitian: bool) -> Arrays:
    return pick(ns.run(SYTRF, a.shape[:1], {"a": a}, hermitian=hermitian, order=COLUMN_MAJOR), "a", "ipiv", "info")


@strict("ld", "piv", ld="nn", piv="n", b="nk")
def ldl_solve(ns: Namespace, ld: Any, piv: Any, b: Any, hermitian: bool) -> Arrays:
    return pick(ns.run(SYTRS, b.shape, {"b": b, "a": ld, "ipiv": piv}, hermitian=hermitian, order=COLUMN_MAJOR), "b")
