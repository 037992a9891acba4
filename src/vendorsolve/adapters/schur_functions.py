"""The array functions of the Hessenberg and Schur forms, and of what is solved on the latter."""

from typing import Any, Literal

from ..errors import refuse
from . import schur as on_form
from .conventions import FLAGS, option
from .functions import Apply


def hessenberg(
    apply: Apply, a: Any, calc_q: bool = False, overwrite_a: bool = False, check_finite: bool = True, *,
    check: bool = True,
) -> Any:  # fmt: skip
    """H, which is zero below its first subdiagonal; with `calc_q` also Q, where A = Q H Qᴴ. No matrix fails."""
    results = apply(on_form.hessenberg, (a,), (option("calc_q", calc_q, FLAGS),), check)
    return tuple(results) if calc_q else results[0]


def schur(
    apply: Apply, a: Any, output: Literal["real", "complex"] = "real", lwork: int | None = None,
    overwrite_a: bool = False, sort: None = None, check_finite: bool = True, *, check: bool = True,
) -> tuple[Any, Any]:  # fmt: skip
    """T and Z with A = Z T Zᴴ. T is triangular, but a real one has a 2 × 2 block for each conjugate pair.

    `output="complex"` gives a real matrix a complex form. The eigenvalues cannot be sorted, and `lwork` has no effect.
    """
    if sort is not None:
        raise refuse("sort", sort, "None, since the eigenvalues cannot be sorted")
    forms = {"real": on_form.schur, "r": on_form.schur, "complex": on_form.complex_schur, "c": on_form.complex_schur}
    t, z = apply(option("output", output, forms), (a,), (), check)
    return t, z


def sqrtm(apply: Apply, A: Any, *, check: bool = True) -> Any:
    """The principal square root, in A's dtype. A real matrix with a negative eigenvalue fails: pass it as complex."""
    return apply(on_form.sqrtm, (A,), (), check)[0]


def logm(apply: Apply, A: Any, *, check: bool = True) -> Any:
    """The principal logarithm, in A's dtype. A singular matrix fails, and so does a real one as for `sqrtm`."""
    return apply(on_form.logm, (A,), (), check)[0]


def solve_sylvester(apply: Apply, a: Any, b: Any, q: Any, *, check: bool = True) -> Any:
    """The X with A X + X B = Q. It fails if A and -B share an eigenvalue, to working precision."""
    return apply(on_form.solve_sylvester, (a, b, q), (), check)[0]


def solve_continuous_lyapunov(apply: Apply, a: Any, q: Any, *, check: bool = True) -> Any:
    """The X with A X + X Aᴴ = Q. It fails if an eigenvalue and the conjugate of one sum to 0, to working precision."""
    return apply(on_form.solve_lyapunov, (a, q), (False,), check)[0]


def solve_discrete_lyapunov(
    apply: Apply, a: Any, q: Any, method: Literal["direct", "bilinear"] | None = None, *, check: bool = True
) -> Any:
    """The X with A X Aᴴ - X + Q = 0. It fails if an eigenvalue times the conjugate of one is 1, to working precision.

    `method` has no effect.
    """
    option("method", method, dict.fromkeys((None, "direct", "bilinear")))
    return apply(on_form.solve_lyapunov, (a, q), (True,), check)[0]
