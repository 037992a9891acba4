"""Shapes that the shipped table of timings lacks. Algorithms state their standing in these terms."""

from ..planning.launches import Limits
from ..planning.problems import Gemm, Solve
from ..planning.views import View
from ..runtime.builder import ceil_div
from ..runtime.dtypes import is_complex
from ..runtime.varying import RunTimeSize
from .blocks import FEW_RHS, LINE_WIDTHS, QR_WIDTHS, THIN_WIDTH, TREE_LEAF, strip, sweeps, tallest_panel

VERY_TALL = 16  # rows to a column, from which a matrix has too few columns to keep a block or a card busy
TWO_PANELS = 256 << 10  # bytes; one block factors as much sooner than several launches can

# Microseconds on an H200: of launching a split product, of splitting a real number, and of a tile and each of its terms
SPLIT_START, SPLIT_NUMBER, SPLIT_TILE, SPLIT_TERM = 12, 2.3e-6, 3, 0.0225
VENDORS_START, VENDORS_TERM = 5, 4.2e-8  # the latter of one element
LEAST_GAIN = 1.25
IDLE_ROUNDS = 1 << 31  # real multiplications of one squaring


def is_very_tall(a: View) -> bool:
    """Whether it pays to cut the matrix into pieces, and factor those as a batch."""
    return a.rows > 2 * TREE_LEAF and a.rows >= VERY_TALL * a.cols and a.matrix_bytes > TWO_PANELS


def has_few_long_columns(a: View, limits: Limits) -> bool:
    """At most a panel of columns, which are too long for one block's registers."""
    widths = [width for width in QR_WIDTHS if a.cols <= width <= THIN_WIDTH]
    return bool(widths) and a.rows > max(tallest_panel(a.dtype, widths[-1], limits), TREE_LEAF)


def splitting_pays(p: Gemm, side: int, limits: Limits) -> bool:
    """Whether the product's tiles, of that side, fill the card and outweigh the pass that splits its factors."""
    sizes, parts = (p.c.rows, p.c.cols, p.a.cols), 1 + is_complex(p.dtype)
    m, n, k = ((int(size) + max(size.least, 0)) // 2 if isinstance(size, RunTimeSize) else size for size in sizes)
    batch, n, k = int(p.batch), parts * n, parts * k
    rounds = ceil_div(batch * ceil_div(m, side) * ceil_div(n, side), limits.together)
    ours = SPLIT_START + SPLIT_NUMBER * batch * (m + n) * k + rounds * (SPLIT_TILE + SPLIT_TERM * k)
    return LEAST_GAIN * ours <= VENDORS_START + VENDORS_TERM * batch * m * n * k


def outweighs_idle_rounds(square: Gemm) -> bool:
    """Whether a few quicker squarings make up for the launches of all the rounds that are not needed."""
    return int(square.batch) * square.c.rows**3 * (4 if is_complex(square.dtype) else 1) >= IDLE_ROUNDS


def has_several_rhs(p: Solve, limits: Limits) -> bool:
    """More than one right-hand side, but so few that kernels/medium/sweep.cu takes about as long as for one."""
    is_medium = int(p.batch) <= FEW_RHS and p.a.rows > LINE_WIDTHS[0]
    return is_medium and p.right_hand_sides > 1 and sweeps(p.a._replace(cols=p.right_hand_sides), limits)


def has_crowded_rhs(p: Solve, limits: Limits) -> bool:
    """One matrix with too many right-hand sides for kernels/medium/strip.cu, which is the kernel that was timed."""
    b = p.a._replace(cols=p.right_hand_sides)
    return p.right_hand_sides > FEW_RHS and int(p.batch) <= 1 and not strip(b, False, limits)
