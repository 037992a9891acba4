"""The problems that lead to the Schur form, and those that are solved on it."""

from dataclasses import dataclass

from .compound import Compound
from .problems import Batched
from .views import View

SINGULAR, NEGATIVE, UNSOLVED = 1, 2, 3  # values of `info`, as in kernels/schur/cells.cuh


@dataclass(kw_only=True, eq=False, repr=False)
class Gehrd(Batched):
    """A = Q H Qᴴ, with H in Hessenberg form."""

    tau: View


@dataclass(kw_only=True, eq=False, repr=False)
class Hessenberg(Compound):
    """The same, with zeros below H, and Q as a matrix."""

    q: View | None


@dataclass(kw_only=True, eq=False, repr=False)
class Gees(Batched):
    """A = Z T Zᴴ, where `a` becomes T."""

    w: View
    z: View | None
    info: View


@dataclass(kw_only=True, eq=False, repr=False)
class Trsyl(Batched):
    """op(A) X + sign X op(B) = C, or Stein's op(A) X op(B) - X = C, for Schur forms. `c` becomes X."""

    b: View
    c: View
    info: View
    trans_a: str
    trans_b: str
    sign: int = 1
    is_stein: bool = False
    is_rounded: bool = False  # whether the forms were computed, so that a zero pivot is only nearly zero
    # The `info` that came with each
    info_a: View | None = None
    info_b: View | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class FunctionOfForm(Batched):
    """`a` becomes the square root or the logarithm of the Schur form in `source`, which is another buffer."""

    info: View
    info_form: View
    is_logarithm: bool


@dataclass(kw_only=True, eq=False, repr=False)
class Sqrtm(Compound):
    info: View


@dataclass(kw_only=True, eq=False, repr=False)
class Logm(Compound):
    info: View


@dataclass(kw_only=True, eq=False, repr=False)
class Sylvester(Compound):
    """A X + X B = C, where `c` becomes X. Without `b` it is Lyapunov's A X + X Aᴴ = C, or else A X Aᴴ - X + C = 0."""

    b: View | None = None
    c: View
    info: View
    is_discrete: bool = False
