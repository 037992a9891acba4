"""Elimination and substitution as levels of independent sums, for a kernel that has one block for a system.

Each sum subtracts terms left · pivot · right from a target. All four are cells: a zero, the pivots' reciprocals, the
entries of L and U that are not always zero, and one vector.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._ffi import lib
from .fronts import Fronts
from .lists import Integers, Lists, call, spread, starts_of
from .pattern import graph_of
from .structure import Structure
from .trees import elimination_tree

ZERO = -1  # the level of a cell that always is


class Sums(NamedTuple):
    """By level, and in each the longest first."""

    level_starts: Integers
    targets: Integers
    term_starts: Integers
    operands: Integers  # the rows left, pivot and right
    conjugates: bool  # `right`

    @classmethod
    def of(cls, terms: Integers, levels: Integers, conjugates: bool) -> "Sums":
        """`terms` has the targets and then the operands. A cell above level 0 has a sum, even of no terms."""
        lengths, targets = np.bincount(terms[0], minlength=len(levels)), np.flatnonzero(levels > 0)
        level_starts, order = Lists.grouping(levels[targets] - 1, 0, -lengths[targets])
        term_starts, picked = Lists.grouping(terms[0], len(levels)).picked(targets[order])
        return cls(level_starts, targets[order], term_starts, terms[1:, picked], conjugates)


def _live_terms(terms: Integers, levels: Integers) -> Integers:
    """Raises `levels` in place, and drops the terms that are always zero."""
    call(lib.vs_find_levels, terms.shape[1], *np.ascontiguousarray(terms), levels)
    return terms[:, (levels[terms[1]] > ZERO) & (levels[terms[3]] > ZERO)]


@dataclass(frozen=True, eq=False)
class Levels:
    count: int  # of cells
    elimination: Sums
    placed: Integers  # the cell of each entry that is factored
    rows: Integers  # of the cells from 1 on, up to the vector
    cols: Integers

    @classmethod
    def of(cls, s: Structure) -> "Levels":
        n, (_, given_rows, given_cols) = s.n, s.factored
        graph = graph_of(n, given_rows, given_cols)
        columns = Fronts.of(graph, np.arange(n + 1), elimination_tree(graph), s.fill).borders
        below, pivots, size = columns.items, columns.owners, len(columns.items)
        lower, upper = 1 + n, 1 + n + (0 if s.is_symmetric else size)

        def cell(rows: Integers, cols: Integers) -> Integers:
            places = np.searchsorted(pivots * n + below, np.minimum(rows, cols) * n + np.maximum(rows, cols))
            return np.where(rows == cols, 1 + rows, places + np.where(rows < cols, upper, lower))

        # Each entry of a pivot's column times each of its row
        lefts, places = spread(spread(columns.lengths)[1] + 1 if s.is_symmetric else columns.lengths[pivots])
        rights = columns.starts[pivots[lefts]] + places
        terms = np.stack([cell(below[lefts], below[rights]), lower + lefts, 1 + pivots[lefts], upper + rights])
        levels, placed = np.full(upper + size, ZERO), cell(given_rows, given_cols)
        levels[0] = levels[placed] = 0
        levels[1:lower] = 1
        terms = _live_terms(terms, levels)

        numbers, live = starts_of(levels > ZERO), np.flatnonzero(levels > ZERO)
        rows, cols = (
            np.concatenate([np.arange(n), *sides])[live[1:] - 1] for sides in ((below, pivots), (pivots, below))
        )
        return cls(len(live) + n, Sums.of(numbers[terms], levels[live], s.is_symmetric), numbers[placed], rows, cols)

    def substitution(self, given: Integers, transposed: bool) -> tuple[Sums, Sums]:
        """Forward and back. They leave D x in the vector, whose cell for each pivot is that of its `given` row."""
        rows, cols = (self.cols, self.rows) if transposed else (self.rows, self.cols)
        vector, is_symmetric = self.count - len(given) + given, self.elimination.conjugates

        def sums(rows: Integers, cols: Integers, is_back: bool) -> Sums:
            [entries] = np.nonzero(rows < cols if is_back else rows > cols)
            entries = entries[np.argsort(cols[entries] * (-1 if is_back else 1), kind="stable")]
            terms = np.stack([vector[rows[entries]], vector[cols[entries]], 1 + cols[entries], 1 + entries])
            levels = np.zeros(self.count, np.int64)
            return Sums.of(_live_terms(terms, levels), levels, is_back and is_symmetric)

        return sums(rows, cols, False), sums(cols, rows, True) if is_symmetric else sums(rows, cols, True)
