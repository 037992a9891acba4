"""CuPy's sparse direct solvers. `factorized` ends in `splu`."""

import warnings
from contextlib import suppress
from typing import Any

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg

from ..adapters.failures import LinAlgError
from ..adapters.matrices import analysis_and_values
from ..adapters.sparse import Systems
from ..adapters.takeover import BAD_ARGUMENTS, FAILED, PassOn, cuda_is_usable, in_stock
from ..analysis.pattern import has_extra
from ..runtime.dtypes import NAMES
from .running import FRAMEWORK, check_arrays

TRANSPOSES = {"N": "N", "T": "T", "H": "C"}


def _systems(a: Any) -> Systems:
    if not (cupyx.scipy.sparse.issparse(a) and a.dtype in NAMES and a.nnz):
        raise PassOn(BAD_ARGUMENTS)
    if not (has_extra() and cuda_is_usable()):
        raise PassOn("the extra vendorsolve[sparse], or one of NVIDIA's libraries, is not installed")
    check_arrays((a := a.tocsr()).data)
    return Systems.of(FRAMEWORK, *analysis_and_values(a, None, "lu"))


def _fits(b: Any, n: int) -> bool:
    return isinstance(b, cupy.ndarray) and b.ndim in (1, 2) and len(b) == n


def spsolve(A: Any, b: Any) -> Any:
    check_arrays(b)
    if not _fits(b, (systems := _systems(A)).analysis.n):
        raise PassOn(BAD_ARGUMENTS)
    try:
        x = systems.solve(b.astype(A.dtype, copy=False))
    except LinAlgError:
        raise PassOn(FAILED) from None
    if A.format != "csr":
        message = "CSR format is required. Converting to CSR format."
        warnings.warn(message, cupyx.scipy.sparse.SparseEfficiencyWarning, stacklevel=4)
    return cupy.asfortranarray(x)


class SuperLU(cupyx.scipy.sparse.linalg.SuperLU):  # type: ignore[misc]
    """It solves with our factors. `L`, `U`, `nnz` and the permutations are CuPy's, made when one is first read."""

    def __init__(self, matrix: Any) -> None:
        self.shape, self._matrix, self._systems = matrix.shape, matrix, _systems(matrix)
        self._factors = self._systems.factor(check=True)

    def __getattr__(self, name: str) -> Any:
        if name not in ("L", "U", "nnz", "perm_r", "perm_c", "_perm_r_rev", "_perm_c_rev"):
            raise AttributeError(f"'SuperLU' object has no attribute {name!r}")
        self.__dict__.update(vars(in_stock(cupyx.scipy.sparse.linalg.splu, self._matrix)))
        return vars(self)[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return cupyx.scipy.sparse.linalg.splu, (self._matrix,)

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        if _fits(rhs, self.shape[0]) and trans in tuple(TRANSPOSES):
            b = rhs.astype(self._systems.dtype, copy=False)
            with suppress(LinAlgError):  # CuPy's answers even for a matrix that is singular to working precision
                return cupy.asfortranarray(self._systems.solve(b, self._factors, TRANSPOSES[trans]))
        return super().solve(rhs, trans)


def splu(
    A: Any, permc_spec: Any = None, diag_pivot_thresh: Any = None, relax: Any = None, panel_size: Any = None,
    options: Any = {},  # noqa: B006
) -> Any:  # fmt: skip
    if options or any(each is not None for each in (permc_spec, diag_pivot_thresh, relax, panel_size)):
        raise PassOn("it has options for SuperLU")
    if not cupyx.scipy.sparse.issparse(A):
        raise PassOn(BAD_ARGUMENTS)
    try:
        return SuperLU(A.tocsr(copy=True))
    except LinAlgError:
        raise PassOn(FAILED) from None
