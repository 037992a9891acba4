"""Solves whose matrices are shared along some of the batch's axes: those axes of `b` become more of its columns.

Otherwise each matrix would be copied, and factored, for each of its right-hand sides.
"""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

from .conventions import Shape, common_batch
from .formulas import Formula


class Folding(NamedTuple):
    batch: Shape
    own: Shape  # the matrices' batch, with as many axes
    shared: tuple[int, ...]  # the axes along which they repeat

    def fold(self, xp: Any, b: Any) -> Any:
        rows, cols = b.shape[-2:]
        ends = tuple(range(-len(self.shared), 0))
        moved = xp.moveaxis(xp.broadcast_to(b, (*self.batch, rows, cols)), self.shared, ends)
        return moved.reshape(*self.own, rows, cols * prod(self.batch[axis] for axis in self.shared))

    def unfold(self, xp: Any, x: Any, cols: int) -> Any:
        kept = [length for axis, length in enumerate(self.batch) if axis not in self.shared]
        split = x.reshape(*kept, x.shape[-2], cols, *(self.batch[axis] for axis in self.shared))
        return xp.moveaxis(split, tuple(range(-len(self.shared), 0)), self.shared)


def folding_for(formula: Formula, shapes: Mapping[str, Shape]) -> Folding | None:
    """None where there is nothing to gain. A plan reads one matrix for a whole batch where it lies."""
    matrix = next(iter(shapes))
    is_solve = formula.may_fold and formula.axes.get("b") == "nk" and formula.axes[matrix] == "nn"
    if not is_solve or shapes[matrix][:-2] == shapes["b"][:-2]:
        return None
    batch, ranks = formula.batch(shapes), formula.ranks(shapes)
    own = common_batch((name, shape, ranks[name]) for name, shape in shapes.items() if name != "b")
    own = (1,) * (len(batch) - len(own)) + own
    if not 1 < prod(own) < prod(batch):
        return None
    return Folding(batch, own, tuple(axis for axis, length in enumerate(batch) if own[axis] != length))
