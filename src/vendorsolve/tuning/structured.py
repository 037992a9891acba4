"""The teams and sizes of the banded, indefinite and rank-revealing kernels, and the shapes that suit each algorithm."""

from ..planning.algorithm import Standing
from ..planning.launches import Limits
from ..planning.structured import Btsv, Geqp3, PeriodicGtsv, Sytrs
from ..runtime.builder import ceil_log

NARROW_TEAM, MOST_NARROW = 8, 4  # threads for a narrow band, and its most diagonals below the main one
CHUNKS = 32, 16, 8, 4, 2, 1  # columns that are loaded together
SHARED_PER_WAVE = 24 << 10  # bytes, with which a multiprocessor still runs eight wavefronts
FULL_CARD = 4  # matrices to a multiprocessor, from which one wavefront each keeps it busy
WIDEST_TEAM = 512
MOST_HELD = 16  # rows of a solution in each lane's registers
LDL_THREADS = 64, 128, 256, 512
PIVOTED_THREADS = 256, 512
PIVOTED_ROWS = 64  # of a pivoted Cholesky factor, for each block of a crew
LAUNCH_BYTES = 1 << 29  # that a block passes over in one launch, since a card that drives a display ends a long one

LONG_CHAIN = 2048  # rows, which take a millisecond one after the other
WIDEST_BANDED = 24  # the size of block past which a band's steps take longer than reflections
DIRECT_LDL_ORDER, DIRECT_LDL_SIDES = 256, 8
TALL_PIVOTED, LARGE_PIVOTED = 4, 4 << 20  # rows to a column, and bytes


def band_team(below: int, reach: int, batch: int, limits: Limits) -> tuple[int, int]:
    """The threads for a matrix whose steps change `below` rows of `reach` columns, and those along a column."""
    if below <= MOST_NARROW and reach <= NARROW_TEAM:
        return NARROW_TEAM, NARROW_TEAM
    along = min(max(1 << ceil_log(below), NARROW_TEAM), limits.wave)
    is_light = below * reach <= 8 * limits.wave or (batch >= FULL_CARD * limits.together and reach <= limits.wave)
    return limits.wave if is_light else 256, along


def is_long_chain(rows: int, batch: int, limits: Limits) -> bool:
    """Whether a few systems' rows, one after the other, would leave the card idle for long."""
    return rows >= LONG_CHAIN and batch <= limits.together // FULL_CARD


def orthogonal_standing(p: Btsv, limits: Limits) -> Standing:
    is_wide = p.size > WIDEST_BANDED
    return Standing.SUITED if is_wide or is_long_chain(p.a.rows, int(p.batch), limits) else Standing.UNSUITED


def folded_blocks_standing(p: PeriodicGtsv, limits: Limits) -> Standing:
    return Standing.SUITED if is_long_chain(p.a.rows // 2, int(p.batch), limits) else Standing.UNSUITED


def direct_ldl_standing(p: Sytrs, limits: Limits) -> Standing:
    is_small = p.a.rows <= DIRECT_LDL_ORDER and (
        p.b.cols <= DIRECT_LDL_SIDES or int(p.batch) * p.b.cols <= 32 * limits.together
    )
    return Standing.SUITED if is_small else Standing.UNSUITED


def qr_first_standing(p: Geqp3, limits: Limits) -> Standing:
    is_tall = p.a.rows >= TALL_PIVOTED * p.a.cols and p.a.matrix_bytes >= LARGE_PIVOTED
    return Standing.SUITED if is_tall else Standing.UNSUITED
