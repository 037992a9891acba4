"""The array functions of banded, block-tridiagonal, indefinite and semidefinite matrices."""

from typing import Any

import numpy as np

from ..ops.arguments import integer
from . import structured
from .conventions import FLAGS, MatrixShapeError, check_length, check_rank, cutoff, option, pair, square_order
from .functions import Apply, unwrapped


def solve_banded(
    apply: Apply, l_and_u: tuple[int, int], ab: Any, b: Any, overwrite_ab: bool = False, overwrite_b: bool = False,
    check_finite: bool = True, *, check: bool = True,
) -> Any:  # fmt: skip
    """The solution of A x = b, for l diagonals below the main one and u above, where ab[u + i - j, j] is A[i, j]."""
    widths = tuple(integer("a width of l_and_u", width) for width in pair("l_and_u", l_and_u))
    return apply(structured.solve_banded, (ab, b), widths, check)[0]


def solveh_banded(
    apply: Apply, ab: Any, b: Any, overwrite_ab: bool = False, overwrite_b: bool = False, lower: bool = False,
    check_finite: bool = True, *, check: bool = True,
) -> Any:  # fmt: skip
    """The same for a Hermitian positive definite A, from its upper diagonals. With `lower`, ab[i - j, j] is A[i, j]."""
    return apply(structured.solveh_banded, (ab, b), (option("lower", lower, FLAGS),), check)[0]


def solve_block_tridiagonal(
    apply: Apply, lower: Any, diagonal: Any, upper: Any, b: Any, *, positive_definite: bool = False, check: bool = True
) -> Any:
    """The solution of A x = b, for diagonal blocks (…, N, m, m), their neighbours (…, N - 1, m, m) and b (…, N, m, k).

    Diagonal blocks may be singular. With `positive_definite`, which is quicker, only `lower` and the lower triangles
    of `diagonal` are read.
    """
    given = {"diagonal": diagonal, "lower": lower, "upper": upper, "b": b}
    arrays = {name: x if hasattr(x, "reshape") else np.asarray(x) for name, x in given.items()}
    shapes = {name: tuple(x.shape) for name, x in arrays.items()}
    for name, shape in shapes.items():
        check_rank(name, shape, 3)
    size, blocks = square_order("diagonal", shapes["diagonal"]), shapes["diagonal"][-3]
    for name in ("lower", "upper"):
        if shapes[name][-3:] != (wanted := (max(blocks - 1, 0), size, size)):
            raise MatrixShapeError(f"{name} has shape {shapes[name]}; beside diagonal's, it must end in {wanted}")
    for axis, length in ((-3, blocks), (-2, size)):
        check_length("b", shapes["b"], axis, length, "diagonal")
    stacked = {name: x.reshape(*x.shape[:-3], x.shape[-3] * size, x.shape[-1]) for name, x in arrays.items()}
    options = (option("positive_definite", positive_definite, FLAGS),)
    [x] = apply(structured.solve_blocks, tuple(map(stacked.get, structured.solve_blocks.axes)), options, check)
    return x.reshape(*x.shape[:-2], *shapes["b"][-3:])


def ldl(
    apply: Apply, A: Any, lower: bool = True, hermitian: bool = True, overwrite_a: bool = False,
    check_finite: bool = True, *, check: bool = True,
) -> tuple[Any, Any, Any]:  # fmt: skip
    """L, D and int32 `perm`, with A = L D Lᴴ from one triangle, or without `hermitian` L D Lᵀ. No matrix fails.

    D has blocks of order 1 and 2, and L[perm] is triangular.
    """
    flags = option("lower", lower, FLAGS), option("hermitian", hermitian, FLAGS)
    factor, d, perm = apply(structured.ldl, (A,), flags, check)
    return factor, d, perm


def inertia(apply: Apply, a: Any, *, check: bool = True) -> tuple[Any, Any, Any]:
    """The int32 counts of a Hermitian matrix's positive, negative and zero eigenvalues, from its lower triangle.

    Once its rows and columns are scaled to even sizes, an eigenvalue of at most 4 √n eps times the largest is zero.
    """
    positive, negative, zero = map(unwrapped, apply(structured.inertia, (a,), (), check))
    return positive, negative, zero


def pivoted_cholesky(
    apply: Apply, a: Any, rank: int | None = None, tol: float | None = None, *, check: bool = True
) -> tuple[Any, Any, Any]:
    """L, `piv` and the rank, with A ≈ L Lᴴ, from a Hermitian positive semidefinite matrix's lower triangle.

    Each matrix stops after `rank` columns, or when no pivot is above `tol`: by default n · eps / 2 times the first. L
    has A's row order, and zeros past the matrix's rank. L[piv] is triangular.
    """
    options = None if rank is None else integer("rank", rank), cutoff("tol", tol)
    factor, piv, found = apply(structured.pivoted_cholesky, (a,), options, check)
    return factor, piv, unwrapped(found)
