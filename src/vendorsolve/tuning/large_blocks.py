"""Block sizes of the large algorithms. LU's were measured on an H200, and the others are estimates."""

from math import isqrt

from ..kernels import Module
from ..planning.launches import Limits
from ..planning.views import View
from ..runtime.builder import ceil_div, ceil_log
from ..runtime.dtypes import DType
from .blocks import LINE_BYTES, QR_WIDTHS, SOLVING_BLOCK, first_fitting
from .phases import chip_bytes

LARGE_CHOLESKY_BLOCK, LARGE_CHOLESKY_PANEL = 1024, 256
LARGE_LU_BLOCK = 512  # columns; the kernel that swaps their rows has two threads for each
LARGE_QR_BLOCK = 512
TALL_THREADS, HELD_BYTES = (512, 256, 128), 256  # of a block that holds part of a tall panel, and of each thread's part
FEW_LU_BLOCKS, SHORT_LU_THREADS = 32, 256  # so many blocks of that size are quicker than half as many of twice it
STREAMED_WIDTH, STREAMING_THREADS = 64, 512
STREAMED_PASSES = 512, 128  # packs of a column that a block streams at once
STAGED_PACKS = 8, 4, 2, 1  # of a column, that a thread keeps in each stage
HANDED_OVER = 1.5  # times what the chip holds: up to here a reduction is quicker if it updates at every step
LEAST_INVERTED = 3072  # the order from which skipping a triangle's zeros outweighs more launches
LOOKAHEAD_SHARE = 4  # one multiprocessor in so many factors the next panel


def inverting_block(n: int) -> int:
    """A diagonal block is solved for zeros too, so there are several."""
    return min(1 << ceil_log(ceil_div(n, 8)), SOLVING_BLOCK)


def spared(limits: Limits) -> int:
    """The multiprocessors that an update leaves to the next panel."""
    return ceil_div(limits.together, LOOKAHEAD_SHARE)


def tall_lu_panel(a: View, limits: Limits) -> Module:
    """A smaller block takes a step sooner, but each step waits for every block."""
    dtype, is_short = a.dtype, a.rows <= min(FEW_LU_BLOCKS, limits.together) * SHORT_LU_THREADS
    shape = {"WIDTH": HELD_BYTES // dtype.itemsize, "MOST_BLOCKS": 1 << ceil_log(max(limits.together, limits.wave))}
    sizes = [threads for threads in TALL_THREADS if threads <= SHORT_LU_THREADS or not is_short]
    every = [Module.of("large/lu", dtype, limits.wave, THREADS=threads, **shape) for threads in sizes]
    return first_fitting(every, limits.shared_bytes - limits.together * every[0].size_of("Candidate"))


def tall_qr_panel(dtype: DType, limits: Limits) -> Module:
    """The kernel with the most rows to a block, since each step waits for every block."""
    held = HELD_BYTES // dtype.itemsize
    shape = {"WIDTH": max(held, QR_WIDTHS[0]), "HELD": held}
    every = [Module.of("large/qr", dtype, limits.wave, THREADS=threads, **shape) for threads in TALL_THREADS]
    return first_fitting(every, limits.shared_bytes)


def streamed_tridiagonal(dtype: DType, limits: Limits) -> Module:
    shape = {"WIDTH": STREAMED_WIDTH, "THREADS": STREAMING_THREADS}
    every = [Module.of("large/tridiagonal", dtype, limits.wave, PASS=packs, **shape) for packs in STREAMED_PASSES]
    return first_fitting(every, limits.shared_bytes)


def streamed_bidiagonal(dtype: DType, limits: Limits) -> Module:
    shape = {"WIDTH": min(STREAMED_WIDTH, LINE_BYTES // dtype.itemsize), "THREADS": STREAMING_THREADS}
    every = [Module.of("large/bidiagonal", dtype, limits.wave, EACH=packs, **shape) for packs in STAGED_PACKS]
    return first_fitting(every, limits.shared_bytes)


def streamed_steps(a: View, limits: Limits) -> int:
    """Of a reduction: whole panels, which leave at least two columns."""
    elements, surplus = int(HANDED_OVER * chip_bytes(limits)) // a.dtype.itemsize, a.rows - a.cols
    left = max((isqrt(surplus**2 + 4 * elements) - surplus) // 2, 2)  # columns, which have so many elements
    return (a.cols - left) // STREAMED_WIDTH * STREAMED_WIDTH
