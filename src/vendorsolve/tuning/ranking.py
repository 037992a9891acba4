"""The order in which an NVIDIA GPU tries its algorithms: by measured times, and by rules for tall matrices."""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np

from ..planning.algorithm import Algorithm
from ..planning.batches import narrow_class
from ..planning.compound import Compound, Lstsq
from ..planning.device import Device
from ..planning.launches import Limits
from ..planning.problems import Batched, Gesvd, Getrs, Orgqr, Ormqr, Potrs, Syevd, Trsm
from ..planning.views import View
from .blocks import (
    FEW_RHS,
    LINE_WIDTHS,
    QR_WIDTHS,
    THIN_WIDTH,
    TREE_LEAF,
    fits_thin,
    reflects_in_turn,
    strip,
    substituting_width,
    sweeps,
    tallest_panel,
)
from .cards import HOPPER, Card
from .phases import fits_at_once
from .timings import BATCH_RATIO, Timings, read_table

TIMINGS = Path(__file__).with_name("hopper.json")
BY_RULE = ("thin", "tree", "qr_first")  # algorithms for tall matrices, which a table of square ones cannot rank
VERY_TALL = 16  # rows to a column, from which a matrix has too few columns to keep a block or a card busy
NEARLY_SQUARE = 4  # rows to a column, below which a QR factorisation saves the SVD too little
TWO_PANELS = 256 << 10  # bytes; one block factors as much sooner than a tree has made its launches
LONGEST_COLUMN = 16 << 10  # bytes; each block of `resident` works on a whole column at every step
LAST_SHARED_CLASS = 192  # past this order, a small solve is soon compiled for each order by itself
LARGE_TRIANGLE = 1024
FUSED_ORDER, FUSED_RHS = 48, 64  # up to these, a factorisation and its solve are one launch
TINY_SVD = 32, 4  # the sides up to which an SVD is quicker than the launches that would prove full rank


@cache
def timings() -> Timings:
    return Timings(read_table(TIMINGS))


def is_timed(algorithm: Algorithm) -> bool:
    """The own product is only for what the vendor's cannot take, and a compound problem's parts are timed."""
    return algorithm.name not in (*BY_RULE, "tiled", "factored", "svd", "qr_waiting", "taylor")


def _wants_tree(a: View) -> bool:
    return a.rows > 2 * TREE_LEAF and a.rows >= VERY_TALL * a.cols and a.matrix_bytes > TWO_PANELS


def _wants_thin(a: View, limits: Limits) -> bool:
    """One panel in registers is as quick, but not several."""
    widths = [width for width in QR_WIDTHS if a.cols <= width <= THIN_WIDTH]
    return bool(widths) and a.rows > max(tallest_panel(a.dtype, widths[-1], limits), TREE_LEAF)


def _rivals_of_lines(b: View, limits: Limits) -> tuple[str, ...]:
    """With many right-hand sides, `panels` uses a slower kernel than the one that was timed. These beat that."""
    if int(b.batch) > 1 or strip(b, False, limits):
        return ()
    has_narrow_products = substituting_width(b.dtype, limits) < LINE_WIDTHS[0]
    return ("blocked",) if has_narrow_products and b.rows >= LARGE_TRIANGLE else ("small",)


def _svd_order(a: View, timed: list[Algorithm], for_tall: list[Algorithm], limits: Limits) -> list[Algorithm]:
    """Factoring a tall matrix first costs launches, and pays only where a direct method would be short of room."""
    has_room = fits_at_once(a, limits) and a.rows * a.dtype.itemsize <= LONGEST_COLUMN
    is_direct = {
        "small": a.rows <= max(VERY_TALL * a.cols, limits.wave),
        "resident": has_room or a.rows < NEARLY_SQUARE * a.cols,
    }
    direct = list(takewhile(lambda algorithm: algorithm.name in is_direct, timed))
    first = [algorithm for algorithm in direct if is_direct[algorithm.name]]
    for_tall.sort(key=lambda algorithm: (algorithm.name == "tree") != _wants_tree(a))
    return first + for_tall + [algorithm for algorithm in timed if algorithm not in first]


def _compound_order(problem: Compound, algorithms: Sequence[Algorithm]) -> list[Algorithm]:
    """The fused kernel gives a matrix at most one block, so a larger problem is quicker as separate operations."""
    if isinstance(problem, Lstsq):
        short, long = sorted((problem.a.rows, problem.a.cols))
        # Where a small `rcond` asks for all that can be had, the QR factorisation's answer is more accurate.
        is_plain = not (problem.s or problem.cuts) and problem.rcond >= np.finfo(problem.dtype).eps
        first = "svd" if short <= TINY_SVD[1] and long <= TINY_SVD[0] and is_plain else "qr_first"
        places = {first: 0, "tree": -1 if _wants_tree(problem.a) else 2}
        return sorted(algorithms, key=lambda algorithm: places.get(algorithm.name, 1))
    is_long = problem.a.rows > FUSED_ORDER or (problem.right_hand_sides or 0) > FUSED_RHS
    return sorted(algorithms, key=lambda algorithm: algorithm.is_own_kernel and is_long and not problem.orders)


def _by_time(problem: Batched, algorithms: list[Algorithm], card: Card, tuned: Timings | None) -> list[Algorithm]:
    if len(algorithms) < 2:
        return algorithms
    names, batch = [algorithm.name for algorithm in algorithms], max(int(problem.batch), 1)
    if tuned and tuned.covers(problem):
        times = tuned.estimates(problem, names, batch)
    else:
        times = timings().estimates_on(card, problem, names, batch)
    return [algorithms[place] for place in sorted(range(len(times)), key=times.__getitem__)]


def ranked(
    problem: Batched, algorithms: Sequence[Algorithm], limits: Limits, card: Card = HOPPER, tuned: Timings | None = None
) -> list[Algorithm]:
    if isinstance(problem, Compound):
        return _compound_order(problem, algorithms)
    # A batch is ranked as the largest of its class, whose steps it shares.
    if (most := narrow_class(max(int(problem.batch), 1), Device.batch_classes)) > int(problem.batch):
        problem = problem.with_batch(most)
    a = problem.a
    timed = _by_time(problem, [algorithm for algorithm in algorithms if algorithm.name not in BY_RULE], card, tuned)
    for_tall = [algorithm for algorithm in algorithms if algorithm.name in BY_RULE]
    if isinstance(problem, Syevd | Gesvd):  # however quick, the vendor's lose a graded matrix's small values
        timed.sort(key=lambda algorithm: not algorithm.is_own_kernel)
    if isinstance(problem, Gesvd):
        return _svd_order(problem.as_tall().a, timed, for_tall, limits)
    # The table has only 1 and n right-hand sides. Between them, `panels` is one launch for longer than it suggests.
    is_solve = isinstance(problem, Trsm | Getrs | Potrs) and int(problem.batch) <= FEW_RHS and a.rows > LINE_WIDTHS[0]
    if is_solve and (nrhs := problem.right_hand_sides or 0) > 1 and sweeps(a._replace(cols=nrhs), limits):
        preferred = ("panels",) if a.rows > LAST_SHARED_CLASS else ("panels", "small")
        timed.sort(key=lambda algorithm: algorithm.name not in preferred)
    if isinstance(problem, Trsm | Potrs) and problem.right_hand_sides > FEW_RHS:
        rivals = _rivals_of_lines(a._replace(cols=problem.right_hand_sides), limits)
        timed.sort(key=lambda algorithm: algorithm.name not in rivals)
    # By its flops, a product with a few long reflectors is a tiny problem. But cuSOLVER makes many launches for it.
    if isinstance(problem, Orgqr | Ormqr):
        c = problem.from_left()[0] if isinstance(problem, Ormqr) else a
        if reflects_in_turn(a._replace(cols=problem.tau.rows), c, limits):
            timed.sort(key=lambda algorithm: algorithm.name == "blocked")
    if not for_tall:
        return timed
    # Registers hold only the narrowest panel of columns this long, which makes `panels` slower than the vendor.
    if a.rows > tallest_panel(a.dtype, QR_WIDTHS[-2], limits) and a.cols > QR_WIDTHS[0] and int(a.batch) <= BATCH_RATIO:
        timed.sort(key=lambda algorithm: algorithm.name == "panels")
    is_thin = _wants_thin(a, limits)
    # Skip the tall-skinny QR when the one-launch `geqrf` fits.
    wanted = {"thin": is_thin, "tree": _wants_tree(a) and not (is_thin and fits_thin(a, limits))}
    first = [algorithm for algorithm in for_tall if wanted[algorithm.name]]
    return first + timed + [algorithm for algorithm in for_tall if algorithm not in first]
