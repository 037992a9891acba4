"""How the reductions of kernels/medium/resident.cuh spread a batch over a card.

A reduction is a few launches, its phases. What is left of the matrices shrinks from one to the next, so that more of
them fit on the chip at once, or fewer blocks have to wait for each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..kernels import Module, constants
from ..planning.launches import Limits
from ..runtime.builder import ceil_div, ceil_log, round_up
from ..runtime.dtypes import DType

MOST_THREADS, PACK_BYTES = constants("medium/resident.cuh", "MOST_THREADS", "PACK_BYTES")
ALIGNED = 4  # rows and columns; phases start at its multiples, and a matrix is padded to one

# By `is_bidiagonal`: one block passes over a matrix of this size in the time that an exchange between blocks takes.
ALONE_BYTES = {False: 72 << 10, True: 48 << 10}
LEAST_SHARE = 8 << 10  # bytes of a matrix, below which another block saves less than it adds to an exchange
THREAD_BYTES = {False: 128, True: 512}  # of a matrix for each thread, by whether blocks share a multiprocessor
FEWEST_THREADS = 128
USABLE_SHARE = 0.75  # of shared memory, beside the vectors and after rounding to whole groups
RATIO = 0.5  # of one phase's order to the last one's
CROWDED_RATIO = 0.8  # the same, while the batch does not fit on the chip
SELDOM_RATIO = 0.2  # and where most matrices skip the reduction
SPARED_SHARE = 8  # an eighth of the card is left to other kernels, if the batch fits without it
SPARING_MARGIN = 1.5  # by so much; a fuller chip is bound by its blocks' work, and not by their exchanges
MOST_TRAFFIC = 1 << 36  # bytes of matrices that one launch passes over; a card with a display ends one after seconds
HUGE_BYTES, MOST_CUTS = 1 << 31, 128  # a larger input is cut into at most so many launches, so that planning is quick
LAST_ORDER = 48  # from which another phase gains less than its launch costs


class Phase(NamedTuple):
    start: int
    end: int
    blocks: int  # for each matrix
    at_once: int  # matrices
    threads: int
    packs: int  # in a column
    held: int  # groups of columns in a block's shared memory
    log_slices: int
    room: int  # packs for a block's vectors
    is_spilled: bool  # whether they are in global memory
    shared_bytes: int


def _phase(
    start: int, m: int, n: int, batch: int, dtype: DType, limits: Limits, is_bidiagonal: bool, is_seldom_run: bool
) -> Phase:
    module = Module.of("medium/tridiagonal", dtype, limits.wave)
    rows, cols, fixed = m - start, n - start, module.size_of()
    group, group_packs = module.constant("GROUP"), module.constant("GROUP_PACKS")
    groups, packs = ceil_div(cols, group), ceil_div(rows, group) * group_packs
    group_bytes, space = group * (packs | 1) * PACK_BYTES, limits.shared_bytes - fixed

    def room_for(own: int, threads: int, slices: int) -> int:
        extra = max(threads - packs, 0) + 2 * own * group_packs if is_bidiagonal else 0
        return 3 * packs + own * slices * group_packs + extra

    def fitting(room: int) -> int:
        return (space - (room * PACK_BYTES if room * PACK_BYTES <= space else 0)) // group_bytes

    most_held = fitting(room_for(max(space // group_bytes, MOST_THREADS // limits.wave), MOST_THREADS, 1))
    fewest = min(ceil_div(groups, max(most_held, 1)), limits.together)
    rounds = ceil_div(batch, limits.together // fewest)
    is_crowded = rounds > 1 or fewest * most_held < groups
    left = round_up(int(cols * (CROWDED_RATIO if is_crowded else SELDOM_RATIO if is_seldom_run else RATIO)), ALIGNED)
    end = start + (cols - left) // ALIGNED * ALIGNED

    # In the tridiagonal reduction a block must keep a group to the phase's end, or it would send nothing to wait for.
    at_once, size = ceil_div(batch, rounds), groups * group_bytes
    with_spare = (limits.together - limits.together // SPARED_SHARE) // at_once
    blocks = min(
        with_spare if not is_crowded and with_spare >= SPARING_MARGIN * fewest else limits.together // at_once,
        max(size // LEAST_SHARE, fewest),
        groups if is_bidiagonal else ceil_div(n - end, group),
    )
    if end <= start or (fewest == 1 and size <= ALONE_BYTES[is_bidiagonal]):
        blocks = 1
    own = ceil_div(groups, blocks)
    blocks = ceil_div(groups, own)
    if blocks == 1 and (end <= start or cols <= LAST_ORDER or not is_crowded or is_seldom_run):
        end = n
    most_steps = ceil_div(MOST_TRAFFIC, int(batch) * size)
    if int(batch) * m * n * dtype.itemsize > HUGE_BYTES:
        most_steps = max(most_steps, ceil_div(n, MOST_CUTS))
    end = min(end, start + round_up(most_steps, ALIGNED))

    threads = min(
        max(
            1 << ceil_log(max(own * group_bytes // THREAD_BYTES[blocks == 1 and int(batch) > limits.together], packs)),
            FEWEST_THREADS,
        ),
        MOST_THREADS,
    )
    log_slices = min(max(threads // limits.wave // own, 1).bit_length() - 1, ceil_log(ceil_div(packs, limits.wave)))
    room = room_for(own, threads, 1 << log_slices)
    is_spilled, held = room * PACK_BYTES > space, min(fitting(room), own)
    shared = fixed + held * group_bytes + (0 if is_spilled else room * PACK_BYTES)
    at_once = batch if blocks == 1 and not is_spilled else at_once
    return Phase(start, end, blocks, at_once, threads, packs, held, log_slices, room, is_spilled, shared)


def phases(
    m: int, n: int, batch: int, dtype: DType, limits: Limits, is_bidiagonal: bool, is_seldom_run: bool = False
) -> Iterator[Phase]:
    """A reduction that most matrices skip gets fewer launches, since each costs time even then."""
    start = 0
    while start < n:
        yield (phase := _phase(start, m, n, batch, dtype, limits, is_bidiagonal, is_seldom_run))
        start = phase.end


def chip_bytes(limits: Limits) -> float:
    """Roughly, how much of a batch is held in shared memory at once."""
    return limits.together * limits.shared_bytes * USABLE_SHARE
