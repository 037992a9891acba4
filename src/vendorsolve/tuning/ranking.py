"""The order in which an NVIDIA GPU tries its algorithms: by measured times, and by rules for tall matrices."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..planning.algorithm import Algorithm
from ..planning.launches import Limits
from ..planning.problems import Batched, Geqrf, Gesvd, Qr
from .timings import Timings

TIMINGS = Path(__file__).with_name("hopper.json")
BY_RULE = ("tree", "qr_first")  # algorithms for tall matrices, which a table of square ones cannot rank
VERY_TALL = 16  # rows to a column, from which a small kernel has too few columns for its threads


@cache
def timings() -> Timings:
    return Timings(TIMINGS)


def is_timed(algorithm: Algorithm) -> bool:
    """The own product is only for what the vendor's cannot take."""
    return algorithm.name not in (*BY_RULE, "tiled")


def ranked(problem: Batched, algorithms: Sequence[Algorithm], limits: Limits) -> list[Algorithm]:
    order = timings().ranked(problem, [algorithm for algorithm in algorithms if algorithm.name not in BY_RULE])
    place = 0
    if isinstance(problem, Gesvd):  # where QR first applies, only a small kernel is worth trying before it
        short, long = sorted((problem.a.rows, problem.a.cols))
        place = int(order[0].is_own_kernel and long <= max(VERY_TALL * short, limits.wave))
    elif isinstance(problem, Geqrf | Qr):
        place = 0
    order[place:place] = [algorithm for algorithm in algorithms if algorithm.name in BY_RULE]
    return order
