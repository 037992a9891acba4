"""The banded, block-tridiagonal, indefinite and rank-revealing problems."""

from dataclasses import dataclass

from .compound import Compound
from .problems import Batched, Solve
from .views import View


@dataclass(kw_only=True, eq=False, repr=False)
class Gbtrf(Batched):
    """A = P L U, in band storage. The first `kl` rows of `source` are not read, and need not exist."""

    kl: int
    ku: int
    ipiv: View
    info: View


@dataclass(kw_only=True, eq=False, repr=False)
class Gbtrs(Solve):
    kl: int
    ku: int
    ipiv: View
    trans: str


@dataclass(kw_only=True, eq=False, repr=False)
class Pbtrf(Batched):
    """A = L Lᴴ, in band storage."""

    info: View
    lower: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Pbtrs(Solve):
    lower: bool


@dataclass(kw_only=True, eq=False, repr=False)
class BandSystem(Compound):
    """Without `keeps_factors`, `a` is only read, and has no rows for the fill."""

    b: View
    source_b: View
    info: View
    keeps_factors: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class Gbsv(BandSystem):
    kl: int
    ku: int
    ipiv: View | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Pbsv(BandSystem):
    lower: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Btsv(Solve):
    """A X = B, where `a` has the diagonal blocks, one below the other. Without `upper`, A is positive definite."""

    lower: View
    upper: View | None
    info: View

    @property
    def size(self) -> int:
        return self.a.cols

    @property
    def blocks(self) -> int:
        return self.a.rows // self.a.cols


@dataclass(kw_only=True, eq=False, repr=False)
class PeriodicGtsv(Solve):
    """A X = B, for a tridiagonal A whose diagonal is `a`, with corners."""

    dl: View
    du: View


@dataclass(kw_only=True, eq=False, repr=False)
class Sytrf(Batched):
    """A = L D Lᴴ, or with a plain transpose."""

    ipiv: View
    info: View
    lower: bool
    hermitian: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Sytrs(Solve):
    ipiv: View
    lower: bool
    hermitian: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Ldl(Compound):
    """The same as SciPy's matrices: `a` becomes L with the matrix's row order, and its rows `perm` are triangular."""

    d: View
    perm: View
    lower: bool
    hermitian: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Inertia(Compound):
    """The counts of a Hermitian matrix's eigenvalues. `a` is only read."""

    positive: View
    negative: View
    zero: View
    info: View


@dataclass(kw_only=True, eq=False, repr=False)
class Geqp3(Batched):
    """A P = Q R, with Q as reflectors."""

    jpvt: View
    tau: View


@dataclass(kw_only=True, eq=False, repr=False)
class PivotedQr(Compound):
    """The same with Q as a matrix, and columns that count from 0."""

    q: View | None
    r: View
    perm: View


@dataclass(kw_only=True, eq=False, repr=False)
class Pstrf(Batched):
    """A ≈ L Lᴴ. `a` is only read."""

    factor: View
    piv: View
    rank: View
    tol: float | None
    zero_based: bool = False
