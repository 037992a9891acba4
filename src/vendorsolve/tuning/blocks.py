"""Block sizes of the medium algorithms. They were measured on an H100, and shrink to fit a smaller card."""

from typing import NamedTuple

from ..kernels import Module
from ..planning.algorithm import require
from ..planning.launches import Limits
from ..planning.views import View
from ..runtime.builder import ceil_div, ceil_log, round_up
from ..runtime.dtypes import DType, real_of
from .phases import SPARED_SHARE

LINE_WIDTHS = (64, 32, 16)
LINE_BYTES = 512  # that a thread keeps in registers: half of the most that it can have
SUBSTITUTING_THREADS = 128
FEW_RHS = 8  # up to here, one launch that reads the triangle for each right-hand side is quickest
SWEPT_BYTES = 4 << 10  # of B for each multiprocessor, up to which that launch takes more right-hand sides
STRIP_THREADS, STRIP_RHS = 256, 8
STRIPPED_BYTES = 256  # of a row of B for each multiprocessor, up to which strip.cu beats substitute.cu
UNSWEPT_BYTES = 1 << 10  # of a column of B, up to which strip.cu also beats sweep.cu
SOLVING_BLOCK, TALLEST_UNBLOCKED = 1024, 4096  # rows of B
INNER_BLOCK, FEWEST_INNER_RHS = 256, 4096  # rows of a block within a block, and the columns for which that pays
PERMUTING_BLOCKS = 6  # for each multiprocessor

IDLE_ELEMENTS = 8 << 10  # for each multiprocessor, up to which a Cholesky factorisation is bound by latency
ONE_PANEL_ELEMENTS = {4: 128 << 10, 8: 32 << 10}  # and up to which it is one launch, by the bytes of a real number
WIDEST_CHOLESKY = 2048  # columns of such a launch
CHOLESKY_PANEL_BYTES = 2 << 10  # of a panel's row, where there are several panels

LU_UNBLOCKED = 192  # the widest matrix whose panels are never worth gathering into blocks
CACHED_BYTES = 20 << 20  # a batch this small stays in the L2 cache, where passing over it for each panel is cheap

FEWEST_PANEL_THREADS = 128
LU_WIDTHS, MOST_LU_THREADS = (16, 8, 4), 512
QR_WIDTHS, MOST_QR_THREADS = (32, 16, 8, 4), 256
WIDEST_APPLIED = 512  # reflectors
REFLECTING_THREADS = 512
REFLECTOR_LATENCY, MOST_REFLECTED = 12 << 10, 1 << 20  # both as the bytes of reflectors that a block reads in that time
THIN_WIDTH, THIN_THREADS = 16, 256
THIN_ALONE = 64 << 10  # bytes that one block factors sooner than several, which must wait for each other
THIN_SHARE = 16 << 10  # bytes for each of several, while the card has blocks to spare
TREE_LEAF = 1024  # rows of the pieces into which a tall matrix is cut

MERGING_THREADS = 1024  # for each multiprocessor
FEWEST_MERGING_LANES = 8  # which write whole sectors of memory


class Panel(NamedTuple):
    """How one block holds a panel in its registers."""

    width: int
    threads: int
    rows_each: int


def first_fitting(modules: list[Module], shared_bytes: int) -> Module:
    """Or else the last, whose launch is then refused."""
    return next((module for module in modules if module.size_of() <= shared_bytes), modules[-1])


def substituting_width(dtype: DType, limits: Limits) -> int:
    """For kernels/medium/lines.cuh: the widest with which two blocks fit in a multiprocessor's shared memory."""
    for width in LINE_WIDTHS:
        line = width * dtype.itemsize
        if line <= LINE_BYTES and 2 * line * (SUBSTITUTING_THREADS + width) < limits.shared_bytes:
            return width
    return LINE_WIDTHS[-1]


def solving_block(b: View, limits: Limits) -> int | None:
    """A left-looking solve's products are narrow, so a large B is cut into blocks: sooner, where products split."""
    can_split, count = limits.can_split(b.dtype), int(b.cols)
    if b.rows > max(TALLEST_UNBLOCKED // (1 + can_split), SOLVING_BLOCK) and count >= SOLVING_BLOCK:
        return SOLVING_BLOCK
    return INNER_BLOCK if can_split and b.rows >= 2 * INNER_BLOCK and count >= FEWEST_INNER_RHS else None


def sweeps(b: View, limits: Limits) -> bool:
    """Whether a block for each right-hand side, in kernels/medium/sweep.cu, is quicker than products."""
    systems = int(b.batch) * b.cols
    leaves_room = (
        systems <= 2 * limits.together and systems * b.rows * b.dtype.itemsize <= SWEPT_BYTES * limits.together
    )
    return b.cols <= FEW_RHS or (leaves_room and b.rows > LINE_WIDTHS[0])  # a smaller triangle needs few launches


def strip(b: View, is_swept: bool, limits: Limits) -> Module | None:
    """The strip kernel has lower latency than the others, but does more arithmetic. None where that does not pay."""

    def of_height(rows: int) -> Module:
        return Module.of("medium/strip", b.dtype, limits.wave, THREADS=rows, STEP=step, NRHS=STRIP_RHS)

    size, step = b.dtype.itemsize, 32 if b.dtype.itemsize == 4 else 16
    rows = min(STRIP_THREADS, limits.shared_bytes // of_height(limits.wave).size_of() * limits.wave)
    room = STRIPPED_BYTES * limits.together
    if b.rows <= substituting_width(b.dtype, limits):  # substitute.cu is then one launch too
        room //= 4
    is_crowded = int(b.batch) * round_up(int(b.cols), STRIP_RHS) * size > room
    sweep_wins = is_swept and b.cols <= limits.together and b.rows * size > UNSWEPT_BYTES
    return of_height(rows) if rows and not is_crowded and not sweep_wins else None


def _elements_each(a: View, limits: Limits) -> float:
    return int(a.batch) * int(a.rows) * a.cols / limits.together


def cholesky_width(a: View, limits: Limits) -> int:
    """One launch is quickest until products bound it. The vendor's gain most in double precision, by tensor cores."""
    if a.rows <= WIDEST_CHOLESKY and _elements_each(a, limits) <= ONE_PANEL_ELEMENTS[real_of(a.dtype).itemsize]:
        return a.rows
    return 128 if int(a.batch) >= 64 else CHOLESKY_PANEL_BYTES // a.dtype.itemsize


def cholesky_tile(a: View, limits: Limits) -> Module:
    """Short tiles finish a step sooner, but each factors the diagonal square again."""
    is_large_batch = int(a.batch) >= 16 and a.dtype.itemsize < 16
    most = 2 if _elements_each(a, limits) <= IDLE_ELEMENTS else 4 if is_large_batch else 3
    tiles = [
        Module.of("medium/cholesky", a.dtype, limits.wave, STEP=step, SQUARES=squares)
        for step in (32, 16)
        for squares in range(most, 1, -1)
    ]
    return first_fitting(tiles, limits.shared_bytes)


def lu_needs_blocks(a: View) -> bool:
    return a.cols > LU_UNBLOCKED and int(a.batch) * a.matrix_bytes > CACHED_BYTES


def lu_applying_threads(height: int, dtype: DType) -> int:
    """Two rows each, as far as their registers allow, and one for each element of a panel's top square."""
    return max(min(height // 2, 4096 // dtype.itemsize), LU_WIDTHS[0] ** 2)


def lu_block(n: int) -> int:
    """A product of small depth is bound by memory, so panels are gathered into blocks, which update the rest."""
    return 64 if n < 512 else 128


def qr_block(k: int, batch: int) -> int:
    """As `lu_block`. A wider block needs more arithmetic, but fewer launches, which bound a small batch."""
    if int(batch) <= 4 or k >= 1024:
        return 256
    return 64 if k <= 256 else 128


def applied_block(v: View, is_for_q: bool) -> int:
    """Of reflectors that are already known. Each block is a pass over the matrix, which a large one has few of."""
    if v.cols < 4 * WIDEST_APPLIED:
        return min(qr_block(v.cols, v.batch), v.cols)
    # Split products gain from twice as many, where the workspace has room.
    has_room = v.cols >= 16 * WIDEST_APPLIED and not is_for_q
    return WIDEST_APPLIED * (2 if has_room and real_of(v.dtype).itemsize == 4 else 1)


def reflecting(c: View, limits: Limits) -> tuple[Module, int]:
    """The kernel that applies reflectors in turn, and its shared memory, which holds a column."""
    module = Module.of("medium/reflect", c.dtype, limits.wave, THREADS=REFLECTING_THREADS)
    return module, module.size_of() + c.rows * c.dtype.itemsize


def reflects_in_turn(v: View, c: View, limits: Limits) -> bool:
    """Whether a block for each column of `c` is done with the reflectors `v` before a host has launched products."""
    rounds = ceil_div(int(c.batch) * c.cols, limits.together)
    work = rounds * v.cols * (v.rows * v.dtype.itemsize + REFLECTOR_LATENCY)
    return work <= MOST_REFLECTED and reflecting(c, limits)[1] <= limits.shared_bytes


def fits_thin(a: View, limits: Limits) -> bool:
    """Whether kernels/medium/thin.cu has the whole batch on the chip at once, with room to spare."""
    return int(a.batch) * a.matrix_bytes <= limits.together * limits.shared_bytes // 2


def thin_rows(a: View, room: int, limits: Limits) -> int:
    """That a block of kernels/medium/thin.cu holds. Blocks that share a matrix must all run at once."""
    wanted = ceil_div(a.matrix_bytes, THIN_SHARE) if a.matrix_bytes > min(THIN_ALONE, room) else 1
    most = limits.together - (limits.together // SPARED_SHARE if fits_thin(a, limits) else 0)
    return max(ceil_div(a.rows, max(min(wanted, most // int(a.batch)), 1)), a.cols)


def tallest_panel(dtype: DType, width: int, limits: Limits) -> int:
    """A panel takes half of a block's registers, and leaves the rest to work in."""
    return limits.registers * 4 // 2 // (width * dtype.itemsize)


def _panel(rows: int, dtype: DType, limits: Limits, widths: tuple[int, ...], most_threads: int) -> Panel:
    """Heights are rounded up to a power of two, so that a few kernels serve all."""
    tallest = tallest_panel(dtype, widths[-1], limits)
    require(rows <= tallest, f"m is {rows}; a panel in registers has at most {tallest} rows")
    height = max(1 << ceil_log(rows), 2 * FEWEST_PANEL_THREADS)
    threads = min(height // 2, most_threads)
    # A thread also needs a row's worth of registers for sums, or for the pivot's row.
    fitting = [w for w in widths if height <= tallest_panel(dtype, w, limits) and 2 * w * dtype.itemsize <= LINE_BYTES]
    return Panel(fitting[0], threads, ceil_div(height, threads))


def lu_panel(rows: int, dtype: DType, limits: Limits) -> Panel:
    return _panel(rows, dtype, limits, LU_WIDTHS, MOST_LU_THREADS)


def qr_panel(rows: int, cols: int, dtype: DType, limits: Limits) -> Panel:
    """The kernel takes a step for each column of its width, so a thin matrix gets a narrow one."""
    widths = tuple(width for width in QR_WIDTHS if width < 2 * cols) or QR_WIDTHS[-1:]
    return _panel(rows, dtype, limits, widths, MOST_QR_THREADS)


def log_merging_lanes(size: int, slots: int, limits: Limits) -> int:
    """Lanes that share a root of a secular equation repeat some work, so there are just enough to fill the card."""
    filling = ceil_div(limits.together * MERGING_THREADS, int(slots))
    return ceil_log(min(max(filling, FEWEST_MERGING_LANES), ceil_div(size, 4), limits.wave))
