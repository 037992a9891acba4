"""The sizes by which the Schur form is found, and equations are solved on it."""

from ..kernels import Module
from ..planning.launches import Limits
from ..planning.views import View
from ..runtime.builder import ceil_div
from ..runtime.dtypes import DType

REDUCED_ROWS, UPDATED_ROWS = 64, 64  # for each block of a crew, in the reduction and the iteration
LARGEST_CREW = 112  # leaves some of a large card to other kernels
CHASED_STEPS = 32, 16  # in one window: the most that shared memory has room for
LAUNCH_ELEMENTS = 1 << 26  # for each block: the matrices' elements, times the eigenvalues that a launch finds
TILE_SIDES = 8, 16, 32
WINDOWS = {0: 16, 384: 24, 768: 32}  # the rows of a deflation window, by the least order that it serves


def crew_size(a: View, rows_each: int, limits: Limits) -> int:
    """The blocks that share a matrix. All of a batch's must run at once."""
    return max(min(limits.together // int(a.batch), ceil_div(a.rows, rows_each), LARGEST_CREW), 1)


def deflation_window(a: View) -> int:
    """A window's time grows with the square of its size. A larger one saves sweeps, whose time grows with the order."""
    return WINDOWS[max(least for least in WINDOWS if least <= a.rows)]


def found_in_a_launch(a: View, limits: Limits) -> int:
    """Eigenvalues. A card that drives a display ends a launch after a few seconds."""
    blocks = crew_size(a, UPDATED_ROWS, limits) * int(a.batch)
    each = LAUNCH_ELEMENTS * min(blocks, limits.together) // (int(a.batch) * a.rows**2)
    return max(each, max(WINDOWS.values()))


def _roomiest(modules: list[Module], limits: Limits) -> Module:
    """The first that fits; if none does, the launch will say so."""
    return next((module for module in modules if module.size_of() <= limits.shared_bytes), modules[-1])


def iteration_module(dtype: DType, limits: Limits) -> Module:
    team = {"TEAM_ROWS": limits.wave, "TEAM_COLS": 1, "AHEAD": 4, "VECTORS": 1}
    return _roomiest([Module.of("schur/multishift", dtype, limits.wave, **team, STEPS=k) for k in CHASED_STEPS], limits)


def equations_module(dtype: DType, order: int, limits: Limits) -> Module:
    useful = [side for side in TILE_SIDES if side < 2 * order or side == TILE_SIDES[0]]
    return _roomiest([Module.of("schur/equations", dtype, limits.wave, SIDE=side) for side in useful[::-1]], limits)
