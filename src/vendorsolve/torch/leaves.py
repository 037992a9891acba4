"""The operations of `aten` that PyTorch's solvers, and their derivatives, end in.

Each function has its operation's arguments, after `into`: the `out=` tensors, if there are any. It raises `PassOn` for
a call that PyTorch is to have. That includes each that must raise, so that every error is PyTorch's own.
"""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

import torch

from ..adapters.conventions import QR_MODES, TRIANGLES
from ..adapters.strict import is_exponential_slower
from ..adapters.takeover import BAD_ARGUMENTS, FAILED, PassOn
from ..planning.problems import NOT_FINITE
from . import formulas
from .probes import det_factors_the_transpose
from .running import FRAMEWORK, Tensors, reports, run, shape_like

F = TypeVar("F", bound=Callable[..., Tensors])

LARGEST_UNWAITED = 128  # the order above which one least-squares problem is quicker if the host waits for its rank


class Leaf(NamedTuple):
    compute: Callable[..., Tensors]
    overloads: tuple[str, ...]


class NotFinite(Exception):
    """A matrix was not finite, and its `results` are NaN. They stand unless PyTorch raises for it."""

    def __init__(self, results: Tensors) -> None:
        self.results = results


LEAVES: dict[str, Leaf] = {}


def leaf(name: str, *overloads: str) -> Callable[[F], F]:
    """An overload is "default", or one with `out=`, by which some of PyTorch's own operations reach a leaf."""

    def register(compute: F) -> F:
        LEAVES[name] = Leaf(compute, tuple(each if "." in each else f"{name}.{each}" for each in overloads))
        return compute

    return register


def _checked(results: Tensors, check_errors: bool) -> Tensors:
    if check_errors and reports(results[-1]):
        raise PassOn(FAILED)
    return results


def _converged(results: Tensors, info: Any, is_svd: bool = False) -> Tensors:
    """On a GPU, PyTorch's own SVD can hang on a matrix that is not finite, so it never gets one."""
    failures = reports(info)
    if not failures or (is_svd and info.is_cuda and failures == {NOT_FINITE}):
        return results
    raise NotFinite(results) if failures == {NOT_FINITE} else PassOn(FAILED)


@leaf("linalg_cholesky_ex", "default", "L")
def cholesky_ex(into: Tensors, a: Any, *, upper: bool = False, check_errors: bool = False) -> Tensors:
    return _checked(run(formulas.cholesky, (not upper,), into, a), check_errors)


@leaf("cholesky", "default", "out")
def cholesky(into: Tensors, a: Any, upper: bool = False) -> Tensors:
    return cholesky_ex(into, a, upper=upper, check_errors=True)[:1]


@leaf("_cholesky_solve_helper", "default")
def cholesky_solve(into: Tensors, b: Any, c: Any, upper: bool) -> Tensors:
    return run(formulas.cholesky_solve, (not upper,), into, c, b)


@leaf("cholesky_inverse", "default", "out")
def cholesky_inverse(into: Tensors, c: Any, upper: bool = False) -> Tensors:
    if c.is_cpu and (c.ndim < 2 or not c.diagonal(0, -2, -1).all()):  # only there does PyTorch refuse a singular one
        raise PassOn(BAD_ARGUMENTS)
    return run(formulas.cholesky_inverse, (not upper,), into, c)


@leaf("linalg_lu_factor_ex", "default", "out")
def lu_factor_ex(into: Tensors, a: Any, *, pivot: bool = True, check_errors: bool = False) -> Tensors:
    if not pivot:
        raise PassOn("pivot is False")
    return _checked(run(formulas.lu_factor, (), into, a), check_errors)


@leaf("linalg_lu_solve", "default", "out")
def lu_solve(into: Tensors, lu: Any, piv: Any, b: Any, *, left: bool = True, adjoint: bool = False) -> Tensors:
    if b.ndim < 2 or (piv.is_cpu and not (piv.ndim and ((piv > 0) & (piv <= piv.shape[-1])).all())):
        raise PassOn(BAD_ARGUMENTS)
    if left:
        return run(formulas.lu_solve, ("C" if adjoint else "N",), into, lu, piv, b)
    # X op(A) = B is op(A)ᴴ Xᴴ = Bᴴ. PyTorch too leaves the last conjugation pending.
    return [run(formulas.lu_solve, ("N" if adjoint else "C",), (), lu, piv, b.mH)[0].mH]


@leaf("linalg_ldl_factor_ex", "default", "out")
def ldl_factor_ex(into: Tensors, a: Any, *, hermitian: bool = False, check_errors: bool = False) -> Tensors:
    packed, *rest = _checked(run(formulas.ldl_factor, (hermitian,), into, a), check_errors)
    return packed.tril_(), *rest


@leaf("linalg_ldl_solve", "default", "out")
def ldl_solve(into: Tensors, ld: Any, piv: Any, b: Any, *, hermitian: bool = False) -> Tensors:
    if piv.is_cpu and not _are_ldl_pivots(piv):
        raise PassOn(BAD_ARGUMENTS)
    return run(formulas.ldl_solve, (hermitian,), into, ld, piv, b)


def _are_ldl_pivots(piv: Any) -> bool:
    """Whether they are in range, with the negative ones in pairs. LAPACK would reach outside its arrays for others."""
    if not piv.ndim or piv.dtype != torch.int32:
        return False
    is_open = (piv < 0).cumsum(-1) % 2 == 1
    in_range = (piv != 0) & (piv >= -piv.shape[-1]) & (piv <= piv.shape[-1])
    return bool(in_range.all() and not (is_open & (piv > 0)).any() and not is_open[..., -1:].any())


@leaf("_linalg_solve_ex", "default", "result")
def solve_ex(into: Tensors, a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> Tensors:
    if b.ndim == 1 or b.shape == a.shape[:-1]:
        if not left:
            raise PassOn(BAD_ARGUMENTS)
        x, *factors = _checked(run(formulas.solve_for_vectors, (), into, a, b), check_errors)
        # PyTorch stores a batch of vectors as if it were a matrix.
        return x.mT.contiguous().mT if x.ndim > 1 and not into else x, *factors
    if left and a.shape[:-2] == b.shape[:-2]:
        return _checked(run(formulas.solve, (), into, a, b), check_errors)
    lu, piv, info = _checked(run(formulas.lu_factor, (), (), a), check_errors)
    if b.ndim < 2:
        raise PassOn(BAD_ARGUMENTS)
    [x] = run(formulas.lu_solve, ("N" if left else "T",), (), lu, piv, b if left else b.mT)
    return x if left else x.mT, lu, piv, info


@leaf("linalg_inv_ex", "default", "inverse")
def inv_ex(into: Tensors, a: Any, *, check_errors: bool = False) -> Tensors:
    return _checked(run(formulas.inverse, (), into, a), check_errors)


def _det(into: Tensors, a: Any, log: bool) -> Tensors:
    is_transposed = a.ndim > 1 and det_factors_the_transpose() and a.is_contiguous() and not a.is_complex()
    return run(formulas.slogdet if log else formulas.det, (), into, a.mT if is_transposed else a)


@leaf("_linalg_det", "default", "result")
def det(into: Tensors, a: Any) -> Tensors:
    return _det(into, a, log=False)


@leaf("_linalg_slogdet", "default", "sign")
def slogdet(into: Tensors, a: Any) -> Tensors:
    return _det(into, a, log=True)


@leaf("linalg_lstsq", "out")
def lstsq(into: Tensors, a: Any, b: Any, rcond: float | None = None, *, driver: str | None = None) -> Tensors:
    """PyTorch's "gels" assumes full rank, ignores `rcond`, and gives residuals and no rank. "gelsy" is the reverse."""
    driver, is_vector = driver or ("gels" if a.is_cuda else "gelsy"), b.shape == a.shape[:-1]
    if driver not in ("gels", "gelsy")[: 2 - a.is_cuda] or a.ndim < 2 or not (is_vector or b.ndim == a.ndim):
        raise PassOn("it names a driver that gives more, or its arguments are wrong")
    (m, n), is_gels = a.shape[-2:], driver == "gels"
    may_wait = a.is_cuda and min(m, n) > LARGEST_UNWAITED and a.numel() == m * n and not FRAMEWORK.is_capturing(a)
    formula, has_residuals = formulas.lstsq_for_vectors if is_vector else formulas.lstsq, is_gels and m > n
    options = "noise" if is_gels and rcond is None else rcond, has_residuals, "qr_waiting" if may_wait else None
    *squares, x, rank = run(formula, options, into[1:2] if has_residuals else into[: int(m <= n)], a, b)
    if m > n and not into[0].numel() and into[0].dtype == x.dtype:  # PyTorch's is the top of a copy of b
        strides = [step // n * m for step in x.stride()]
        strides[-1 if is_vector else -2] = 1
        shape_like(into[0], x.shape, strides)

    def nothing(out: Any) -> Any:
        return out.new_empty(0) if out.numel() else out

    return (
        x,
        squares[0] if squares else nothing(into[1]),
        nothing(into[2]) if is_gels else rank.long(),
        nothing(into[3]),
    )


@leaf("linalg_pinv", "atol_rtol_tensor")
def pinv(into: Tensors, a: Any, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Tensors:
    """With options, PyTorch's own goes on to the leaves of the spectra."""
    if atol is not None or rtol is not None or hermitian or a.ndim < 2:
        raise PassOn("it has options, and ends in the SVD or in eigh")
    x, info = run(formulas.pinv, (None,), (), a)
    return _converged([x], info, is_svd=True)


@leaf("linalg_matrix_exp", "default")
def matrix_exp(into: Tensors, a: Any) -> Tensors:
    if a.ndim < 2 or a.shape[-1] < 2:
        raise PassOn("it has no matrix of order 2 or more")
    if is_exponential_slower(a, a.device):
        raise PassOn("PyTorch is as quick at this size")
    return _checked(run(formulas.expm, (), (), a), check_errors=True)[:1]


@leaf("linalg_solve_triangular", "default", "out")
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


@leaf("triangular_solve", "default", "X")
def triangular_solve(
    into: Tensors, b: Any, a: Any, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensors:
    options = True, upper, "T" if transpose else "N", unitriangular, False
    if a.shape[:-2] == b.shape[:-2]:
        return run(formulas.solve_with_a_copy, options, (), a, b)
    [x] = run(formulas.solve_triangular, options, (), a, b)
    return x, a.mT.expand(*x.shape[:-2], -1, -1).clone(memory_format=torch.contiguous_format).mT


@leaf("linalg_qr", "default", "out")
def qr(into: Tensors, a: Any, mode: str = "reduced") -> Tensors:
    if mode == "r":
        return a.new_empty(0), *run(formulas.qr, (mode,), (), a)
    if mode not in ("reduced", "complete"):
        raise PassOn(BAD_ARGUMENTS)
    return run(formulas.qr, (QR_MODES[mode],), into, a)


@leaf("geqrf", "default", "a")
def geqrf(into: Tensors, a: Any) -> Tensors:
    return run(formulas.geqrf, (), into, a)


@leaf("linalg_householder_product", "default", "out")
def householder_product(into: Tensors, a: Any, tau: Any) -> Tensors:
    return run(formulas.orgqr, (), into, a, tau)


@leaf("ormqr", "default", "out")
def ormqr(into: Tensors, a: Any, tau: Any, c: Any, left: bool = True, transpose: bool = False) -> Tensors:
    if a.ndim > 1 and a.shape[-1] > a.shape[-2]:
        a = a[..., : a.shape[-2]]
    formula = formulas.ormqr if left else formulas.ormqr_from_right
    return run(formula, (left, "C" if transpose else "N"), into, a, tau, c)


@leaf("_linalg_eigh", "default", "eigenvalues")
def eigh(into: Tensors, a: Any, uplo: str = "L", compute_v: bool = True) -> Tensors:
    if uplo not in TRIANGLES:
        raise PassOn(BAD_ARGUMENTS)
    *results, info = run(formulas.eigh, (TRIANGLES[uplo], compute_v), into if compute_v else (), a)
    return _converged(results if compute_v else (*results, a.new_empty(0)), info)


@leaf("_linalg_svd", "default", "U")
def svd(
    into: Tensors, a: Any, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
) -> Tensors:
    if driver is not None:
        raise PassOn("it names a driver")
    vectors = None if not compute_uv else "full" if full_matrices else "thin"
    *results, info = run(formulas.svd[a.is_cuda], (vectors,), into if compute_uv else (), a)
    return _converged(results if compute_uv else (a.new_empty(0), *results, a.new_empty(0)), info, is_svd=True)


@leaf("linalg_eig", "default", "out")
def eig(into: Tensors, a: Any) -> Tensors:
    *results, info = run(formulas.eig[a.is_cuda], (), into, a)
    return _converged(results, info)


@leaf("_linalg_eigvals", "default", "linalg_eigvals.out")
def eigvals(into: Tensors, a: Any) -> Tensors:
    *results, info = run(formulas.eigvals, (), into, a)
    return _converged(results, info)


# The array functions that end in each operation
SWITCHES = {
    **dict.fromkeys(("linalg_cholesky_ex", "cholesky"), ("cholesky", "cho_factor")),
    **dict.fromkeys(("_cholesky_solve_helper", "cholesky_inverse"), ("cho_solve",)),
    "linalg_lu_factor_ex": ("lu_factor", "lu"),
    "linalg_lu_solve": ("lu_solve",),
    **dict.fromkeys(("linalg_ldl_factor_ex", "linalg_ldl_solve"), ("ldl",)),
    "_linalg_solve_ex": ("solve",),
    "linalg_inv_ex": ("inv", "cond"),
    "_linalg_det": ("det",),
    "_linalg_slogdet": ("slogdet",),
    "linalg_lstsq": ("lstsq",),
    "linalg_pinv": ("pinv",),
    "linalg_matrix_exp": ("expm",),
    **dict.fromkeys(("linalg_solve_triangular", "triangular_solve"), ("solve_triangular",)),
    **dict.fromkeys(("linalg_qr", "geqrf", "linalg_householder_product", "ormqr"), ("qr",)),
    "_linalg_eigh": ("eigh", "eigvalsh"),
    "_linalg_svd": ("svd", "svdvals", "matrix_rank", "cond"),
    "linalg_eig": ("eig",),
    "_linalg_eigvals": ("eigvals",),
    "_spsolve": ("spsolve",),
}
