"""The problems of the sparse direct solver."""

from dataclasses import dataclass

from ..analysis.structure import Structure
from .problems import Batched
from .views import View


@dataclass(kw_only=True, eq=False, repr=False)
class Direct(Batched):
    """`a` is the vector of values, for each system."""

    structure: Structure
    info: View
    factors: View | None = None
    b: View | None = None
    x: View | None = None
    trans: str = "N"

    @property
    def is_empty(self) -> bool:
        return not (self.batch and self.structure.n)

    @property
    def factorises(self) -> bool:
        return not isinstance(self, SparseSolve)

    @property
    def nrhs(self) -> int:
        return self.b.cols if self.b else 0

    @property
    def is_transposed(self) -> bool:
        """Whether L and U trade places."""
        return self.trans != "N" and not self.structure.is_symmetric


class SparseFactor(Direct):
    """The factors of A."""


class SparseSolve(Direct):
    """op(A) X = B, from the factors."""


class Spsolve(Direct):
    """A X = B, with factors that are not kept."""


DIRECT_OPERATIONS = SparseFactor.operation, SparseSolve.operation, Spsolve.operation
