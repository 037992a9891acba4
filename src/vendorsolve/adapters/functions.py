"""The array functions: their signatures, options and results. Each front end publishes them with its own `apply`."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import update_wrapper
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias, TypeVar

from . import formulas
from .conventions import (
    FLAGS,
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
    option,
    pair,
)

P = ParamSpec("P")
R = TypeVar("R")

# Computes a formula for a batch, from its arrays, its options, and whether to raise for a matrix that fails.
Apply: TypeAlias = Callable[[formulas.Formula, tuple[Any, ...], tuple[Hashable, ...], bool], Sequence[Any]]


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


def solve(apply: Apply, a: Any, b: Any, *, check: bool = True) -> Any:
    """The solution of A x = b. `b` is a vector only if it has one dimension; batch dimensions broadcast."""
    return apply(formulas.solve, (a, b), (), check)[0]


def inv(apply: Apply, a: Any, *, check: bool = True) -> Any:
    """The inverse."""
    return apply(formulas.inv, (a,), (), check)[0]


def det(apply: Apply, a: Any, *, check: bool = True) -> Any:
    """The determinant. No matrix fails."""
    return apply(formulas.det, (a,), (), check)[0][()]


def slogdet(apply: Apply, a: Any, *, check: bool = True) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size: 0 and -inf for a singular matrix. No matrix fails."""
    return SlogdetResult(*apply(formulas.slogdet, (a,), (), check))


def cholesky(apply: Apply, a: Any, *, upper: bool = False, check: bool = True) -> Any:
    """L with A = L Lᴴ, or with `upper` U with A = Uᴴ U. Only that triangle of `a` is read."""
    return apply(formulas.cholesky, (a,), (not option("upper", upper, FLAGS),), check)[0]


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


def solve_tridiagonal(apply: Apply, dl: Any, d: Any, du: Any, b: Any, *, check: bool = True) -> Any:
    """The solution of A x = b, with pivoting, where row i of A is dl[i], d[i], du[i]; dl[0] and du[-1] are ignored.

    A system fails if its solution is not finite.
    """
    return apply(formulas.solve_tridiagonal, (d, dl, du, b), (), check)[0]


def qr(
    apply: Apply, a: Any, mode: Literal["reduced", "complete", "r", "raw"] = "reduced", *, check: bool = True
) -> Any:
    """Q and R; with mode "r", R alone; with "raw", the transposed reflectors and tau. No matrix fails."""
    if option("mode", mode, QR_MODES) == "raw":
        reflectors, tau = apply(formulas.reflectors, (a,), (), check)
        return reflectors.swapaxes(-1, -2), tau
    results = apply(formulas.qr, (a,), (QR_MODES[mode],), check)
    return results[0] if mode == "r" else QRResult(*results)


def eigh(apply: Apply, a: Any, UPLO: Literal["L", "U"] = "L", *, check: bool = True) -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
    return EighResult(*apply(formulas.eigh, (a,), (option("UPLO", UPLO, TRIANGLES), True), check))


def eigvalsh(apply: Apply, a: Any, UPLO: Literal["L", "U"] = "L", *, check: bool = True) -> Any:
    """The eigenvalues of `eigh`."""
    return apply(formulas.eigh, (a,), (option("UPLO", UPLO, TRIANGLES), False), check)[0]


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


def tridiagonalize(apply: Apply, a: Any, lower: bool = True, *, check: bool = True) -> TridiagonalResult:
    """A = Q T Qᴴ from one triangle, as LAPACK's sytrd: Q's reflectors, T's two diagonals, and tau. No matrix fails."""
    return TridiagonalResult(*apply(formulas.tridiagonalize, (a,), (option("lower", lower, FLAGS),), check))
