"""Block sizes of the large algorithms. They were measured on an H200."""

from math import isqrt

from ..kernels import Module
from ..planning.launches import Limits
from ..planning.views import View
from ..runtime.builder import ceil_div, ceil_log
from ..runtime.dtypes import DType, real_of
from .blocks import LINE_BYTES, QR_WIDTHS, SOLVING_BLOCK, first_fitting
from .phases import chip_bytes

LARGE_CHOLESKY_BLOCK = 1024
LARGE_CHOLESKY_PANEL = 512  # in float32. The kernel has no tensor cores, so a wider type leaves more to the products
NARROWEST_PANEL = 64
LARGE_LU_BLOCK = 512  # columns; the kernel that swaps their rows has two threads for each
LARGE_QR_BLOCK = 512
TALL_THREADS, HELD_BYTES = (512, 256, 128), 256  # of a block that holds part of a tall panel, and of each thread's part
FEW_BLOCKS, SHORT_THREADS = 32, 256  # so many blocks of that size are quicker than half as many of twice it
STREAMED_WIDTH, STREAMING_THREADS = 64, 512
STREAMED_PASSES = 512, 128  # packs of a column that a block streams at once
STAGED_PACKS = 8, 4, 2, 1  # of a column, that a thread keeps in each stage
# By `is_bidiagonal`, times what the chip holds: up to here a reduction is quicker if it updates at every step.
HANDED_OVER = {False: 2, True: 3}
LEAST_INVERTED = 3072  # the order from which skipping a triangle's zeros outweighs more launches
# Rows of U that one of the vendor's products sums in order. L magnifies that error in an inverse's residual, which with
# 256 passes its limit from about order 6000 in complex128.
SUMMED_PIVOTS = 64
LOOKAHEAD_SHARE = 4  # one multiprocessor in so many factors the next panel


def inverting_block(n: int) -> int:
    """A diagonal block is solved for zeros too, so there are several."""
    return min(1 << ceil_log(ceil_div(n, 8)), SOLVING_BLOCK)


def cholesky_panel(dtype: DType) -> int:
    return max(LARGE_CHOLESKY_PANEL // (dtype.itemsize // 4 * (real_of(dtype).itemsize // 4)), NARROWEST_PANEL)


def spared(limits: Limits) -> int:
    """The multiprocessors that an update leaves to the next panel."""
    return ceil_div(limits.together, LOOKAHEAD_SHARE)


def _tall_threads(short_rows: int, a: View, limits: Limits) -> list[int]:
    """A smaller block, of so many rows, takes a step sooner, but each step waits for every block."""
    is_short = a.rows <= min(FEW_BLOCKS, limits.together) * short_rows
    return [threads for threads in TALL_THREADS if threads <= SHORT_THREADS or not is_short]


def tall_lu_panel(a: View, limits: Limits) -> Module:
    shape = {"WIDTH": HELD_BYTES // a.dtype.itemsize, "MOST_BLOCKS": 1 << ceil_log(max(limits.together, limits.wave))}
    sizes = _tall_threads(SHORT_THREADS, a, limits)
    every = [Module.of("large/lu", a.dtype, limits.wave, THREADS=threads, **shape) for threads in sizes]
    return first_fitting(every, limits.shared_bytes - limits.together * every[0].size_of("Candidate"))


def tall_qr_panel(a: View, limits: Limits) -> Module:
    """The widest panel that the card holds."""
    held = HELD_BYTES // a.dtype.itemsize
    for width in dict.fromkeys((max(held, QR_WIDTHS[0]), *QR_WIDTHS[:-1])):
        sizes = _tall_threads(SHORT_THREADS * held // width, a, limits)
        every = [Module.of("large/qr", a.dtype, limits.wave, THREADS=size, WIDTH=width, HELD=held) for size in sizes]
        if a.rows <= (module := first_fitting(every, limits.shared_bytes)).constant("ROWS") * limits.together:
            break
    return module


def streamed_tridiagonal(dtype: DType, limits: Limits) -> Module:
    shape = {"WIDTH": STREAMED_WIDTH, "THREADS": STREAMING_THREADS}
    every = [Module.of("large/tridiagonal", dtype, limits.wave, PASS=packs, **shape) for packs in STREAMED_PASSES]
    return first_fitting(every, limits.shared_bytes)


def streamed_bidiagonal(dtype: DType, limits: Limits) -> Module:
    shape = {"WIDTH": min(STREAMED_WIDTH, LINE_BYTES // dtype.itemsize), "THREADS": STREAMING_THREADS}
    every = [Module.of("large/bidiagonal", dtype, limits.wave, EACH=packs, **shape) for packs in STAGED_PACKS]
    return first_fitting(every, limits.shared_bytes)


def streamed_steps(a: View, limits: Limits, is_bidiagonal: bool) -> int:
    """Of a reduction: whole panels, which leave at least two columns."""
    elements, surplus = int(HANDED_OVER[is_bidiagonal] * chip_bytes(limits)) // a.dtype.itemsize, a.rows - a.cols
    left = max((isqrt(surplus**2 + 4 * elements) - surplus) // 2, 2)  # columns, which have so many elements
    return (a.cols - left) // STREAMED_WIDTH * STREAMED_WIDTH
