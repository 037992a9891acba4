"""The array functions: their signatures, options and results. Each front end publishes them with its own `apply`."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import update_wrapper
from math import inf
from numbers import Number
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np

from ..errors import refuse
from . import derived, formulas, structured
from .conventions import (
    FLAGS,
    NORMS,
    QR_MODES,
    TRANSPOSES,
    TRIANGLES,
    EighResult,
    EigResult,
    QRResult,
    SlogdetResult,
    SVDResult,
    Trans,
    TridiagonalResult,
    cutoff,
    option,
    pair,
)

P = ParamSpec("P")
R = TypeVar("R")

# Computes a formula for a batch, from its arrays, its options, and whether to raise for a matrix that fails.
Apply: TypeAlias = Callable[[formulas.Formula, tuple[Any, ...], tuple[Hashable, ...], bool], Sequence[Any]]


def unwrapped(values: Any) -> Any:
    """NumPy gives a scalar for one matrix. Indexing a batch the same way would only cost time."""
    return values if values.ndim else values[()]


def publish(
    function: Callable[Concatenate[Apply, P], R], apply: Apply, module: str, has_check: bool = True
) -> Callable[P, R]:
    """`function` as a front end's own, in its `module`. A front end that cannot raise has no `check`."""
    fixed: dict[str, Any] = {} if has_check else {"check": False}

    def public(*args: P.args, **kwargs: P.kwargs) -> R:
        return function(apply, *args, **kwargs, **fixed)

    signature = inspect.signature(update_wrapper(public, function))
    kept = [parameter for name, parameter in signature.parameters.items() if name != "apply" and name not in fixed]
    public.__module__, vars(public)["__signature__"] = module, signature.replace(parameters=kept)
    return public


def lu_factor(
    apply: Apply, a: Any, overwrite_a: bool = False, check_finite: bool = True, *, check: bool = True
) -> tuple[Any, Any]:
    """L and U in one array, and int32 pivots that count from 0. A singular matrix counts as failed."""
    lu, piv = apply(formulas.lu_factor, (a,), (), check)
    return lu, piv


def lu_solve(
    apply: Apply, lu_and_piv: tuple[Any, Any], b: Any, trans: Trans = 0, overwrite_b: bool = False,
    check_finite: bool = True, *, check: bool = True,
) -> Any:  # fmt: skip
    """The solution of op(A) x = b, from `lu_factor`'s result. Pivots out of range are clipped, unless checked."""
    lu, piv = pair("lu_and_piv", lu_and_piv)
    return apply(formulas.lu_solve, (lu, piv, b), (option("trans", trans, TRANSPOSES),), check)[0]


def lu(
    apply: Apply, a: Any, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True,
    p_indices: bool = False, *, check: bool = True,
) -> tuple[Any, ...]:  # fmt: skip
    """P, L and U with A = P L U. With `p_indices`, A = L[P] U; with `permute_l`, only P L and U. No matrix fails."""
    flags = option("permute_l", permute_l, FLAGS), option("p_indices", p_indices, FLAGS)
    return tuple(apply(formulas.lu, (a,), flags, check))


def solve(apply: Apply, a: Any, b: Any, *, check: bool = True) -> Any:
    """The solution of A x = b. `b` is a vector only if it has one dimension; batch dimensions broadcast."""
    return apply(formulas.solve, (a, b), (), check)[0]


def inv(apply: Apply, a: Any, *, check: bool = True) -> Any:
    """The inverse."""
    return apply(formulas.inv, (a,), (), check)[0]


def det(apply: Apply, a: Any, *, check: bool = True) -> Any:
    """The determinant. No matrix fails."""
    return unwrapped(apply(formulas.det, (a,), (), check)[0])


def slogdet(apply: Apply, a: Any, *, check: bool = True) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size: 0 and -inf for a singular matrix. No matrix fails."""
    return SlogdetResult(*apply(formulas.slogdet, (a,), (), check))


def cholesky(apply: Apply, a: Any, *, upper: bool = False, check: bool = True) -> Any:
    """L with A = L Lᴴ, or with `upper` U with A = Uᴴ U. Only that triangle of `a` is read."""
    return apply(formulas.cholesky, (a,), (not option("upper", upper, FLAGS),), check)[0]


def cho_factor(
    apply: Apply, a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True, *,
    check: bool = True,
) -> tuple[Any, bool]:  # fmt: skip
    """A Cholesky factor, from that triangle of `a`, and whether it is the lower one: what `cho_solve` takes."""
    lower = option("lower", lower, FLAGS)
    return apply(formulas.cholesky, (a,), (lower,), check)[0], lower


def cho_solve(
    apply: Apply, c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True, *,
    check: bool = True,
) -> Any:  # fmt: skip
    """The solution of A x = b, from a Cholesky factor and whether it is the lower one. No matrix fails."""
    c, lower = pair("c_and_lower", c_and_lower)
    return apply(formulas.cho_solve, (c, b), (option("lower", lower, FLAGS),), check)[0]


def solve_triangular(
    apply: Apply, a: Any, b: Any, trans: Trans = 0, lower: bool = False, unit_diagonal: bool = False,
    overwrite_b: bool = False, check_finite: bool = True, *, check: bool = True,
) -> Any:  # fmt: skip
    """The solution of op(A) x = b, from one triangle of `a`. A matrix with a zero on its diagonal fails."""
    flags = option("lower", lower, FLAGS), option("unit_diagonal", unit_diagonal, FLAGS)
    return apply(formulas.solve_triangular, (a, b), (option("trans", trans, TRANSPOSES), *flags), check)[0]


def solve_tridiagonal(
    apply: Apply, dl: Any, d: Any, du: Any, b: Any, *, periodic: bool = False, check: bool = True
) -> Any:
    """The solution of A x = b, with pivoting, where row i of A is dl[i], d[i], du[i].

    dl[0] and du[-1] are ignored, or with `periodic` are A's corners. A system fails if its solution is not finite.
    """
    formula = structured.solve_periodic if option("periodic", periodic, FLAGS) else formulas.solve_tridiagonal
    return apply(formula, (d, dl, du, b), (), check)[0]


def qr(
    apply: Apply, a: Any, mode: Literal["reduced", "complete", "r", "raw"] = "reduced", *, pivoting: bool = False,
    check: bool = True,
) -> Any:  # fmt: skip
    """Q and R; with mode "r", R alone; with "raw", the transposed reflectors and tau. No matrix fails.

    `pivoting` appends the int32 order P of the columns, with A[:, P] = Q R, in which R's diagonal falls in size.
    """
    planned = option("mode", mode, QR_MODES)
    if option("pivoting", pivoting, FLAGS):
        if planned == "raw":
            raise refuse("mode", mode, "'reduced', 'complete' or 'r', since pivoting is True")
        return tuple(apply(structured.pivoted_qr, (a,), (planned,), check))
    if planned == "raw":
        reflectors, tau = apply(formulas.reflectors, (a,), (), check)
        return reflectors.swapaxes(-1, -2), tau
    results = apply(formulas.qr, (a,), (planned,), check)
    return results[0] if mode == "r" else QRResult(*results)


def _eigh(apply: Apply, a: Any, b: Any, uplo: str, vectors: bool, check: bool) -> Sequence[Any]:
    formula, arrays = (formulas.eigh, (a,)) if b is None else (formulas.generalised_eigh, (a, b))
    return apply(formula, arrays, (option("UPLO", uplo, TRIANGLES), vectors), check)


def eigh(apply: Apply, a: Any, UPLO: Literal["L", "U"] = "L", *, b: Any = None, check: bool = True) -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle.

    With a positive definite `b`, they solve A v = w B v, and Vᴴ B V = I.
    """
    return EighResult(*_eigh(apply, a, b, UPLO, True, check))


def eigvalsh(apply: Apply, a: Any, UPLO: Literal["L", "U"] = "L", *, b: Any = None, check: bool = True) -> Any:
    """The eigenvalues of `eigh`."""
    return _eigh(apply, a, b, UPLO, False, check)[0]


def svd(
    apply: Apply, a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False, *,
    check: bool = True,
) -> Any:  # fmt: skip
    """U, the descending singular values and Vᴴ, or without `compute_uv` the values alone. `hermitian` has no effect."""
    vectors = "full" if option("full_matrices", full_matrices, FLAGS) else "thin"
    if not option("compute_uv", compute_uv, FLAGS):
        return svdvals(apply, a, check=check)
    return SVDResult(*apply(formulas.svd, (a,), (vectors,), check))


def svdvals(apply: Apply, a: Any, *, check: bool = True) -> Any:
    """The singular values of `svd`."""
    return apply(formulas.svd, (a,), (None,), check)[0]


def eig(apply: Apply, a: Any, *, check: bool = True) -> EigResult:
    """The eigenvalues and right eigenvectors of a general matrix. They are complex even where all are real."""
    return EigResult(*apply(formulas.eig, (a,), (), check))


def eigvals(apply: Apply, a: Any, *, check: bool = True) -> Any:
    """The eigenvalues of `eig`."""
    return apply(formulas.eigvals, (a,), (), check)[0]


def lstsq(apply: Apply, a: Any, b: Any, rcond: float | None = None, *, check: bool = True) -> tuple[Any, Any, Any, Any]:
    """The least-norm x that minimises ‖A x - b‖, each column's squared residual, the rank, and the singular values.

    Values of at most `rcond` times the largest count as zero: by default eps · max(m, n), and eps if it is negative.
    There are no residuals unless m > n; nor, with `check`, for a single matrix whose rank is below n.
    """
    x, squares, rank, s = apply(formulas.lstsq, (a, b), (cutoff("rcond", rcond, least=-inf),), check)
    shape = np.shape(a)
    m, n = shape[-2:]
    has_residuals = m > n and not (check and rank.ndim == 0 and rank < n)
    return x, squares if has_residuals else squares[..., :0], unwrapped(rank), s


def pinv(
    apply: Apply, a: Any, rcond: float | None = None, hermitian: bool = False, *, rtol: float | None = None,
    check: bool = True,
) -> Any:  # fmt: skip
    """The pseudo-inverse. `rcond`, or by its other name `rtol`, is as in `lstsq`. `hermitian` has no effect."""
    if rcond is not None and rtol is not None:
        raise refuse("rtol", rtol, "None, since rcond is given")
    options = (cutoff("rcond", rcond) if rtol is None else cutoff("rtol", rtol),)
    return apply(formulas.pinv, (a,), options, check)[0]


def matrix_rank(
    apply: Apply, A: Any, tol: float | None = None, hermitian: bool = False, *, rtol: float | None = None,
    check: bool = True,
) -> Any:  # fmt: skip
    """The number of singular values above `tol`, or above `rtol` times the largest: by default eps · max(m, n).

    A vector or a number counts as one row. `hermitian` has no effect.
    """
    if tol is not None and rtol is not None:
        raise refuse("rtol", rtol, "None, since tol is given")
    is_plain = isinstance(A, Number) or (isinstance(A, list | tuple) and all(isinstance(each, Number) for each in A))
    rows = np.reshape(A, (1, -1)) if is_plain else A.reshape(1, -1) if getattr(A, "ndim", 2) < 2 else A
    return unwrapped(apply(derived.matrix_rank, (rows,), (cutoff("tol", tol), cutoff("rtol", rtol)), check)[0])


def cond(apply: Apply, x: Any, p: float | Literal["fro", "nuc"] | None = None, *, check: bool = True) -> Any:
    """The condition number in the norm `p`, by default 2. It is infinite for a singular matrix. No matrix fails."""
    norm = option("p", p, NORMS)
    return unwrapped(
        apply(derived.spectral_condition if norm in (2, -2) else derived.condition, (x,), (norm,), check)[0]
    )


def polar(apply: Apply, a: Any, side: Literal["right", "left"] = "right", *, check: bool = True) -> tuple[Any, Any]:
    """U with orthonormal columns or rows, and a Hermitian semidefinite P: A = U P, or from the left A = P U."""
    u, p = apply(derived.polar, (a,), (option("side", side, {"right": True, "left": False}),), check)
    return u, p


def expm(apply: Apply, A: Any, *, check: bool = True) -> Any:
    """The matrix exponential. A matrix that is not finite fails, and one whose norm is past 2**28 may.

    In double precision that limit is 2**120.
    """
    return apply(formulas.expm, (A,), (), check)[0]


def tridiagonalize(apply: Apply, a: Any, lower: bool = True, *, check: bool = True) -> TridiagonalResult:
    """A = Q T Qᴴ from one triangle, as LAPACK's sytrd: Q's reflectors, T's two diagonals, and tau. No matrix fails."""
    return TridiagonalResult(*apply(formulas.tridiagonalize, (a,), (option("lower", lower, FLAGS),), check))
