"""Each operation's problem as a value: its checked operands and options. The planners give the mathematics.

`source` is where the first written operand's input is: that operand itself, when the plan works in place.
"""

from collections.abc import Callable
from math import cbrt
from typing import Any, ClassVar, Self, TypeAlias

from ..runtime.dtypes import DType
from ..runtime.steps import Address
from .views import View

Scalar: TypeAlias = complex | Address  # a constant, or one element on the device

# Values of `info` that LAPACK does not have.
NOT_FINITE = 2**31 - 1
NO_LEFT_VECTORS = 2**31 - 2


class Problem:
    """A record of its annotated fields. Dataclasses would add most of the package's import time."""

    operation: ClassVar[str]
    a: View
    source: View

    def __init_subclass__(cls) -> None:
        cls.operation = cls.__name__.replace("Dense", "_dense").lower()

    def __init__(self, **fields: Any) -> None:
        self.__dict__ = fields

    def but(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def with_views(self, change: Callable[[View], View]) -> Self:
        return type(self)(**{name: change(v) if isinstance(v, View) else v for name, v in vars(self).items()})

    @property
    def dtype(self) -> DType:
        return self.a.dtype

    @property
    def batch(self) -> int:
        return self.a.batch

    @property
    def is_empty(self) -> bool:
        return self.a.is_empty or self.source.is_empty

    @property
    def matrix_bytes(self) -> int:
        """The size of one member of the batch, over all operands."""
        return sum(v.matrix_bytes for name, v in vars(self).items() if isinstance(v, View) and name != "source")

    @property
    def order(self) -> float:
        """The order of the square problem that is about as much work."""
        return cbrt(max(self.a.rows, self.a.cols) * min(self.a.rows, self.a.cols) ** 2)

    @property
    def right_hand_sides(self) -> int | None:
        return None


class Solve(Problem):
    """A problem that applies `a` to right-hand sides."""

    b: View

    @property
    def right_hand_sides(self) -> int:
        return self.b.cols


class Iterative(Problem):
    """`tol` and `max_sweeps` are for Jacobi's method; None is the algorithm's own default."""

    tol: float | None
    max_sweeps: int | None
    info: View

    @property
    def is_bounded(self) -> bool:
        """Whether the caller limits the iteration, and so is to be told if that left it unconverged."""
        return (self.tol, self.max_sweeps) != (None, None)


class Getrf(Problem):
    ipiv: View
    info: View
    zero_based = False


class Getrs(Solve):
    ipiv: View
    trans: str
    zero_based = False


class Potrf(Problem):
    info: View
    lower: bool
    clean: bool

    def transposed(self) -> "Potrf":
        """If A = L Lᴴ, then Aᵀ = Uᴴ U with U = Lᵀ."""
        return self.but(a=self.a.T, source=self.source.T, lower=not self.lower)

    def as_lower(self) -> "Potrf":
        return self if self.lower else self.transposed()


class Potrs(Solve):
    lower: bool


class Trsm(Solve):
    left: bool
    lower: bool
    trans: str
    unit_diagonal: bool
    alpha: Scalar

    @property
    def right_hand_sides(self) -> int:
        return self.b.cols if self.left else self.b.rows

    def transposed(self) -> "Trsm":
        """The same equation, with both sides transposed."""
        return self.but(a=self.a.T, b=self.b.T, source=self.source.T, left=not self.left, lower=not self.lower)


class Syrk(Problem):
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
        return cbrt(self.c.rows**2 * self.k)


class Gemm(Problem):
    """c = alpha a b + beta source. A transposed factor is a transposed view."""

    b: View
    c: View
    alpha: Scalar
    beta: Scalar
    conjugate_a = False
    conjugate_b = False


class Geqrf(Problem):
    tau: View


class Orgqr(Problem):
    tau: View

    @property
    def is_empty(self) -> bool:
        return self.a.is_empty or self.tau.is_empty


class Ormqr(Problem):
    tau: View
    c: View
    left: bool
    trans: str

    @property
    def right_hand_sides(self) -> int:
        return self.c.cols if self.left else self.c.rows


class Qr(Problem):
    q: View | None
    r: View


class Syevd(Iterative):
    w: View
    lower: bool
    vectors: bool


class Gesvd(Iterative):
    s: View
    u: View | None
    vh: View | None

    @property
    def is_thin(self) -> bool:
        """Whether neither factor has more than min(m, n) vectors."""
        return not (self.u and self.vh) or self.u.cols == self.vh.rows

    def as_tall(self) -> "Gesvd":
        """The same decomposition with m >= n, since Aᵀ = (Vᴴ)ᵀ Σ Uᵀ."""
        if self.a.rows >= self.a.cols:
            return self
        return self.but(a=self.a.T, source=self.source.T, u=self.vh and self.vh.T, vh=self.u and self.u.T)


class Sytrd(Problem):
    d: View
    e: View
    tau: View
    info: View
    lower: bool


class Geev(Problem):
    w: View
    vl: View | None
    vr: View | None
    info: View


class Gtsv(Solve):
    """`a` is the diagonal."""

    dl: View
    du: View
    pivot: bool

    @property
    def order(self) -> float:
        return self.a.rows
