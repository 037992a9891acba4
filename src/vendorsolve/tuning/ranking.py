"""The order in which an NVIDIA GPU tries its algorithms: by measured times, and by rules for tall matrices."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..planning.algorithm import Algorithm
from ..planning.launches import Limits
from ..planning.problems import Batched, Gesvd
from ..planning.views import View
from .blocks import TREE_LEAF
from .phases import fits_at_once
from .timings import Timings

TIMINGS = Path(__file__).with_name("hopper.json")
BY_RULE = ("tree", "qr_first")  # algorithms for tall matrices, which a table of square ones cannot rank
VERY_TALL = 16  # rows to a column, from which a matrix has too few columns to keep a block or a card busy
TWO_PANELS = 256 << 10  # bytes; one block factors as much sooner than a tree has made its launches
LONGEST_COLUMN = 16 << 10  # bytes; each block of `resident` works on a whole column at every step


@cache
def timings() -> Timings:
    return Timings(TIMINGS)


def is_timed(algorithm: Algorithm) -> bool:
    """The own product is only for what the vendor's cannot take."""
    return algorithm.name not in (*BY_RULE, "tiled")


def _svd_order(p: Gesvd, timed: list[Algorithm], for_tall: list[Algorithm], limits: Limits) -> list[Algorithm]:
    """Factoring a tall matrix first costs launches, and pays only where a direct method would be short of room."""
    m, n = max(p.a.rows, p.a.cols), min(p.a.rows, p.a.cols)
    direct = ["small"] if m <= max(VERY_TALL * n, limits.wave) else []
    if m <= VERY_TALL * n and m * p.dtype.itemsize <= LONGEST_COLUMN and fits_at_once(p.a, limits):
        direct.append("resident")
    place = next(place for place, algorithm in enumerate(timed) if algorithm.name not in direct)
    for_tall.sort(key=lambda algorithm: (algorithm.name == "tree") != _wants_tree(p.a))
    return timed[:place] + for_tall + timed[place:]


def _wants_tree(a: View) -> bool:
    m, n = max(a.rows, a.cols), min(a.rows, a.cols)
    return m > 2 * TREE_LEAF and m >= VERY_TALL * n and a.matrix_bytes > TWO_PANELS


def ranked(problem: Batched, algorithms: Sequence[Algorithm], limits: Limits) -> list[Algorithm]:
    timed = timings().ranked(problem, [algorithm for algorithm in algorithms if algorithm.name not in BY_RULE])
    for_tall = [algorithm for algorithm in algorithms if algorithm.name in BY_RULE]
    if isinstance(problem, Gesvd):
        return _svd_order(problem, timed, for_tall, limits)
    return (
        for_tall + timed
        if for_tall and problem.a.rows > problem.a.cols and _wants_tree(problem.a)
        else timed + for_tall
    )
