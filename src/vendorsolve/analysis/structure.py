"""All that follows from a pattern and its pivots: the fronts, and where each entry lies in the factors.

The factors are those of (D + L) D⁻¹ (D + U), with D the pivots. They are stored as D⁻¹, then L's panels, and then Uᵀ's
unless U is Lᴴ.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..errors import UnsupportedError
from .fronts import Fronts, find_fronts
from .lists import Integers, inverse
from .pattern import Entries, graph_of
from .pivots import Pivots
from .trees import Tree, depths_of

T = TypeVar("T")

MOST_FILL = 1 << 36  # more than any card holds


@dataclass(frozen=True, eq=False)
class Structure:
    entries: Entries
    pivots: Pivots  # in the order of the fronts
    fronts: Fronts
    is_symmetric: bool  # whether U is Lᴴ
    is_definite: bool  # whether a pivot must be positive
    fill: int  # the factors' entries, without the zeros that fronts add
    terms: float  # the multiplications of an elimination, likewise
    height: int  # of the elimination tree
    _derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, entries: Entries, pivots: Pivots, kind: str) -> "Structure":
        n, is_symmetric = entries.n, kind != "lu" and np.array_equal(pivots.rows, pivots.cols)
        graph = graph_of(n, inverse(pivots.rows)[entries.rows], inverse(pivots.cols)[entries.cols])
        tree = Tree.of(graph)
        if (fill := n + int(tree.below.sum()) * (1 if is_symmetric else 2)) > MOST_FILL:
            raise UnsupportedError(f"the factors would have {fill} entries; the limit is {MOST_FILL}")
        order, fronts = find_fronts(graph, tree)
        pivots = pivots._replace(rows=pivots.rows[order], cols=pivots.cols[order])
        pivots = pivots._replace(col_shifts=pivots.row_shifts) if is_symmetric else pivots
        height = int(depths_of(tree.parents).max(initial=0)) + 1
        return cls(entries, pivots, fronts, is_symmetric, kind == "cholesky", fill, tree.terms(is_symmetric), height)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keeps what others derive from it, such as a device's tables, for as long as it lives."""
        found: T = self._derived[key] if key in self._derived else self._derived.setdefault(key, make())
        return found

    @property
    def n(self) -> int:
        return self.entries.n

    @property
    def upper(self) -> int:
        """How far the panels of Uᵀ lie past those of L."""
        return 0 if self.is_symmetric else int(self.fronts.panels[-1])

    @property
    def length(self) -> int:
        """Of the stored factors."""
        return self.n + int(self.fronts.panels[-1]) + self.upper

    def places(self, rows: Integers, cols: Integers) -> Integers:
        """In the stored factors, of rows and columns that are numbered as they are eliminated."""
        in_panels = self.fronts.places_in_panels(np.maximum(rows, cols), np.minimum(rows, cols))
        return np.asarray(self.n + in_panels + (rows < cols) * self.upper)

    @cached_property
    def factored(self) -> tuple[Integers, Integers, Integers]:
        """The entries that a factorisation reads, with their rows and columns as they are eliminated."""
        rows, cols = inverse(self.pivots.rows)[self.entries.rows], inverse(self.pivots.cols)[self.entries.cols]
        read = np.flatnonzero((rows >= cols) | (not self.is_symmetric))
        return read, rows[read], cols[read]
