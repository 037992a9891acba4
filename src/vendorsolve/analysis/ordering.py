"""An order of elimination that makes little fill, and a short tree."""

import numpy as np

from .lists import Integers, Lists, starts_of
from .pattern import extra

DENSE = 10  # times √n neighbours. Such a vertex is in every separator anyway, and slows the search for them


def nested_dissection(graph: Lists) -> Integers:
    """METIS orders all but the isolated vertices, which come first, and the dense ones, which come last."""
    metis, n, owners = extra("pymetis"), len(graph.lengths), graph.owners
    is_dense = graph.lengths > DENSE * n**0.5
    is_kept = ~is_dense[owners] & ~is_dense[graph.items]
    degrees = np.bincount(owners[is_kept], minlength=n)
    ordered = np.flatnonzero(degrees)
    if len(ordered):
        adjacency = metis.CSRAdjacency(starts_of(degrees[ordered]), np.cumsum(degrees > 0)[graph.items[is_kept]] - 1)
        ordered = ordered[np.asarray(metis.nested_dissection(adjacency=adjacency)[0])]
    return np.concatenate([np.flatnonzero((degrees == 0) & ~is_dense), ordered, np.flatnonzero(is_dense)])
