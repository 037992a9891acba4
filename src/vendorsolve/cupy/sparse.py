"""CuPy's sparse direct solvers. `factorized` ends in `splu`.

An analysis can take longer than CuPy's whole solve. So it is made only for a pattern, or for factors, that come again.
"""

import warnings
from collections import deque
from contextlib import suppress
from functools import cache
from typing import Any

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg

from ..adapters.analyses import MOST_PATTERNS
from ..adapters.failures import LinAlgError
from ..adapters.matrices import analysis_and_values
from ..adapters.sparse import Systems
from ..adapters.takeover import BAD_ARGUMENTS, FAILED, PassOn, cuda_is_usable, in_stock
from ..analysis.pattern import has_extra
from ..errors import Error
from ..runtime.dtypes import NAMES
from .running import FRAMEWORK, check_arrays

TRANSPOSES = {"N": "N", "T": "T", "H": "C"}
STOCK_SOLVES = 2  # with a new pattern's factors, before they are made again here

_met: deque[int] = deque(maxlen=MOST_PATTERNS)  # hashes of patterns
_has_extra = cache(has_extra)  # searching the path takes a tenth of a small solve's time


def forget_patterns() -> None:
    _met.clear()


def _is_familiar(a: Any) -> bool:
    """Whether its pattern has been met lately. It raises `PassOn` for a matrix that is never to be taken."""
    if not (cupyx.scipy.sparse.issparse(a) and a.dtype in NAMES and len(set(a.shape)) == 1 and a.nnz):
        raise PassOn(BAD_ARGUMENTS)
    if not (_has_extra() and cuda_is_usable()):
        raise PassOn("the extra vendorsolve[sparse], or one of NVIDIA's libraries, is not installed")
    check_arrays(a.data)
    indices = a.indices if a.format in ("csr", "csc") else a.col if a.format == "coo" else a.offsets
    if (pattern := hash((a.shape, indices.get().tobytes()))) in _met:
        return True
    _met.append(pattern)
    return False


def _systems(a: Any) -> Systems:
    return Systems.of(FRAMEWORK, *analysis_and_values(a, None, "lu"))


def _fits(b: Any, n: int) -> bool:
    return isinstance(b, cupy.ndarray) and b.ndim in (1, 2) and len(b) == n


def spsolve(A: Any, b: Any) -> Any:
    check_arrays(b)
    if not _is_familiar(A):
        raise PassOn("its pattern is new, and is analysed if it comes again")
    if not _fits(b, A.shape[0]):
        raise PassOn(BAD_ARGUMENTS)
    try:
        x = _systems(A).solve(b.astype(A.dtype, copy=False))
    except LinAlgError:
        raise PassOn(FAILED) from None
    if A.format != "csr":
        message = "CSR format is required. Converting to CSR format."
        warnings.warn(message, cupyx.scipy.sparse.SparseEfficiencyWarning, stacklevel=4)
    return cupy.asfortranarray(x)


class SuperLU(cupyx.scipy.sparse.linalg.SuperLU):  # type: ignore[misc]
    """It solves with our factors. `L`, `U`, `nnz` and the permutations are CuPy's, made when one is first read."""

    def __init__(self, matrix: Any, is_familiar: bool) -> None:
        self.shape, self._matrix, self._solves = matrix.shape, matrix, 0
        self._own = self._factored() if is_familiar else None
        if not self._own:
            self._factor_in_stock()

    def _factored(self) -> tuple[Systems, Any] | None:
        with suppress(Error, cupy.cuda.memory.OutOfMemoryError):
            return (systems := _systems(self._matrix)), systems.factor(check=True)
        return None

    def _factor_in_stock(self) -> None:
        self.__dict__.update(vars(in_stock(cupyx.scipy.sparse.linalg.splu, self._matrix)))

    def __getattr__(self, name: str) -> Any:
        if name not in ("L", "U", "nnz", "perm_r", "perm_c", "_perm_r_rev", "_perm_c_rev"):
            raise AttributeError(f"'SuperLU' object has no attribute {name!r}")
        self._factor_in_stock()
        return vars(self)[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return cupyx.scipy.sparse.linalg.splu, (self._matrix,)

    def solve(self, rhs: Any, trans: str = "N") -> Any:
        self._solves += 1
        if not self._own and self._solves == STOCK_SOLVES + 1:
            self._own = self._factored()
        if self._own and _fits(rhs, self.shape[0]) and trans in tuple(TRANSPOSES):
            systems, factors = self._own
            b = rhs.astype(systems.dtype, copy=False)
            with suppress(LinAlgError):  # CuPy's answers even for a matrix that is singular to working precision
                return cupy.asfortranarray(systems.solve(b, factors, TRANSPOSES[trans]))
        return super().solve(rhs, trans)


def splu(
    A: Any, permc_spec: Any = None, diag_pivot_thresh: Any = None, relax: Any = None, panel_size: Any = None,
    options: Any = {},  # noqa: B006
) -> Any:  # fmt: skip
    if options or any(each is not None for each in (permc_spec, diag_pivot_thresh, relax, panel_size)):
        raise PassOn("it has options for SuperLU")
    is_familiar = _is_familiar(A)
    return SuperLU(A.copy(), is_familiar)
