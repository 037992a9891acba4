"""Sparse problems. None is ever empty: a matrix with no entries is one of zeros, and has results like any other."""

from dataclasses import dataclass
from typing import NamedTuple

from ..runtime.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT32, DType
from ..runtime.steps import Address, Argument
from .problems import Problem, Scalar
from .views import View

SUMMED_IN = {FLOAT16: FLOAT32, BFLOAT16: FLOAT32, INT8: INT32}


class Indices(NamedTuple):
    """A pattern, and where its indices will be."""

    is_csr: bool
    m: int
    n: int
    nnz: int
    dtype: DType
    rows: Address
    cols: Address

    @property
    def fields(self) -> dict[str, Argument]:
        """As a kernel's `Pattern`."""
        sizes = {"m": self.m, "n": self.n, "nnz": self.nnz}
        return {
            "rows": self.rows,
            "cols": self.cols,
            "index_bytes": self.dtype.itemsize,
            "is_csr": self.is_csr,
            **sizes,
        }


@dataclass(kw_only=True, eq=False, repr=False)
class Sparse(Problem):
    """`a` is the vector of values."""

    a: View
    indices: Indices
    bound: tuple[int, int] | None = None  # the addresses of `rows` and `cols`, once they are fixed

    @property
    def dtype(self) -> DType:
        return self.a.dtype


@dataclass(kw_only=True, eq=False, repr=False)
class Spmm(Sparse):
    """C = alpha op(A) B + beta C."""

    b: View
    c: View
    trans: str  # only ever "C" for complex values
    alpha: Scalar
    beta: Scalar
    compute: DType
    deterministic: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Spmv(Spmm):
    """`b` and `c` have one column."""


@dataclass(kw_only=True, eq=False, repr=False)
class ToDense(Sparse):
    """A, written out in full."""

    dense: View


@dataclass(kw_only=True, eq=False, repr=False)
class FromDense(Sparse):
    """A dense matrix's non-zeros, and their count."""

    dense: View
    count: View


@dataclass(kw_only=True, eq=False, repr=False)
class Csrlsvqr(Sparse):
    """A x = b, by sparse QR."""

    b: View
    x: View
    info: View
    tol: float | None
    reorder: int
