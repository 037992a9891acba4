"""Sparse problems, and the algorithms that every backend builds from three helper loops.

kernels/sparse.cu and cpu/sparse.c carry the loops out:
  blend       to = alpha * from + beta * to, between any dtypes; a factor of zero reads nothing
  accumulate  sums += op(A) x in one dtype; without x, sums += A
  compress    a dense matrix's non-zeros, row by row, and then padding
"""

from typing import NamedTuple

from ..runtime.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT32, NAMES, DType
from ..runtime.steps import Address, Argument
from .algorithm import Algorithm, require
from .problems import Problem, Scalar
from .recorder import Recorder
from .views import View

KINDS = {dtype: kind for kind, dtype in enumerate((*NAMES, FLOAT16, BFLOAT16, INT8, INT32))}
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
    def words(self) -> list[Argument]:
        return [self.rows, self.cols, self.dtype.itemsize, self.is_csr, self.m, self.n, self.nnz]


class Sparse(Problem):
    """`a` is the vector of values."""

    indices: Indices
    bound: tuple[int, int] | None = None  # the addresses of `rows` and `cols`, once they are fixed

    @property
    def is_empty(self) -> bool:
        return False  # no entries is a matrix of zeros, which has results like any other


class Spmm(Sparse):
    b: View
    c: View
    trans: str  # only ever "C" for complex values
    alpha: Scalar
    beta: Scalar
    compute: DType
    deterministic: bool


class Spmv(Spmm):
    pass


class ToDense(Sparse):
    dense: View


class FromDense(Sparse):
    dense: View
    count: Address


class Csrlsvqr(Sparse):
    b: View
    x: View
    info: View
    tol: float
    reorder: int


def elements(view: View | None) -> list[Argument]:
    return [view.address, view.row_step, view.col_step, KINDS[view.dtype]] if view else [None, 0, 0, 0]


def factor(scalar: Scalar) -> list[Argument]:
    return [scalar, 0.0, 0.0] if isinstance(scalar, Address) else [None, float(scalar.real), float(scalar.imag)]


def blend(
    steps: Recorder, to: View, source: View | None, alpha: Scalar = 1, beta: Scalar = 0, scalars: DType = FLOAT32
) -> None:
    if to.runs_along_rows:
        to, source = to.T, source and source.T
    if not to.is_empty:
        steps.sparse_helper(
            "blend", to.rows * to.cols, rows=to.rows, cols=to.cols, to=elements(to), source=elements(source),
            alpha=factor(alpha), beta=factor(beta), scalars=KINDS[scalars],
        )  # fmt: skip


def scratch_like(steps: Recorder, view: View, dtype: DType) -> View:
    """Scratch that runs through memory the same way."""
    return (
        scratch_like(steps, view.T, dtype).T if view.runs_along_rows else steps.matrices(dtype, 1, view.rows, view.cols)
    )


def converted(steps: Recorder, view: View, dtype: DType) -> View:
    if view.dtype == dtype:
        return view
    blend(steps, wide := scratch_like(steps, view, dtype), view)
    return wide


def accumulate(steps: Recorder, p: Sparse, sums: View, x: View | None = None, trans: str = "N") -> None:
    """Starts `sums` at zero."""
    steps.fill(sums)
    if work := p.indices.nnz * (x.cols if x else 1):
        values, x = converted(steps, p.a, sums.dtype), x and converted(steps, x, sums.dtype)
        steps.sparse_helper(
            "accumulate", work, pattern=p.indices.words, sums=elements(sums), values=elements(values), x=elements(x),
            k=x.cols if x else 1, transposed=trans != "N", conjugated=trans == "C",
        )  # fmt: skip


def product(p: Spmm, steps: Recorder) -> None:
    sums = scratch_like(steps, p.c, p.compute) if p.indices.nnz and not p.c.is_empty else None
    if sums:
        is_repeatable = steps.device.is_host or p.trans == "N" or p.compute == INT32
        require(
            is_repeatable or not p.deterministic, "deterministic is True; with a transpose it adds in no fixed order"
        )
        accumulate(steps, p, sums, p.b, p.trans)
    blend(steps, p.c, sums, p.alpha, p.beta, p.compute)


def to_dense(p: ToDense, steps: Recorder) -> None:
    """By the helper loops on every device, so that duplicates add up."""
    sums = scratch_like(steps, p.dense, SUMMED_IN[p.dtype]) if p.dtype in SUMMED_IN else p.dense
    accumulate(steps, p, sums)
    if sums != p.dense:
        blend(steps, p.dense, sums)


def from_dense(p: FromDense, steps: Recorder) -> None:
    """Not cuSPARSE's conversion, which waits for the count, and then writes that many whatever the room."""
    steps.compress(
        p.indices.m, p.indices.n, pattern=p.indices.words, dense=elements(p.dense), values=elements(p.a), count=p.count
    )


DIRECT = Algorithm("direct", product)
CONVERSIONS = {"to_dense": (Algorithm("direct", to_dense),), "from_dense": (Algorithm("direct", from_dense),)}
