"""The operations of `aten` that PyTorch's solvers, and their derivatives, end in.

Each function has its operation's arguments, after `into`: the `out=` tensors, if there are any. It raises `PassOn` for
a call that PyTorch is to have. That includes each that must raise, so that every error is PyTorch's own.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

import torch

from ..adapters.conventions import QR_MODES, TRIANGLES
from ..adapters.takeover import PassOn
from ..planning.problems import NOT_FINITE
from . import formulas
from .running import Tensors, reports, run

F = TypeVar("F", bound=Callable[..., Tensors])


class Leaf(NamedTuple):
    compute: Callable[..., Tensors]
    overloads: tuple[str, ...]


class NotFinite(Exception):
    """A matrix was not finite, and its `results` are NaN. They stand unless PyTorch raises for it."""

    def __init__(self, results: Tensors) -> None:
        self.results = results


LEAVES: dict[str, Leaf] = {}


def leaf(name: str, *overloads: str) -> Callable[[F], F]:
    """`overloads` are those with `out=`. Some of PyTorch's own operations, such as `det`, reach a leaf only by one."""

    def register(compute: F) -> F:
        LEAVES[name] = Leaf(
            compute, (f"{name}.default", *(each if "." in each else f"{name}.{each}" for each in overloads))
        )
        return compute

    return register


def _checked(results: Tensors, check_errors: bool) -> Tensors:
    if check_errors and reports(results[-1]):
        raise PassOn
    return results


def _converged(results: Tensors, info: Any) -> Tensors:
    if failures := reports(info):
        raise NotFinite(results) if failures == {NOT_FINITE} else PassOn
    return results


@leaf("linalg_cholesky_ex", "L")
def cholesky_ex(into: Tensors, a: Any, *, upper: bool = False, check_errors: bool = False) -> Tensors:
    return _checked(run(formulas.cholesky, (upper,), into, a), check_errors)


@leaf("cholesky", "out")
def cholesky(into: Tensors, a: Any, upper: bool = False) -> Tensors:
    return cholesky_ex(into, a, upper=upper, check_errors=True)[:1]


@leaf("_cholesky_solve_helper")
def cholesky_solve(into: Tensors, b: Any, c: Any, upper: bool) -> Tensors:
    return run(formulas.cholesky_solve, (upper,), into, c, b)


@leaf("cholesky_inverse", "out")
def cholesky_inverse(into: Tensors, c: Any, upper: bool = False) -> Tensors:
    if c.is_cpu and (c.ndim < 2 or not c.diagonal(0, -2, -1).all()):  # only there does PyTorch refuse a singular one
        raise PassOn
    return run(formulas.cholesky_inverse, (upper,), into, c)


@leaf("linalg_lu_factor_ex", "out")
def lu_factor_ex(into: Tensors, a: Any, *, pivot: bool = True, check_errors: bool = False) -> Tensors:
    if not pivot:
        raise PassOn
    return _checked(run(formulas.lu_factor, (), into, a), check_errors)


@leaf("linalg_lu_solve", "out")
def lu_solve(into: Tensors, lu: Any, piv: Any, b: Any, *, left: bool = True, adjoint: bool = False) -> Tensors:
    if b.ndim < 2 or (piv.is_cpu and not (piv.ndim and ((piv > 0) & (piv <= piv.shape[-1])).all())):
        raise PassOn
    if left:
        return run(formulas.lu_solve, ("C" if adjoint else "N",), into, lu, piv, b)
    # X op(A) = B is op(A)ᴴ Xᴴ = Bᴴ. PyTorch too leaves the last conjugation pending.
    return [run(formulas.lu_solve, ("N" if adjoint else "C",), (), lu, piv, b.mH)[0].mH]


@leaf("_linalg_solve_ex", "result")
def solve_ex(into: Tensors, a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> Tensors:
    """From the right, or with batches that broadcast, PyTorch calls the two leaves of LU in turn."""
    if not left:
        raise PassOn
    if b.ndim >= a.ndim:
        return _checked(run(formulas.solve, (), into, a, b), check_errors)
    x, *factors = _checked(run(formulas.solve_for_vectors, (), into, a, b), check_errors)
    if x.ndim > 1 and not into:  # PyTorch stores a batch of vectors as if it were a matrix
        x = x.mT.contiguous().mT
    return x, *factors


@leaf("linalg_inv_ex", "inverse")
def inv_ex(into: Tensors, a: Any, *, check_errors: bool = False) -> Tensors:
    return _checked(run(formulas.inverse, (), into, a), check_errors)


@leaf("linalg_solve_triangular", "out")
def solve_triangular(
    into: Tensors, a: Any, b: Any, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensors:
    """Unlike the other leaves it gets a pending conjugation as it is, and derivatives often ask for an adjoint."""
    trans, is_row_major = "N", False
    if a.is_conj() and a.ndim > 1:
        a, upper, trans = a.mH, not upper, "C"
        # PyTorch's result is row-major if this is so once it has been broadcast.
        axes = zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1)
        is_row_major = a.is_contiguous() and all(own >= other for own, other in axes)
    formula = formulas.solve_triangular if left else formulas.solve_triangular_from_right
    return run(formula, (left, upper, trans, unitriangular, is_row_major), into, a, b)


@leaf("triangular_solve", "X")
def triangular_solve(
    into: Tensors, b: Any, a: Any, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensors:
    options = True, upper, "T" if transpose else "N", unitriangular, False
    [x] = run(formulas.solve_triangular, options, (), a, b)
    return x, a.mT.expand(*x.shape[:-2], -1, -1).clone(memory_format=torch.contiguous_format).mT


@leaf("linalg_qr", "out")
def qr(into: Tensors, a: Any, mode: str = "reduced") -> Tensors:
    if mode == "r":
        return a.new_empty(0), *run(formulas.qr, (mode,), (), a)
    if mode not in ("reduced", "complete"):
        raise PassOn
    return run(formulas.qr, (QR_MODES[mode],), into, a)


@leaf("geqrf", "a")
def geqrf(into: Tensors, a: Any) -> Tensors:
    return run(formulas.geqrf, (), into, a)


@leaf("linalg_householder_product", "out")
def householder_product(into: Tensors, a: Any, tau: Any) -> Tensors:
    return run(formulas.orgqr, (), into, a, tau)


@leaf("ormqr", "out")
def ormqr(into: Tensors, a: Any, tau: Any, c: Any, left: bool = True, transpose: bool = False) -> Tensors:
    if a.ndim > 1 and a.shape[-1] > a.shape[-2]:
        a = a[..., : a.shape[-2]]
    formula = formulas.ormqr if left else formulas.ormqr_from_right
    return run(formula, (left, "C" if transpose else "N"), into, a, tau, c)


@leaf("_linalg_eigh", "eigenvalues")
def eigh(into: Tensors, a: Any, uplo: str = "L", compute_v: bool = True) -> Tensors:
    if uplo not in TRIANGLES:
        raise PassOn
    *results, info = run(formulas.eigh, (TRIANGLES[uplo], compute_v), into if compute_v else (), a)
    return _converged(results if compute_v else (*results, a.new_empty(0)), info)


@leaf("_linalg_svd", "U")
def svd(
    into: Tensors, a: Any, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
) -> Tensors:
    if driver is not None:
        raise PassOn
    vectors = None if not compute_uv else "full" if full_matrices else "thin"
    *results, info = run(formulas.svd, (vectors, a.is_cuda), into if compute_uv else (), a)
    return _converged(results if compute_uv else (a.new_empty(0), *results, a.new_empty(0)), info)


@leaf("linalg_eig", "out")
def eig(into: Tensors, a: Any) -> Tensors:
    *results, info = run(formulas.eig, (True, a.is_cuda), into, a)
    return _converged(results, info)


@leaf("_linalg_eigvals", "linalg_eigvals.out")
def eigvals(into: Tensors, a: Any) -> Tensors:
    *results, info = run(formulas.eig, (False, False), into, a)
    return _converged(results, info)
