"""The functions that return `info` after their usual results, and never wait. `info` is as the planners give it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..adapters import formulas
from ..adapters.conventions import FLAGS, TRIANGLES, option
from ..adapters.formulas import Arrays, Formula
from ..adapters.functions import Apply
from ..adapters.tracing import Trace


@dataclass(frozen=True, eq=False)
class Unchecked(Formula):
    may_wait = False


def _with_info(formula: Formula) -> Formula:
    def compute(trace: Trace, *arguments: Any) -> Arrays:
        return *trace.apply(formula, *arguments), trace.info

    return Unchecked(compute, formula.axes)


CHOLESKY, SOLVE, INV, LU_FACTOR, EIGH, GENERALISED_EIGH, SVD, EIG = map(
    _with_info,
    (
        formulas.cholesky, formulas.solve, formulas.inv, formulas.lu_factor, formulas.eigh, formulas.generalised_eigh,
        formulas.svd, formulas.eig,
    ),
)  # fmt: skip


def cholesky_ex(apply: Apply, a: Any, *, upper: bool = False) -> tuple[Any, ...]:
    """The factor of `cholesky`, and `potrf`'s `info`. It never waits."""
    return tuple(apply(CHOLESKY, (a,), (not option("upper", upper, FLAGS),), False))


def solve_ex(apply: Apply, a: Any, b: Any) -> tuple[Any, ...]:
    """The solution of `solve`, and `getrf`'s `info` for each matrix of `a`. It never waits."""
    x, info = apply(SOLVE, (a, b), (), False)
    return x, info.reshape(np.shape(a)[:-2])


def inv_ex(apply: Apply, a: Any) -> tuple[Any, ...]:
    """The inverse, and `getrf`'s `info`. It never waits."""
    return tuple(apply(INV, (a,), (), False))


def lu_factor_ex(apply: Apply, a: Any) -> tuple[Any, ...]:
    """The factors and the pivots of `lu_factor`, and `getrf`'s `info`. It never waits."""
    return tuple(apply(LU_FACTOR, (a,), (), False))


def eigh_ex(apply: Apply, a: Any, UPLO: Literal["L", "U"] = "L", *, b: Any = None) -> tuple[Any, ...]:
    """The values and the vectors of `eigh`, and `syevd`'s or `sygvd`'s `info`. It never waits."""
    formula, arrays = (EIGH, (a,)) if b is None else (GENERALISED_EIGH, (a, b))
    return tuple(apply(formula, arrays, (option("UPLO", UPLO, TRIANGLES), True), False))


def svd_ex(apply: Apply, a: Any, full_matrices: bool = True, compute_uv: bool = True) -> tuple[Any, ...]:
    """The results of `svd`, and `gesvd`'s `info`. It never waits."""
    vectors = "full" if option("full_matrices", full_matrices, FLAGS) else "thin"
    return tuple(apply(SVD, (a,), (vectors if option("compute_uv", compute_uv, FLAGS) else None,), False))


def eig_ex(apply: Apply, a: Any) -> tuple[Any, ...]:
    """The values and the vectors of `eig`, and `geev`'s `info`. It never waits."""
    return tuple(apply(EIG, (a,), (), False))
