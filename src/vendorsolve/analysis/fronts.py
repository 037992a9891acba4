"""Groups pivots into fronts: dense matrices that eliminate their first rows, and pass the rest to their parents.

A front's rows are its pivots and then its border. Its panel is the pivots' columns of the factor, stored in full.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._ffi import lib
from .lists import Integers, Lists, call, inverse, spread, starts_of
from .trees import Tree, children_of, depths_of, in_postorder, subtree_sums

TINY = 32  # rows, up to which fronts are merged whatever zeros that adds
MOST_CHILDREN = 8  # since every tile of a front asks each child for its part


@dataclass(frozen=True, eq=False)
class Fronts:
    """In postorder. Rows are numbered as they are eliminated."""

    firsts: Integers  # each one's first pivot, and then n
    parents: Integers
    borders: Lists

    @classmethod
    def of(cls, graph: Lists, firsts: Integers, parents: Integers, room: int) -> "Fronts":
        """`room` is at least the length of all borders."""
        starts, rows, seen_by = np.empty_like(firsts), np.empty(room, np.int64), np.full(firsts[-1], -1)
        call(lib.vs_find_borders, len(parents), firsts, *graph, *children_of(parents), starts, rows, seen_by)
        return cls(firsts, parents, Lists(starts, rows[: starts[-1]]))

    @cached_property
    def pivots(self) -> Integers:
        return np.diff(self.firsts)

    @cached_property
    def orders(self) -> Integers:
        return self.pivots + self.borders.lengths

    @cached_property
    def panels(self) -> Integers:
        """Where each starts, and the last ends."""
        return starts_of(self.orders * self.pivots)

    @cached_property
    def levels(self) -> Integers:
        """From 0 for the deepest. A front's children are all in the level before its own."""
        depths = depths_of(self.parents)
        return np.asarray(depths.max(initial=0) - depths)

    @cached_property
    def updates(self) -> tuple[Integers, int]:
        """Where each keeps its border's square for its parent, and the room for all. Levels use two areas in turn."""
        by_level = Lists.grouping(self.levels, 2)
        ends = starts_of(self.borders.lengths[by_level.items] ** 2)
        even, odd = (int(np.diff(ends[by_level.starts])[parity::2].max()) for parity in (0, 1))
        return ends[inverse(by_level.items)] - ends[by_level.starts[self.levels]] + self.levels % 2 * even, even + odd

    def places_in(self, fronts: Integers, rows: Integers) -> Integers:
        """Among the rows of each of those fronts."""
        n = self.firsts[-1]
        in_borders = np.searchsorted(self.borders.owners * n + self.borders.items, fronts * n + rows)
        in_border = self.pivots[fronts] + in_borders - self.borders.starts[fronts]
        return np.where(rows < self.firsts[fronts + 1], rows - self.firsts[fronts], in_border)

    def places_in_panels(self, rows: Integers, cols: Integers) -> Integers:
        """Of entries that are not above the diagonal."""
        fronts = spread(self.pivots)[0][cols]
        return self.panels[fronts] + (cols - self.firsts[fronts]) * self.orders[fronts] + self.places_in(fronts, rows)


def _supernodes(tree: Tree) -> tuple[Integers, Integers]:
    """Each column's, and each one's last column. An only child joins its parent if it has the same rows."""
    n = len(tree.parents)
    is_only_child = np.bincount(tree.parents, minlength=n + 1)[tree.parents] == 1
    joins = is_only_child & (tree.parents < n) & (tree.below == np.roll(tree.below, -1) + 1)
    return starts_of(~joins)[:-1], np.flatnonzero(~joins)


def _amalgamated(tree: Tree) -> tuple[Integers, Integers, Integers]:
    """Each column's front, and each front's parent and a bound on its border."""
    of_columns, lasts = _supernodes(tree)
    count = len(lasts)
    parents = np.append(of_columns, count)[tree.parents[lasts]]
    pivots, borders = np.bincount(of_columns, minlength=count + 1), np.append(tree.below[lasts], 0)
    subtrees, merged_into = np.append(subtree_sums(parents, pivots[:-1]), 0), np.arange(count + 1)
    children = children_of(parents, -borders[:-1])
    call(lib.vs_amalgamate, count, TINY, *children, subtrees, pivots, borders, merged_into, np.zeros_like(pivots))
    while not np.array_equal(further := merged_into[merged_into], merged_into):
        merged_into = further
    is_kept = merged_into == np.arange(count + 1)
    fronts, kept = starts_of(is_kept)[merged_into], np.flatnonzero(is_kept[:-1])
    return fronts[of_columns], fronts[parents[kept]], borders[kept]


def _with_few_children(parents: Integers, borders: Integers) -> tuple[Integers, Integers]:
    """Adds fronts with no pivots, which only sum the smaller children of a crowded one."""
    while True:
        count, children = len(parents), children_of(parents, borders)
        is_crowded = children.lengths[:-1] > MOST_CHILDREN
        if not is_crowded.any():
            return parents, borders
        owners, places = spread(np.where(is_crowded, children.lengths[:-1] - MOST_CHILDREN // 2, 0))
        moved, starts_group = children.items[children.starts[owners] + places], places % MOST_CHILDREN == 0
        borders = np.append(borders, np.add.reduceat(borders[moved], np.flatnonzero(starts_group)))
        parents = np.append(np.where(parents == count, len(borders), parents), owners[starts_group])
        parents[moved] = count + np.cumsum(starts_group) - 1


def find_fronts(graph: Lists, tree: Tree) -> tuple[Integers, Fronts]:
    """And the order in which they eliminate the graph's vertices, which makes the same fill as the graph's own."""
    of_columns, parents, borders = _amalgamated(tree)
    parents, borders = _with_few_children(parents, borders)
    postorder, parents = in_postorder(parents)
    firsts, columns = Lists.grouping(inverse(postorder)[of_columns], len(parents))
    order = tree.order[columns]
    return order, Fronts.of(graph.renumbered(order), firsts, parents, int(borders.sum()))
