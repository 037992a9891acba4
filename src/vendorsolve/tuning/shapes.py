"""Shapes that the shipped table of timings lacks. Algorithms state their standing in these terms."""

from ..planning.launches import Limits
from ..planning.problems import Solve
from ..planning.views import View
from .blocks import FEW_RHS, LINE_WIDTHS, QR_WIDTHS, THIN_WIDTH, TREE_LEAF, strip, sweeps, tallest_panel

VERY_TALL = 16  # rows to a column, from which a matrix has too few columns to keep a block or a card busy
TWO_PANELS = 256 << 10  # bytes; one block factors as much sooner than several launches can


def is_very_tall(a: View) -> bool:
    """Whether it pays to cut the matrix into pieces, and factor those as a batch."""
    return a.rows > 2 * TREE_LEAF and a.rows >= VERY_TALL * a.cols and a.matrix_bytes > TWO_PANELS


def has_few_long_columns(a: View, limits: Limits) -> bool:
    """At most a panel of columns, which are too long for one block's registers."""
    widths = [width for width in QR_WIDTHS if a.cols <= width <= THIN_WIDTH]
    return bool(widths) and a.rows > max(tallest_panel(a.dtype, widths[-1], limits), TREE_LEAF)


def has_several_rhs(p: Solve, limits: Limits) -> bool:
    """More than one right-hand side, but so few that kernels/medium/sweep.cu takes about as long as for one."""
    is_medium = int(p.batch) <= FEW_RHS and p.a.rows > LINE_WIDTHS[0]
    return is_medium and p.right_hand_sides > 1 and sweeps(p.a._replace(cols=p.right_hand_sides), limits)


def has_crowded_rhs(p: Solve, limits: Limits) -> bool:
    """One matrix with too many right-hand sides for kernels/medium/strip.cu, which is the kernel that was timed."""
    b = p.a._replace(cols=p.right_hand_sides)
    return p.right_hand_sides > FEW_RHS and int(p.batch) <= 1 and not strip(b, False, limits)
