"""Sizes and offsets that change with the index of a repeat, or with a run's batch count.

So a loop over panels is one group of steps, and one list of steps serves many batches.
"""

from typing import NamedTuple, Self


class Term(NamedTuple):
    depth: int  # of the repeat
    step: int  # what each of its turns adds
    turns: int


class RunTimeSize(int):
    """A size that only the run knows. The integer is just its bound, so sizes compare by their attributes instead."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


class Varying(RunTimeSize):
    """`first`, plus a multiple of each repeat's index. The runner works it out at each turn.

    Sums, differences and multiples by a plain integer are `Varying` too. In any other use it is the largest value that
    it takes, which is what a limit, a grid or a piece of workspace must cover.
    """

    first: int
    terms: tuple[Term, ...]

    def __new__(cls, first: int, terms: tuple[Term, ...]) -> Self:
        self = super().__new__(cls, first + sum([step * (turns - 1) for _, step, turns in terms if step > 0]))
        self.first, self.terms = first, terms
        return self

    def __add__(self, other: int) -> int:
        if not isinstance(other, Varying):
            return Varying(self.first + other, self.terms)
        terms = {term.depth: term for term in self.terms}
        for depth, step, turns in other.terms:
            terms[depth] = Term(depth, step + (terms[depth].step if depth in terms else 0), turns)
        left = tuple(sorted(term for term in terms.values() if term.step))
        return Varying(self.first + other.first, left) if left else self.first + other.first

    def __mul__(self, factor: int) -> int:
        if type(factor) is not int or not factor:
            return int(self) * (int(factor) if isinstance(factor, int) else factor)
        return Varying(self.first * factor, tuple([Term(depth, step * factor, n) for depth, step, n in self.terms]))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: int) -> int:
        return self + other * -1

    def __rsub__(self, other: int) -> int:
        return self * -1 + other


class ShiftedDown(RunTimeSize):
    """A `Varying` that the runner divides by a power of two. In any other use it is its largest value."""

    varying: Varying
    shift: int

    def __new__(cls, varying: Varying, shift: int) -> Self:
        self = super().__new__(cls, varying >> shift)
        self.varying, self.shift = varying, shift
        return self


def shifted_down(size: int, shift: int) -> int:
    if not shift:
        return size
    return ShiftedDown(size, shift) if isinstance(size, Varying) else size >> shift
