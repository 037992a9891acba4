"""Each operation's problem as a value: its checked operands and options. The planners give the mathematics.

`source` is where the first written operand's input is: that operand itself, when the plan works in place.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import cbrt
from typing import ClassVar, Self, TypeAlias

from ..runtime.dtypes import DType
from ..runtime.steps import Address
from ..runtime.varying import Varying
from .views import View

Scalar: TypeAlias = complex | Address  # a constant, or one element on the device

# Values of `info` that LAPACK does not have.
NOT_FINITE = 2**31 - 1
NO_LEFT_VECTORS = 2**31 - 2


@dataclass(kw_only=True, eq=False, repr=False)
class Problem:
    """What a plan is to compute. `dataclasses.replace` makes a variant, and mypy checks its fields."""

    operation: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.operation = re.sub("(?<=.)(?=[A-Z])", "_", cls.__name__).lower()

    @property
    def is_empty(self) -> bool:
        """Whether a size of 0 leaves nothing for an algorithm to do."""
        return False

    @property
    def has_varying_sizes(self) -> bool:
        return False


@dataclass(kw_only=True, eq=False, repr=False)
class Batched(Problem):
    """The same problem for each of a batch of matrices."""

    transposes_wide: ClassVar[bool] = False  # whether its algorithms solve a wide problem as a tall one

    a: View
    source: View
    orders: View | None = None  # of each matrix, which is then the leading block of its slot

    def with_views(self, change: Callable[[View], View]) -> Self:
        return type(self)(**{name: change(v) if isinstance(v, View) else v for name, v in vars(self).items()})

    def with_batch(self, batch: int) -> Self:
        return self.with_views(lambda view: view._replace(batch=batch))

    def of_order(self, order: int) -> Self:
        """The square problem in the leading blocks."""

        def leading(view: View) -> View:
            return view.block(*(order if length == self.a.rows else length for length in (view.rows, view.cols)))

        return replace(self.with_views(leading), orders=None)

    @property
    def has_varying_sizes(self) -> bool:
        views = [view for view in vars(self).values() if isinstance(view, View)]
        return any(isinstance(view.rows, Varying) or isinstance(view.cols, Varying) for view in views)

    @property
    def dtype(self) -> DType:
        return self.a.dtype

    @property
    def batch(self) -> int:
        return self.a.batch

    @property
    def is_empty(self) -> bool:
        if self.orders and self.batch and hasattr(self, "info"):  # even slots of order 0 have bad orders to report
            return False
        return self.a.is_empty or self.source.is_empty

    @property
    def matrix_bytes(self) -> int:
        """The size of one member of the batch, over all operands."""
        return sum(v.matrix_bytes for name, v in vars(self).items() if isinstance(v, View) and name != "source")

    @property
    def order(self) -> float:
        """The order of the square problem that is about as much work."""
        short, long = sorted((int(self.a.rows), int(self.a.cols)))
        return cbrt(long * short**2)

    @property
    def aspect(self) -> float:
        """Rows to a column, of the matrix as its algorithms take it."""
        a = self.a.T if self.transposes_wide and self.a.rows < self.a.cols else self.a
        return int(a.rows) / max(int(a.cols), 1)

    @property
    def right_hand_sides(self) -> int | None:
        return None


@dataclass(kw_only=True, eq=False, repr=False)
class Solve(Batched):
    """A problem that applies `a` to right-hand sides."""

    b: View

    @property
    def right_hand_sides(self) -> int:
        return self.b.cols

    def of_order(self, order: int) -> Self:
        b, source = (view.block(order, view.cols) for view in (self.b, self.source))
        return replace(super().of_order(order), b=b, source=source)


@dataclass(kw_only=True, eq=False, repr=False)
class Iterative(Batched):
    """`tol` and `max_sweeps` are for Jacobi's method; None is the algorithm's own default."""

    tol: float | None = None
    max_sweeps: int | None = None
    info: View

    @property
    def is_bounded(self) -> bool:
        """Whether the caller limits the iteration, and so is to be told if that left it unconverged."""
        return (self.tol, self.max_sweeps) != (None, None)


@dataclass(kw_only=True, eq=False, repr=False)
class Getrf(Batched):
    """A = P L U."""

    ipiv: View
    info: View
    zero_based: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class Getrs(Solve):
    """op(A) X = B, from the LU factors in `a`."""

    ipiv: View
    trans: str
    zero_based: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class Potrf(Batched):
    """A = L Lᴴ."""

    info: View
    lower: bool
    clean: bool

    def transposed(self) -> "Potrf":
        """If A = L Lᴴ, then Aᵀ = Uᴴ U with U = Lᵀ."""
        return replace(self, a=self.a.T, source=self.source.T, lower=not self.lower)

    def as_lower(self) -> "Potrf":
        return self if self.lower else self.transposed()


@dataclass(kw_only=True, eq=False, repr=False)
class Potrs(Solve):
    """A X = B, from the Cholesky factor in `a`."""

    lower: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Trsm(Solve):
    """op(A) X = alpha B, or X op(A) = alpha B, for a triangular A."""

    left: bool
    lower: bool
    trans: str
    unit_diagonal: bool
    alpha: Scalar

    @property
    def right_hand_sides(self) -> int:
        return self.b.cols if self.left else self.b.rows

    def of_order(self, order: int) -> "Trsm":
        return super().of_order(order) if self.left else self.transposed().of_order(order).transposed()

    def transposed(self) -> "Trsm":
        """The same equation, with both sides transposed."""
        return replace(self, a=self.a.T, b=self.b.T, source=self.source.T, left=not self.left, lower=not self.lower)


@dataclass(kw_only=True, eq=False, repr=False)
class Syrk(Batched):
    """One triangle of C = alpha A Aᵀ + beta C."""

    c: View
    lower: bool
    transposed: bool  # whether `a` is k × n
    conjugate: bool  # only ever True for a complex dtype
    alpha: Scalar
    beta: Scalar

    @property
    def k(self) -> int:
        return self.a.rows if self.transposed else self.a.cols

    @property
    def trans(self) -> str:
        return "N" if not self.transposed else "C" if self.conjugate else "T"

    @property
    def order(self) -> float:
        return cbrt(int(self.c.rows) ** 2 * int(self.k))


@dataclass(kw_only=True, eq=False, repr=False)
class Gemm(Batched):
    """c = alpha a b + beta source. A transposed factor is a transposed view."""

    b: View
    c: View
    alpha: Scalar
    beta: Scalar
    conjugate_a: bool = False
    conjugate_b: bool = False

    @property
    def is_empty(self) -> bool:
        return self.a.is_empty or self.b.is_empty

    @property
    def order(self) -> float:
        return cbrt(int(self.c.rows) * int(self.c.cols) * int(self.a.cols))

    def columns(self, first: int, count: int) -> "Gemm":
        b, c, source = (view.block(view.rows, count, left=first) for view in (self.b, self.c, self.source))
        return replace(self, b=b, c=c, source=source)

    def transposed(self) -> "Gemm":
        """Cᵀ = Bᵀ Aᵀ."""
        return replace(
            self, a=self.b.T, b=self.a.T, c=self.c.T, source=self.source.T, conjugate_a=self.conjugate_b,
            conjugate_b=self.conjugate_a,
        )  # fmt: skip


@dataclass(kw_only=True, eq=False, repr=False)
class Geqrf(Batched):
    """A = Q R, with Q as reflectors."""

    tau: View


@dataclass(kw_only=True, eq=False, repr=False)
class Orgqr(Batched):
    """Q, from the reflectors in `source`."""

    tau: View

    @property
    def is_empty(self) -> bool:
        return self.a.is_empty or self.tau.is_empty


@dataclass(kw_only=True, eq=False, repr=False)
class Ormqr(Batched):
    """op(Q) C or C op(Q), from the reflectors in `a`."""

    tau: View
    c: View
    left: bool
    trans: str
    is_padded: bool = False  # whether C is known to be 0 past as many lines as there are reflectors

    @property
    def right_hand_sides(self) -> int:
        return self.c.cols if self.left else self.c.rows

    def from_left(self) -> tuple[View, View, bool, bool]:
        """C op(Q) is the transpose of op(Q)ᵀ Cᵀ. Returns `c`, `source`, and if Q is then adjoint, and conjugated."""
        c, source = (self.c, self.source) if self.left else (self.c.T, self.source.T)
        return c, source, (self.trans != "N") == self.left, (self.trans == "T") == self.left


@dataclass(kw_only=True, eq=False, repr=False)
class Qr(Batched):
    """A = Q R, with Q as a matrix."""

    q: View | None
    r: View


@dataclass(kw_only=True, eq=False, repr=False)
class Syevd(Iterative):
    """A = V diag(w) Vᴴ, where `a` becomes V."""

    w: View
    lower: bool
    vectors: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Gesvd(Iterative):
    """A = U diag(s) Vᴴ."""

    transposes_wide = True

    s: View
    u: View | None
    vh: View | None
    # From least squares: a matrix for which this is 0 may be left as junk, and no values need be refined.
    wanted: View | None = None

    @property
    def is_thin(self) -> bool:
        """Whether neither factor has more than min(m, n) vectors."""
        return not (self.u and self.vh) or self.u.cols == self.vh.rows

    def as_tall(self) -> "Gesvd":
        """The same decomposition with m >= n, since Aᵀ = (Vᴴ)ᵀ Σ Uᵀ."""
        if self.a.rows >= self.a.cols:
            return self
        return replace(self, a=self.a.T, source=self.source.T, u=self.vh and self.vh.T, vh=self.u and self.u.T)


@dataclass(kw_only=True, eq=False, repr=False)
class Sytrd(Batched):
    """A = Q T Qᴴ, with T tridiagonal."""

    d: View
    e: View
    tau: View
    info: View
    lower: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Geev(Batched):
    """The eigenvalues and eigenvectors of a general matrix."""

    w: View
    vl: View | None
    vr: View | None
    info: View


@dataclass(kw_only=True, eq=False, repr=False)
class Gtsv(Solve):
    """A X = B, for a tridiagonal A whose diagonal is `a`."""

    dl: View
    du: View
    pivot: bool

    @property
    def order(self) -> float:
        return self.a.rows
