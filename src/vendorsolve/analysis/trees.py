"""Forests, as each vertex's parent. A root's parent is the number of vertices."""

from typing import NamedTuple

import numpy as np

from .._ffi import lib
from .lists import Integers, Lists, call, inverse


def children_of(parents: Integers, key: Integers | None = None) -> Lists:
    """The last list is the roots."""
    return Lists.grouping(parents, len(parents) + 1, key)


def in_postorder(parents: Integers) -> tuple[Integers, Integers]:
    """The vertices in that order, and the forest with those numbers."""
    n = len(parents)
    call(lib.vs_postorder, n, parents, *children_of(parents), order := np.empty(2 * n + 1, np.int64))
    return order[:n], np.append(inverse(order[:n]), n)[parents[order[:n]]]


def depths_of(parents: Integers) -> Integers:
    call(lib.vs_depths, len(parents), parents, depths := np.empty_like(parents))
    return depths


def subtree_sums(parents: Integers, numbers: Integers) -> Integers:
    call(lib.vs_sum_subtrees, len(parents), parents, sums := numbers.copy())
    return sums


def elimination_tree(graph: Lists) -> Integers:
    parents, work = np.empty((2, len(graph.lengths)), np.int64)
    call(lib.vs_elimination_tree, len(parents), *graph, parents, work)
    return np.asarray(parents)


class Tree(NamedTuple):
    """An elimination tree, in postorder."""

    order: Integers  # its vertices, by the numbers that the graph gave them
    parents: Integers
    below: Integers  # the entries of each column of the factor, under the diagonal

    @classmethod
    def of(cls, graph: Lists) -> "Tree":
        n, (order, parents) = len(graph.lengths), in_postorder(elimination_tree(graph))
        changes, work = np.empty(n, np.int64), np.empty(3 * n, np.int64)
        subtrees = subtree_sums(parents, np.ones(n, np.int64))
        call(lib.vs_count_changes, n, *graph.renumbered(order), parents, subtrees, changes, work)
        return cls(order, parents, subtree_sums(parents, changes) - 1)

    def terms(self, is_symmetric: bool) -> float:
        """The multiplications of an elimination."""
        below = self.below.astype(float)
        return float((below * (below + 1) / 2 if is_symmetric else below * below).sum())
