"""CuPy's sparse direct solvers. `factorized` ends in `splu`.

An analysis can take longer than CuPy's whole solve. So it is made only for a pattern, or for factors, that come again.
"""

import warnings
import zlib
from collections import deque
from contextlib import suppress
from functools import cache
from typing import Any

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg

from ..adapters.analyses import MOST_PATTERNS, analysis_for
from ..adapters.failures import LinAlgError
from ..adapters.sparse import Systems
from ..adapters.takeover import BAD_ARGUMENTS, FAILED, PassOn, cuda_is_usable
from ..analysis.pattern import extra, has_extra
from ..errors import Error
from ..runtime.dtypes import NAMES
from .running import FRAMEWORK, check_arrays

TRANSPOSES = {"N": "N", "T": "T", "H": "C"}
STOCK_SOLVES = 2  # with a new pattern's factors, before they are made again here
# Reading the indices costs a system of so few entries up to a tenth of its time. So after a run of new patterns, only
# one call in `SAMPLING` does.
FEW_ENTRIES, SAMPLING = 2000, 8


class Patterns:
    """Those that were met lately. A mistake only costs time, so threads need no lock."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._met: deque[tuple[int, int]] = deque(maxlen=MOST_PATTERNS)  # orders, with checksums of indices
        self._new_in_a_row = 0

    def skips(self, nnz: int) -> bool:
        """Whether to take this one for new, unread."""
        if nnz > FEW_ENTRIES or self._new_in_a_row < MOST_PATTERNS or not self._new_in_a_row % SAMPLING:
            return False
        self._new_in_a_row += 1
        return True

    def has_met(self, n: int, indices: Any) -> bool:
        """`indices` is on the host."""
        if not (is_met := (pattern := (n, zlib.crc32(indices))) in self._met):
            self._met.append(pattern)
        self._new_in_a_row = 0 if is_met else self._new_in_a_row + 1
        return is_met


PATTERNS = Patterns()
_has_extra = cache(has_extra)  # searching the path takes a tenth of a small solve's time


def _check_matrix(a: Any) -> None:
    if not (cupyx.scipy.sparse.issparse(a) and a.dtype in NAMES and a.shape == (a.shape[0],) * 2 and a.nnz):
        raise PassOn(BAD_ARGUMENTS)
    if not (_has_extra() and cuda_is_usable()):
        raise PassOn("the extra vendorsolve[sparse], or one of NVIDIA's libraries, is not installed")
    check_arrays(a.data)


def _indices(a: Any) -> Any:
    return a.indices if a.format in ("csr", "csc") else a.col if a.format == "coo" else a.offsets


def _systems(rows: Any, cols: Any, values: Any) -> Systems:
    """Of CSR's arrays, of which only `values` is on the device."""
    return Systems.of(FRAMEWORK, analysis_for(rows, cols, values.get, "lu"), values)


def _fits(b: Any, n: int) -> bool:
    return isinstance(b, cupy.ndarray) and b.ndim in (1, 2) and len(b) == n


def spsolve(A: Any, b: Any) -> Any:
    if PATTERNS.skips(getattr(A, "nnz", 0)):
        raise PassOn("its patterns keep changing")
    check_arrays(b)
    _check_matrix(A)
    if not PATTERNS.has_met(n := A.shape[0], indices := _indices(A).get()):
        raise PassOn("its pattern is new, and is analysed if it comes again")
    if not _fits(b, n):
        raise PassOn(BAD_ARGUMENTS)
    csr = A.tocsr()
    try:
        systems = _systems(csr.indptr.get(), indices if csr is A else csr.indices.get(), csr.data)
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
        """`matrix` is SciPy's copy, which CuPy's own factorisation needs too."""
        self.shape, self._matrix, self._solves = matrix.shape, matrix, 0
        self._own = self._factored() if PATTERNS.has_met(self.shape[0], _indices(matrix)) else None
        if not self._own:
            self._factor_in_stock()

    def _factored(self) -> tuple[Systems, Any] | None:
        with suppress(Error, cupy.cuda.memory.OutOfMemoryError):
            csr = self._matrix.tocsr()
            return (systems := _systems(csr.indptr, csr.indices, cupy.asarray(csr.data))), systems.factor(check=True)
        return None

    def _factor_in_stock(self) -> None:
        super().__init__(extra("scipy.sparse.linalg").splu(self._matrix.tocsc()))

    def __getattr__(self, name: str) -> Any:
        if name not in ("L", "U", "nnz", "perm_r", "perm_c", "_perm_r_rev", "_perm_c_rev"):
            raise AttributeError(f"'SuperLU' object has no attribute {name!r}")
        self._factor_in_stock()
        return vars(self)[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return cupyx.scipy.sparse.linalg.splu, (cupyx.scipy.sparse.csc_matrix(self._matrix.tocsc()),)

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
    _check_matrix(A)
    return SuperLU(A.get())
