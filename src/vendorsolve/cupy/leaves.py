"""CuPy's dense solvers, with their own parameters.

Each raises `PassOn` for a call that CuPy is to have. That includes each that must raise, so every error is CuPy's own.
"""

import warnings
from collections.abc import Collection
from numbers import Real
from typing import Any

import cupy
import numpy as np

from ..adapters.conventions import QR_MODES, TRANSPOSES
from ..adapters.strict import is_exponential_slower
from ..adapters.takeover import BAD_ARGUMENTS, FAILED, PassOn
from . import formulas
from .running import Reports, check_arrays, checked, promoted, run

JACOBI_ORDER = 32  # up to which CuPy has another routine for a batch's SVD, and another layout


def _require(holds: object) -> None:
    if not holds:
        raise PassOn(BAD_ARGUMENTS)


def _option(value: Any, allowed: Collection[Any]) -> Any:
    _require(isinstance(value, str | int) and value in allowed)
    return value


def _one_matrix(a: Any) -> Any:
    check_arrays(a)
    _require(a.ndim == 2)
    return a


def _require_finite(*arrays: Any) -> None:
    """CuPy looks only at real ones."""
    _require(all(cupy.isfinite(array).all() for array in arrays if array.dtype.kind == "f"))


def _like(a: Any, b: Any) -> Any:
    """`b` in the dtype of `a`, unless CuPy is to warn of what that loses."""
    check_arrays(a, b)
    _require(b.dtype == a.dtype or np.can_cast(b.dtype, a.dtype, "same_kind"))
    return b.astype(a.dtype, copy=False)


def cholesky(a: Any) -> Any:
    return checked(*run(formulas.cholesky, (True,), *promoted(a)))[0]


def qr(a: Any, mode: str = "reduced") -> Any:
    if _option(mode, QR_MODES) == "raw":
        reflectors, tau = run(formulas.geqrf, (), *promoted(a))[0]
        return reflectors.swapaxes(-1, -2), tau
    results = run(formulas.qr, (QR_MODES[mode],), *promoted(a))[0]
    return results[0] if mode == "r" else tuple(results)


def _spectrum(results: Any, reports: Reports) -> Any:
    checked(results, reports)
    return tuple(results) if len(results) > 1 else results[0]


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    [a] = promoted(a)
    _require(a.ndim > 1)
    if not compute_uv:
        return _spectrum(*run(formulas.svdvals, (None,), a))
    m, n = a.shape[-2:]
    is_jacobis = a.ndim > 2 and max(m, n) <= JACOBI_ORDER
    by_rows = "u vh" if m <= n and not is_jacobis else "vh" if a.ndim > 2 else ""
    return _spectrum(*run(formulas.svd[by_rows], ("full" if full_matrices else "thin",), a))


def eigh(a: Any, UPLO: str = "L") -> Any:
    return _spectrum(*run(formulas.eigh, (_option(UPLO, ("L", "U")) == "L", True), *promoted(a)))


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _spectrum(*run(formulas.eigh, (_option(UPLO, ("L", "U")) == "L", False), *promoted(a)))


def eig(a: Any) -> Any:
    return _spectrum(*run(formulas.eig, (), *promoted(a)))


def eigvals(a: Any) -> Any:
    return _spectrum(*run(formulas.eigvals, (), *promoted(a)))


def solve(a: Any, b: Any) -> Any:
    a, b = promoted(a, b)
    if b.ndim != 1:
        return checked(*run(formulas.solve, (), a, b))[0]
    _require(a.shape[-1:] == b.shape)
    vectors = cupy.broadcast_to(b, a.shape[:-1]) if a.ndim > 2 else b
    return checked(*run(formulas.solve_for_vectors, (), a, vectors))[0]


def inv(a: Any) -> Any:
    [a] = promoted(a)
    return checked(*run(formulas.inv[a.ndim > 2 or not a.flags.f_contiguous], (), a))[0]


def det(a: Any) -> Any:
    return run(formulas.det, (), *promoted(a))[0][0]


def slogdet(a: Any) -> Any:
    return tuple(run(formulas.slogdet, (), *promoted(a))[0])


def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    [own] = promoted(_one_matrix(a))
    a, b = promoted(own, b)
    if a.dtype != own.dtype:
        raise PassOn("its b has a wider dtype than its a")
    _require(b.ndim in (1, 2) and (rcond is None or isinstance(rcond, Real)))
    (m, n), eps = a.shape, float(np.finfo(a.dtype).eps)
    cutoff = eps * max(m, n) if rcond is None else float(rcond) if 0 < float(rcond) < 1 else eps
    x, squares, rank, s = checked(*run(formulas.lstsq if b.ndim == 2 else formulas.lstsq_for_vectors, (cutoff,), a, b))
    return x, squares if m > n and int(rank) == n else cupy.empty(0, s.dtype), rank, s


def pinv(a: Any, rcond: Any = 1e-15) -> Any:
    if not isinstance(rcond, Real):
        raise PassOn("its rcond is an array, and it ends in the SVD")
    return checked(*run(formulas.pinv, (float(rcond),), *promoted(a)))[0]


def _factored(formula: Any, options: tuple[bool, ...], a: Any, check_finite: bool) -> Any:
    _one_matrix(a)
    if check_finite:
        _require_finite(a)
    results, reports = run(formula, options, a)
    if (pivot := int(reports())) > 0:
        warnings.warn(f"Diagonal number {pivot} is exactly zero. Singular matrix.", RuntimeWarning, stacklevel=5)
    return tuple(results)


def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return _factored(formulas.lu_factor, (), a, check_finite)


def lu(a: Any, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return _factored(formulas.lu, (bool(permute_l),), a, check_finite)


def lu_solve(lu_and_piv: Any, b: Any, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True) -> Any:
    factors, piv = lu_and_piv
    b = _like(_one_matrix(factors), b)
    check_arrays(piv)
    _require(b.ndim in (1, 2) and piv.ndim == 1)
    if check_finite:
        _require_finite(factors, b)
    formula = formulas.lu_solve if b.ndim == 2 else formulas.lu_solve_for_vectors
    return run(formula, (TRANSPOSES[_option(trans, range(3))],), factors, piv, b)[0][0]


def solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, overwrite_b: bool = False,
    check_finite: bool = False,
) -> Any:  # fmt: skip
    b = _like(a, b)
    if check_finite:
        _require_finite(a, b)
    formula = formulas.solve_triangular if b.ndim == a.ndim else formulas.solve_triangular_for_vectors
    return run(formula, (TRANSPOSES[_option(trans, TRANSPOSES)], bool(lower), bool(unit_diagonal)), a, b)[0][0]


def expm(a: Any) -> Any:
    [a] = promoted(_one_matrix(a))
    if is_exponential_slower(a, f"cuda:{a.data.device_id}"):
        raise PassOn("CuPy is as quick at this size")
    [result], reports = run(formulas.expm, (), a)
    if int(reports()):
        raise PassOn(FAILED)
    return result
