"""JAX's own solver primitives, as formulas. Each takes one member of the batch, and the primitive's parameters.

It raises `PassOn` for what JAX is to have, such as a call that names one of JAX's algorithms.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..adapters import formulas, structured
from ..adapters.formulas import Arrays, pick
from ..adapters.takeover import PassOn
from ..analysis.pattern import has_extra
from ..ops.eigen import GEEV
from ..ops.orthogonal import ORGQR, ORMQR
from ..ops.primitives import CHOLESKY_UPDATE, PERMUTATION
from ..ops.schur import GEES, GEHRD
from ..ops.triangular import TRSM
from ..planning.recorder import own_kernels_wanted
from ..runtime.dtypes import INT32, NAMES, DType
from .namespace import TRACED, plainly
from .primitive import run
from .requests import StoredRequest
from .sparse_solves import through_host

# Beyond these, one matrix gains little on the vendor's routine, for which JAX stores it by columns and so saves a copy.
VENDORS_CHOLESKY_ROW_BYTES, VENDORS_RHS, VENDORS_ROW_BYTES = 16 << 10, 256, 32 << 10


class Leaf(NamedTuple):
    compute: Callable[..., Arrays]
    rank: int  # of its first operand, without the batch
    is_no_quicker_alone: Callable[..., bool]  # from the operands' shapes: whether one matrix is best left to JAX
    dtypes: Collection[DType]  # of its first operand


LEAVES: dict[str, Leaf] = {}  # by the primitives' names


def leaf(
    rank: int = 2, alone: Callable[..., bool] = lambda *_: False, dtypes: Collection[DType] = NAMES
) -> Callable[[Callable[..., Arrays]], None]:
    return lambda compute: LEAVES.update({compute.__name__: Leaf(compute, rank, alone, dtypes)})


def _is_whole(subset: tuple[int, int] | None, a: Any) -> bool:
    return subset in (None, (0, min(a.shape)))


@leaf(alone=lambda a: a.shape[-1] * a.dtype.itemsize > VENDORS_CHOLESKY_ROW_BYTES)
def cholesky(a: Any) -> Arrays:
    return plainly(formulas.cholesky, a, True)


@leaf(dtypes=CHOLESKY_UPDATE.dtypes)
def cholesky_update(r: Any, w: Any) -> Arrays:
    return pick(TRACED.run(CHOLESKY_UPDATE, w.shape, {"a": r, "w": w}), "a")


@leaf()
def lu(a: Any) -> Arrays:
    factors, pivots = plainly(formulas.lu_factor, a)
    return factors, pivots, jax.lax.linalg.lu_pivots_to_permutation(pivots, len(a))


@leaf(rank=1, dtypes=[INT32])
def lu_pivots_to_permutation(pivots: Any, *, permutation_size: int) -> Arrays:
    sizes = permutation_size, len(pivots)
    request = StoredRequest(PERMUTATION.name, "float32", sizes, (), ("ipiv",), ("rows",))
    return tuple(run(request, [(sizes[:1], INT32)], pivots))


def _fills_the_card(a: Any, b: Any) -> bool:
    short, long = sorted(b.shape[-2:])
    return bool(short > VENDORS_RHS and long * b.dtype.itemsize > VENDORS_ROW_BYTES)


@leaf(alone=_fills_the_card)
def triangular_solve(
    a: Any, b: Any, *, left_side: bool, lower: bool, transpose_a: bool, conjugate_a: bool, unit_diagonal: bool
) -> Arrays:
    trans = "N" if not transpose_a else "C" if conjugate_a else "T"
    inputs = {"b": b, "a": jnp.conj(a) if conjugate_a and not transpose_a else a}
    options = {"left": bool(left_side), "lower": bool(lower), "unit_diagonal": bool(unit_diagonal)}
    return pick(TRACED.run(TRSM, b.shape, inputs, trans=trans, **options), "b")


@leaf()
def qr(a: Any, *, pivoting: bool, full_matrices: bool, use_magma: bool | None) -> Arrays:
    return plainly(structured.pivoted_qr if pivoting else formulas.qr, a, "full" if full_matrices else "thin")


@leaf()
def geqrf(a: Any) -> Arrays:
    return plainly(formulas.reflectors, a)


@leaf()
def householder_product(a: Any, tau: Any) -> Arrays:
    return pick(TRACED.run(ORGQR, a.shape + tau.shape, {"a": a, "tau": tau}), "a")


@leaf()
def ormqr(a: Any, tau: Any, c: Any, *, left: bool, transpose: bool) -> Arrays:
    if len(tau) > min(a.shape):
        raise PassOn("it has more reflectors than its matrix holds")
    inputs = {"c": c, "a": a[:, : len(tau)], "tau": tau}
    return pick(TRACED.run(ORMQR, c.shape + tau.shape, inputs, left=bool(left), trans="C" if transpose else "N"), "c")


@leaf()
def eigh(a: Any, *, lower: bool, sort_eigenvalues: bool, subset_by_index: Any, algorithm: Any) -> Arrays:
    if algorithm is not None or not _is_whole(subset_by_index, a):
        raise PassOn("it names an algorithm or a subset")
    return plainly(formulas.eigh, a, bool(lower), True)[::-1]


@leaf()
def svd(a: Any, *, full_matrices: bool, compute_uv: bool, subset_by_index: Any, algorithm: Any) -> Arrays:
    if algorithm not in (None, jax.lax.linalg.SvdAlgorithm.DEFAULT) or not _is_whole(subset_by_index, a):
        raise PassOn("it names an algorithm or a subset")
    if not compute_uv:
        return plainly(formulas.svd, a, None)
    u, s, vh = plainly(formulas.svd, a, "full" if full_matrices else "thin")
    return s, u, vh


@leaf()
def eig(
    a: Any, *, compute_left_eigenvectors: bool, compute_right_eigenvectors: bool, enable_eigvec_derivs: bool = False,
    implementation: Any,
) -> Arrays:  # fmt: skip
    """The vendor's left vectors would come from inverting the right ones, which fails for a defective matrix."""
    left, right = bool(compute_left_eigenvectors), bool(compute_right_eigenvectors)
    if implementation is not None or (left and own_kernels_wanted() is False):
        raise PassOn("it names an implementation, or wants left vectors of the vendor")
    return pick(TRACED.run(GEEV, a.shape[:1], {"a": a}, left=left, right=right), "w", *["vl"] * left, *["vr"] * right)


@leaf()
def hessenberg(a: Any) -> Arrays:
    return pick(TRACED.run(GEHRD, a.shape[:1], {"a": a}), "a", "tau")


@leaf()
def schur(a: Any, *, compute_schur_vectors: bool, sort_eig_vals: bool, select_callable: Any) -> Arrays:
    if sort_eig_vals:
        raise PassOn("it sorts the eigenvalues")
    vectors = bool(compute_schur_vectors)
    return pick(TRACED.run(GEES, a.shape[:1], {"a": a}, vectors=vectors), *("a", "z")[: 1 + vectors])


@leaf()
def tridiagonal(a: Any, *, lower: bool) -> Arrays:
    return plainly(formulas.tridiagonalize, a, bool(lower))


@leaf(rank=1)
def spsolve(data: Any, indices: Any, indptr: Any, b: Any, *, tol: float, reorder: int, platform: str) -> Arrays:
    """`tol` and `reorder` steer JAX's QR factorisation."""
    if not has_extra():
        raise PassOn("the extra vendorsolve[sparse] is not installed")
    return (through_host(platform, data, indices, indptr, b),)


@leaf(rank=1)
def tridiagonal_solve(dl: Any, d: Any, du: Any, b: Any, *, perturb_singular: bool = False) -> Arrays:
    if perturb_singular:
        raise PassOn("it has perturb_singular")
    return plainly(formulas.solve_tridiagonal, d, dl, du, b)


_BY_LU = "lu", "lu_factor", "solve", "inv", "det", "slogdet", "expm"
# The array functions that end in each primitive
SWITCHES = {
    **dict.fromkeys(("cholesky", "cholesky_update"), ("cholesky", "cho_factor")),
    "lu": _BY_LU,
    "lu_pivots_to_permutation": (*_BY_LU, "lu_solve"),
    "triangular_solve": ("solve_triangular", "cho_solve", "lu_solve", "solve", "inv", "expm"),
    **dict.fromkeys(("qr", "geqrf", "householder_product", "ormqr"), ("qr",)),
    "eigh": ("eigh", "eigvalsh"),
    "svd": ("svd", "svdvals", "matrix_rank", "cond", "lstsq", "pinv", "polar"),
    "eig": ("eig", "eigvals"),
    "hessenberg": ("hessenberg",),
    "schur": ("schur", "sqrtm", "solve_sylvester"),
    "tridiagonal": ("tridiagonalize",),
    "spsolve": ("spsolve",),
    "tridiagonal_solve": ("solve_tridiagonal",),
}
