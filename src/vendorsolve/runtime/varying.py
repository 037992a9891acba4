"""Sizes and offsets that change with the index of a repeat, or with a run's batch count.

So a loop over panels is one group of steps, and one list of steps serves many batches.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple, NoReturn, Self


class Term(NamedTuple):
    depth: int  # of the repeat
    step: int  # what each of its turns adds
    turns: int


def _exact_comparison(holds: Callable[[int, int], bool]) -> Callable[["RunTimeSize", int], bool]:
    def compare(self: "RunTimeSize", other: int) -> bool:
        if isinstance(other, RunTimeSize):
            return holds(0 if self == other else self - other, 0)
        if (answer := holds(self.least, other)) != holds(int(self), other):
            self.refuse()
        return answer

    return compare


class RunTimeSize(int):
    """A size that only the run knows. An operation on it is right at every value that it takes, or raises.

    `int()` gives its largest value, which is what a limit, a grid or a piece of workspace must cover. It is true unless
    that is 0.
    """

    least: int

    def refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"the result depends on a size that varies from {self.least} to {int(self)}; take its int()")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    __lt__, __le__, __gt__, __ge__ = map(_exact_comparison, (operator.lt, operator.le, operator.gt, operator.ge))


_BINARY = "add", "sub", "mul", "floordiv", "truediv", "mod", "divmod", "pow", "lshift", "rshift", "and", "or", "xor"
for _name in ("neg", "abs", "invert", *_BINARY, *(f"r{name}" for name in _BINARY)):
    setattr(RunTimeSize, f"__{_name}__", RunTimeSize.refuse)


class Varying(RunTimeSize):
    """`first`, plus a multiple of each repeat's index. The runner works it out at each turn.

    Sums, differences, multiples and exact quotients are `Varying` too.
    """

    first: int
    terms: tuple[Term, ...]

    def __new__(cls, first: int, terms: tuple[Term, ...]) -> Self:
        least = largest = first
        for _, step, turns in terms:
            if step > 0:
                largest += step * (turns - 1)
            else:
                least += step * (turns - 1)
        self = super().__new__(cls, largest)
        self.first, self.terms, self.least = first, terms, least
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
        if isinstance(factor, RunTimeSize | float):
            self.refuse()
        terms = tuple([Term(depth, step * factor, turns) for depth, step, turns in self.terms])
        return Varying(self.first * factor, terms) if factor else 0

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> int:
        return self * -1

    def __sub__(self, other: int) -> int:
        return self + -other

    def __rsub__(self, other: int) -> int:
        return -self + other

    def __floordiv__(self, divisor: int) -> int:
        if any(term.step % divisor for term in self.terms):
            self.refuse()
        return Varying(self.first // divisor, tuple(term._replace(step=term.step // divisor) for term in self.terms))


class ShiftedDown(RunTimeSize):
    """A `Varying` that the runner divides by a power of two."""

    varying: Varying
    shift: int

    def __new__(cls, varying: Varying, shift: int) -> Self:
        self = super().__new__(cls, int(varying) >> shift)
        self.varying, self.shift, self.least = varying, shift, varying.least >> shift
        return self


def shifted_down(size: int, shift: int) -> int:
    if not shift:
        return size
    return ShiftedDown(size, shift) if isinstance(size, Varying) else size >> shift


def at_most(size: int, limit: int) -> int:
    """`size`, if it never passes the limit; else the limit at every turn."""
    return size if int(size) <= limit else limit
