"""The table of the algorithms that launch own kernels, which every kind of GPU offers beside its vendor's."""

from collections.abc import Mapping, Sequence

from ..planning.algorithm import Algorithm
from ..planning.direct import DIRECT_OPERATIONS
from .composite import compound
from .large import cholesky as large_cholesky
from .large import inverse, qr, reduction, split
from .large import lu as large_lu
from .medium import cholesky, gemm, lu, orthogonal, tall, thin, triangular
from .medium import spectra as medium_spectra
from .schur import equations, hessenberg, multishift
from .small import direct, expm, factorisations, solves, spectra
from .small.tridiagonal import GTSV
from .sparse.levels import LEVELS
from .sparse.multifrontal import MULTIFRONTAL
from .structured import banded, blocks, indefinite, pivoted, update

Table = Mapping[str, Sequence[Algorithm]]  # by operation

SMALL = factorisations.ALGORITHMS | solves.ALGORITHMS | spectra.ALGORITHMS | direct.ALGORITHMS | expm.ALGORITHMS
MEDIUM: tuple[Table, ...] = tuple(each.ALGORITHMS for each in (lu, cholesky, triangular, orthogonal, medium_spectra))
LARGE: tuple[Table, ...] = tuple(each.ALGORITHMS for each in (split, large_cholesky, large_lu, qr, inverse, reduction))
SCHUR: tuple[Table, ...] = tuple(each.ALGORITHMS for each in (hessenberg, multishift, equations))
STRUCTURED: tuple[Table, ...] = tuple(each.ALGORITHMS for each in (banded, blocks, indefinite, pivoted, update))
SPARSE: Table = dict.fromkeys(DIRECT_OPERATIONS, (MULTIFRONTAL, LEVELS))


def with_own(*vendors: Table, last: Table | None = None) -> Table:
    """Each operation's algorithms, in the order that holds where none has been timed."""
    small = {operation: (algorithm,) for operation, algorithm in SMALL.items()} | {"gtsv": GTSV}
    merged: dict[str, list[Algorithm]] = {}
    others = gemm.ALGORITHMS, *LARGE, compound.ALGORITHMS, thin.ALGORITHMS, tall.ALGORITHMS, SPARSE
    for table in (small, *MEDIUM, *SCHUR, *STRUCTURED, *vendors, *others, last or {}):
        for operation, algorithms in table.items():
            merged.setdefault(operation, []).extend(
                each._replace(takes_any_batch=True) if each.is_own_kernel else each for each in algorithms
            )
    return merged
