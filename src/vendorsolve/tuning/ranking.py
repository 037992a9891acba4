"""The order in which an NVIDIA GPU tries its algorithms: by measured times, and by rules for tall matrices."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..planning.algorithm import Algorithm
from ..planning.launches import Limits
from ..planning.problems import Batched, Gesvd
from .blocks import TREE_LEAF
from .timings import Timings

TIMINGS = Path(__file__).with_name("hopper.json")
BY_RULE = ("tree", "qr_first")  # algorithms for tall matrices, which a table of square ones cannot rank
VERY_TALL = 16  # rows to a column, from which a matrix has too few columns to keep a block or a card busy
TWO_PANELS = 256 << 10  # bytes; one block factors as much sooner than a tree has made its launches


@cache
def timings() -> Timings:
    return Timings(TIMINGS)


def is_timed(algorithm: Algorithm) -> bool:
    """The own product is only for what the vendor's cannot take."""
    return algorithm.name not in (*BY_RULE, "tiled")


def ranked(problem: Batched, algorithms: Sequence[Algorithm], limits: Limits) -> list[Algorithm]:
    order = timings().ranked(problem, [algorithm for algorithm in algorithms if algorithm.name not in BY_RULE])
    m, n = problem.a.rows, problem.a.cols
    if isinstance(problem, Gesvd):  # where QR first applies, only a small kernel is worth trying before it
        place = int(order[0].is_own_kernel and max(m, n) <= max(VERY_TALL * min(m, n), limits.wave))
    else:
        is_long = m > 2 * TREE_LEAF and problem.a.matrix_bytes > TWO_PANELS
        place = 0 if is_long and m >= VERY_TALL * n else len(order)
    order[place:place] = [algorithm for algorithm in algorithms if algorithm.name in BY_RULE]
    return order
