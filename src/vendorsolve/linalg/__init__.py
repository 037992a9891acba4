"""`numpy.linalg` and `scipy.linalg` for the arrays of NumPy, PyTorch and CuPy, on plans.

Every function takes any leading batch dimensions and strides, leaves its input unchanged, and returns the same kind of
array, from that library's allocator and on its current stream. With `check`, it waits for the stream, and raises
`LinAlgError` for the first matrix that failed; without, or in a graph, that matrix's results mean nothing.
SciPy's `overwrite_*` and `check_finite` are accepted, and have no effect.
"""

from typing import Any, Literal

from .. import determinants
from ..conventions import (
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
from ..errors import ArgumentError
from . import recipes
from .dispatch import LinAlgError, call, follow, gather, raise_first, recipe_for

__all__ = [
    "LinAlgError", "cho_solve", "cholesky", "clear_cache", "det", "eig", "eigh", "eigvalsh", "inv", "lu_factor",
    "lu_solve", "qr", "slogdet", "solve", "solve_triangular", "solve_tridiagonal", "svd", "svdvals", "tridiagonalize",
]  # fmt: skip

_A, _AB = ("a",), ("a", "b")
_SINGULAR = "is singular: pivot {} is zero"
_INDEFINITE = "is not positive definite: its leading minor of order {} is not"
_UNCONVERGED = "did not converge"


def clear_cache() -> None:
    """Drop the plans that are kept for the forms of array last used."""
    recipe_for.cache_clear()


def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True, *, check: bool = True) -> tuple[Any, Any]:
    """L and U in one array, and int32 pivots that count from 0. `check` refuses a singular matrix."""
    lu, piv = call(recipes.lu_factor, (False,), _A, a, failure=_SINGULAR if check else None)
    return lu, piv


def lu_solve(
    lu_and_piv: tuple[Any, Any], b: Any, trans: Trans = 0, overwrite_b: bool = False, check_finite: bool = True, *,
    check: bool = True,
) -> Any:  # fmt: skip
    """The solution of op(A) x = b, from `lu_factor`'s result. Without `check`, bad pivots are clipped."""
    names, options = ("lu", "piv", "b"), (option("trans", trans, TRANSPOSES),)
    framework, (lu, piv, b) = gather(names, *pair("lu_and_piv", lu_and_piv), b)
    if not str(piv.dtype).endswith(("int32", "int64")) or not piv.ndim:
        raise ArgumentError(
            f"piv has dtype {piv.dtype} and shape {tuple(piv.shape)}; it must be vectors of int32 or int64"
        )
    with framework.on_device_of(piv):
        last = piv.shape[-1] - 1
        within = piv.clip(0, max(last, 0))
        if check and not framework.is_capturing(piv) and (within != piv).any():
            raise ArgumentError(f"piv holds {int(piv[within != piv][0])}; pivots must be from 0 to {last}")
        return follow(recipes.lu_solve, options, names, framework, (lu, within, b))[0]


def solve(a: Any, b: Any, *, check: bool = True) -> Any:
    """The solution of A x = b. `b` is a vector only if it has one dimension; batch dimensions broadcast."""
    return call(recipes.solve, (), _AB, a, b, failure=_SINGULAR if check else None)[0]


def inv(a: Any, *, check: bool = True) -> Any:
    """The inverse."""
    return call(recipes.inv, (), _A, a, failure=_SINGULAR if check else None)[0]


def _from_diagonal(formula: Any, a: Any) -> Any:
    framework, arrays = gather(_A, a)
    with framework.on_device_of(arrays[0]):
        lu, ipiv = follow(recipes.lu_factor, (True,), _A, framework, arrays)
        return formula(framework.xp, lu.diagonal(0, -2, -1), ipiv != framework.counting(ipiv.shape[-1], ipiv))


def det(a: Any, *, check: bool = True) -> Any:
    """The determinant. No matrix fails, so it never waits."""
    return _from_diagonal(determinants.determinant, a)[()]


def slogdet(a: Any, *, check: bool = True) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size: 0 and -inf for a singular matrix. It never waits."""
    return SlogdetResult(*_from_diagonal(determinants.sign_and_logarithm, a))


def cholesky(a: Any, *, upper: bool = False, check: bool = True) -> Any:
    """L with A = L Lᴴ, or with `upper` U with A = Uᴴ U. Only that triangle of `a` is read."""
    options = (not option("upper", upper, FLAGS),)
    return call(recipes.cholesky, options, _A, a, failure=_INDEFINITE if check else None)[0]


def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True, *, check: bool = True
) -> Any:
    """The solution of A x = b, from a Cholesky factor and whether it is the lower one. It never waits."""
    c, lower = pair("c_and_lower", c_and_lower)
    return call(recipes.cho_solve, (option("lower", lower, FLAGS),), ("c", "b"), c, b)[0]


def solve_triangular(
    a: Any, b: Any, trans: Trans = 0, lower: bool = False, unit_diagonal: bool = False, overwrite_b: bool = False,
    check_finite: bool = True, *, check: bool = True,
) -> Any:  # fmt: skip
    """The solution of op(A) x = b, from one triangle of `a`. `check` refuses a zero on the diagonal."""
    options = (
        option("trans", trans, TRANSPOSES),
        option("lower", lower, FLAGS),
        option("unit_diagonal", unit_diagonal, FLAGS),
    )
    framework, arrays = gather(_AB, a, b)
    with framework.on_device_of(arrays[0]):
        [x] = follow(recipes.solve_triangular, options, _AB, framework, arrays)
        if check and not unit_diagonal and not framework.is_capturing(x):
            zeros = arrays[0].diagonal(0, -2, -1) == 0
            raise_first(framework.on_host(zeros.any(-1)), "is singular: its diagonal has a zero")
    return x


def solve_tridiagonal(dl: Any, d: Any, du: Any, b: Any, *, check: bool = True) -> Any:
    """The solution of A x = b, with pivoting, where row i of A is dl[i], d[i], du[i]; dl[0] and du[-1] are ignored.

    `check` refuses a solution that is not finite.
    """
    names = "dl", "d", "du", "b"
    framework, arrays = gather(names, dl, d, du, b)
    with framework.on_device_of(arrays[0]):
        [x] = follow(recipes.solve_tridiagonal, (), names, framework, arrays)
        if check and not framework.is_capturing(x):
            failed = (~framework.xp.isfinite(x)).any(-1)
            raise_first(
                framework.on_host(failed.any(-1) if arrays[3].ndim > 1 else failed), "is singular or not finite"
            )
    return x


def qr(a: Any, mode: Literal["reduced", "complete", "r", "raw"] = "reduced", *, check: bool = True) -> Any:
    """Q and R; with mode "r", R alone; with "raw", the transposed reflectors and tau. It never waits."""
    outputs = call(recipes.qr, (option("mode", mode, QR_MODES),), _A, a)
    if mode == "raw":
        return outputs[0].swapaxes(-1, -2), outputs[1]
    return outputs[0] if mode == "r" else QRResult(*outputs)


def eigh(a: Any, UPLO: Literal["L", "U"] = "L", *, check: bool = True) -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
    options = option("UPLO", UPLO, TRIANGLES), True
    return EighResult(*call(recipes.eigh, options, _A, a, failure=_UNCONVERGED if check else None))


def eigvalsh(a: Any, UPLO: Literal["L", "U"] = "L", *, check: bool = True) -> Any:
    """The eigenvalues of `eigh`."""
    options = option("UPLO", UPLO, TRIANGLES), False
    return call(recipes.eigh, options, _A, a, failure=_UNCONVERGED if check else None)[0]


def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False, *, check: bool = True
) -> Any:
    """U, the descending singular values and Vᴴ, or without `compute_uv` the values alone. `hermitian` has no effect."""
    vectors = "full" if option("full_matrices", full_matrices, FLAGS) else "thin"
    if not option("compute_uv", compute_uv, FLAGS):
        return svdvals(a, check=check)
    return SVDResult(*call(recipes.svd, (vectors,), _A, a, failure=_UNCONVERGED if check else None))


def svdvals(a: Any, *, check: bool = True) -> Any:
    """The singular values of `svd`."""
    return call(recipes.svd, (None,), _A, a, failure=_UNCONVERGED if check else None)[0]


def eig(a: Any, *, check: bool = True) -> EigResult:
    """The eigenvalues and right eigenvectors of a general matrix. They are complex even where all are real."""
    return EigResult(*call(recipes.eig, (), _A, a, failure=_UNCONVERGED if check else None))


def tridiagonalize(a: Any, lower: bool = True, *, check: bool = True) -> TridiagonalResult:
    """A = Q T Qᴴ from one triangle, as LAPACK's sytrd: Q's reflectors, T's two diagonals, and tau. It never waits."""
    return TridiagonalResult(*call(recipes.tridiagonalize, (option("lower", lower, FLAGS),), _A, a))
