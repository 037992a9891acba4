"""Problems that are solved in parts, each of which is another problem. `source_b` is to `b` as `source` is to `a`."""

from dataclasses import dataclass

from .problems import Batched
from .views import View


@dataclass(kw_only=True, eq=False, repr=False)
class Compound(Batched):
    """The shipped table of timings has its parts, and not itself."""


@dataclass(kw_only=True, eq=False, repr=False)
class System(Compound):
    """A X = B, where `a` becomes its factors and `b` the solution."""

    b: View
    source_b: View
    info: View

    @property
    def is_empty(self) -> bool:
        return super().is_empty or (self.b.is_empty and not self.orders)

    @property
    def right_hand_sides(self) -> int:
        return self.b.cols


@dataclass(kw_only=True, eq=False, repr=False)
class Gesv(System):
    ipiv: View
    zero_based: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Posv(System):
    lower: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Inverse(Compound):
    info: View
    positive_definite: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Potri(Compound):
    """`source` has a Cholesky factor."""

    info: View
    lower: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Det(Compound):
    """With `ipiv`, `a` must become the LU factors."""

    value: View
    logarithm: View | None
    ipiv: View | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Copy(Compound):
    """`a` becomes `source`."""


@dataclass(kw_only=True, eq=False, repr=False)
class UnpackLu(Compound):
    """`a` has LU factors, with pivots that count from 0. With neither `p` nor `places`, `lower` becomes P L."""

    ipiv: View
    lower: View
    upper: View
    p: View | None
    places: View | None  # the row of L U to which each row of A was swapped

    @property
    def is_empty(self) -> bool:
        return not (self.batch and self.a.rows)


@dataclass(kw_only=True, eq=False, repr=False)
class Permutation(Compound):
    """`a`, of int32, becomes the row that the swaps bring to each place."""

    ipiv: View


@dataclass(kw_only=True, eq=False, repr=False)
class Spoil(Compound):
    """`a` becomes NaN where `failed` is not 0."""

    failed: View


@dataclass(kw_only=True, eq=False, repr=False)
class CholeskyUpdate(Compound):
    w: View


@dataclass(kw_only=True, eq=False, repr=False)
class Lstsq(Compound):
    """The X of least norm that minimises ‖A X - B‖."""

    transposes_wide = True

    b: View
    x: View
    rank: View
    info: View
    rcond: float
    s: View | None = None
    squares: View | None = None  # of each column's residual
    is_inverse: bool = False  # whether A is no taller than it is wide, and B the identity
    is_reduced: bool = False  # whether it stands for a taller problem, whose algorithm completes it
    # For rcond="noise", as algorithms/composite/truncation.py describes. Below `rcond` a matrix then gets an SVD.
    cuts: tuple[float, ...] = ()  # the coarse one and the fine one
    trials: View | None = None  # the solutions for each cut, side by side
    kept: View | None = None  # the singular values that each cut keeps, and zeros; then all of them
    needs_svd: View | None = None  # 0 for a matrix that has no trials

    @property
    def is_empty(self) -> bool:
        return self.a.is_empty or (self.b.is_empty and not self.s)


@dataclass(kw_only=True, eq=False, repr=False)
class Pinv(Compound):
    """The pseudo-inverse."""

    x: View
    info: View
    rcond: float


@dataclass(kw_only=True, eq=False, repr=False)
class Sygvd(Compound):
    """A V = B V diag(w), where `a` becomes V, and `b` its Cholesky factor."""

    b: View
    source_b: View
    w: View
    info: View
    lower: bool
    vectors: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Expm(Compound):
    info: View
