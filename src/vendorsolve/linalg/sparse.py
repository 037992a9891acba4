"""Sparse direct solves."""

from typing import Any

from ..adapters.conventions import TRANSPOSES, SlogdetResult, Trans, option
from ..adapters.frameworks import as_arrays
from ..adapters.matrices import analysis_and_values
from ..adapters.sparse import Systems, check_shapes, dtype_and_place
from ..analysis.result import Analysis, Kind
from ..runtime.dtypes import is_complex


def spsolve(a: Any, b: Any, *, values: Any = None, kind: Kind = "lu", check: bool = True) -> Any:
    """The solution of A x = b, for a sparse matrix of SciPy, CuPy or PyTorch, or an analysis. `b` is as in `solve`.

    `values` (..., nnz), in the order of A's CSR entries, replaces its numbers, and chooses the device. With `check`, a
    system for which the pivots prove bad is analysed afresh, and only a singular one raises.
    """
    analysis, values = analysis_and_values(a, values, kind)
    framework, (values, b) = as_arrays(["values", "b"], [values, b])
    with framework.on_device_of(values):
        return Systems.of(framework, analysis, values, b).solve(b, check=check)


class SparseFactors:
    """The result of `splu`. It keeps a copy of the values, against which it refines each solution."""

    def __init__(self, analysis: Analysis, values: Any, check: bool) -> None:
        self._analysis = analysis
        self.refactor(values, check=check)

    @property
    def analysis(self) -> Analysis:
        """That of the pattern."""
        return self._analysis

    def refactor(self, values: Any, *, check: bool = True) -> "SparseFactors":
        """Factors other values (..., nnz) on the same pattern, in place of the present ones. Returns itself."""
        framework, [values] = as_arrays(["values"], [values])
        with framework.on_device_of(values):
            systems = Systems.of(framework, self.analysis, values)
            systems = systems._replace(values=framework.packed(systems.values, systems.values.shape, systems.dtype))
            self._systems, self._factors = systems, systems.factor(check)
        return self

    def solve(self, b: Any, trans: Trans = "N", *, check: bool = True) -> Any:
        """The solution of op(A) x = b, in the factors' precision. `b` is as in `solve`."""
        systems, op = self._systems, option("trans", trans, TRANSPOSES)
        framework, (_, b) = as_arrays(["values", "b"], [systems.values, b])
        check_shapes(self.analysis, (*systems.batch, self.analysis.nnz), tuple(b.shape))
        dtype, _ = dtype_and_place(framework, values=systems.values, b=b)
        with framework.on_device_of(b):
            if is_complex(dtype) and not is_complex(systems.dtype):
                return self.solve(b.real, trans, check=check) + 1j * self.solve(b.imag, trans, check=check)
            return systems.solve(b, self._factors, op, check)

    def slogdet(self, *, check: bool = True) -> SlogdetResult:
        """Each determinant's sign, and the logarithm of its size."""
        with self._systems.framework.on_device_of(self._factors):
            return self._systems.slogdet(self._factors, check)


def splu(a: Any, *, values: Any = None, kind: Kind = "lu", check: bool = True) -> SparseFactors:
    """The factors of a sparse matrix, or of a batch on one pattern. The arguments are those of `spsolve`."""
    return SparseFactors(*analysis_and_values(a, values, kind), check)


for _public in (spsolve, splu, SparseFactors):
    _public.__module__ = "vendorsolve.linalg"
