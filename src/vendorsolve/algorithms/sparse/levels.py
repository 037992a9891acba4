"""Many systems on one pattern: one launch, in which a block factors, solves and refines each."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...analysis.levels import Levels, Sums
from ...analysis.lists import spread, starts_of
from ...analysis.structure import Structure
from ...kernels import Module, constants
from ...planning.algorithm import Algorithm, require
from ...planning.direct import Direct
from ...planning.launches import GpuRecorder, Launch
from ...planning.tasks import Task
from ...runtime.builder import ceil_div, ceil_log
from ...tuning import sparse
from ...tuning.cards import Card
from . import tables
from .tables import Table, on_device

AHEAD, CONJUGATES, LEVELS_SHIFT = constants("sparse/levels.cu", "AHEAD", "CONJUGATES", "LEVELS_SHIFT", ON_CHIP=1)
MOST_ON_CHIP = 1 << 16  # cells, whose numbers are then 16 bits


def _levels(s: Structure) -> Levels:
    return s.once(Levels, lambda: Levels.of(s))


def _deal(sums: Sums, wave: int, lists: list[list[int]]) -> Sequence[tuple[int, ...]]:
    """Adds steps' controls to each wavefront's list. Neighbouring sums are a bundle, which goes to the idlest.

    Returns each bundle's number of sums, the lanes of each, its wavefront, and its first and last step there.
    """
    term_starts, level_starts, bundles = sums.term_starts.tolist(), sums.level_starts.tolist(), []
    for first, end in pairwise(level_starts):
        loads = [0] * len(lists)
        share = ceil_div(term_starts[end] - term_starts[first], wave * len(lists))
        while first < end:
            length = max(term_starts[first + 1] - term_starts[first], 1)
            log_lanes = ceil_log(min(ceil_div(length, max(share, sparse.FEWEST_TERMS)), wave))
            count, trips = min(wave >> log_lanes, end - first), ceil_div(length, 1 << log_lanes)
            own = lists[idlest := loads.index(min(loads))]
            bundles.append((count, 1 << log_lanes, idlest, len(own), len(own) + trips - 1))
            own += [CONJUGATES * sums.conjugates] * trips
            own[-1] += 1 + log_lanes
            loads[idlest] += trips + 1
            first += count
        for own in lists:
            own[-1] += 1 << LEVELS_SHIFT
    return bundles


def _steps(phases: Sequence[Sums], wave: int, waves: int, is_on_chip: bool) -> Table:
    lists = [[0] for _ in range(waves)]
    dealt = [_deal(sums, wave, lists) for sums in phases]
    lists = [own + [0] * (-len(own) % AHEAD) for own in lists]
    starts = starts_of(np.array([*map(len, lists)]))
    terms = np.zeros((starts[-1] + AHEAD, wave, 4), np.uint16 if is_on_chip else np.uint32)
    for sums, bundles in zip(phases, dealt, strict=True):
        counts, *columns = np.array(bundles, np.int64).reshape(-1, 5).T
        owners, places = spread(counts)
        lanes, wavefronts, first, last = (column[owners] for column in columns)
        terms[starts[wavefronts] + last, places * lanes, 0] = sums.targets
        of, turns = spread(np.diff(sums.term_starts))
        trips, lane = np.divmod(turns, lanes[of])
        terms[(starts[wavefronts] + first)[of] + trips, (places * lanes)[of] + lane, 1:] = sums.operands.T
    controls = np.concatenate([*lists, [0] * AHEAD]).astype(np.int32)
    return {"starts": starts.astype(np.int32), "controls": controls, "terms": terms}


@on_device
def _elimination(s: Structure, wave: int, waves: int, is_on_chip: bool) -> Table:
    return _steps([_levels(s).elimination], wave, waves, is_on_chip)


@on_device
def _substitution(s: Structure, is_transposed: bool, wave: int, waves: int, is_on_chip: bool) -> Table:
    given = s.pivots.cols if is_transposed else s.pivots.rows
    return _steps(_levels(s).substitution(given, is_transposed), wave, waves, is_on_chip)


@on_device
def _placements(s: Structure) -> Table:
    return tables.placements_at(s, _levels(s).placed)


@on_device
def _stored(s: Structure) -> Table:
    rows, cols = _levels(s).rows, _levels(s).cols
    return {"stored": np.where(rows == cols, rows, s.places(rows, cols)).astype(np.int32)}


def levels(p: Direct, steps: GpuRecorder) -> None:
    s, limits = p.structure, steps.limits
    require(s.terms + s.n <= sparse.MOST_TERMS, f"it lists every term, and takes at most {sparse.MOST_TERMS}")
    count = _levels(s).count
    module = Module.of("sparse/levels", p.dtype, limits.wave, ON_CHIP=True)
    shared = module.size_of() + count * p.dtype.itemsize
    if not (is_on_chip := shared <= limits.shared_bytes and count <= MOST_ON_CHIP):
        module, shared = Module.of("sparse/levels", p.dtype, limits.wave, ON_CHIP=False), module.size_of()
    waves, blocks = sparse.level_blocks(p, _levels(s).elimination, shared if is_on_chip else None, limits)
    shape = limits.wave, waves, is_on_chip
    if p.factors and p.factorises:
        steps.zero(p.factors)
    task: Task = {
        "batch": p.batch, "nrhs": p.nrhs, "count": count, "is_symmetric": s.is_symmetric, "is_definite": s.is_definite,
        "a": tables.system(steps, p), "placements": _placements(steps, s) if p.factorises else None,
        "elimination": _elimination(steps, s, *shape) if p.factorises else None,
        "substitution": _substitution(steps, s, p.is_transposed, *shape) if p.nrhs else None,
        "stored": p.factors and _stored(steps, s)["stored"], "values": p.a, "factors": p.factors, "b": p.b, "x": p.x,
        "scratch": None if is_on_chip else steps.matrices(p.dtype, blocks, count), "info": p.info,
    }  # fmt: skip
    steps.launch(Launch(module, "walk_levels", (blocks, 1, 1), waves * limits.wave, shared), task)


def cost(p: Direct, card: Card) -> float:
    """In microseconds: a system waits for each level, and those of a multiprocessor share its rate."""
    s, solves = p.structure, 2 * p.nrhs
    fitting = min(
        card.shared_bytes // ((s.fill + s.n) * p.dtype.itemsize + sparse.RESERVED_BYTES), sparse.RESIDENT_BLOCKS
    )
    latency, rate = (0.25, 3000) if fitting else (0.8, 1000)  # of a level, and terms in a microsecond
    work = (p.factorises * s.terms + solves * (s.fill + s.entries.rows.size)) / rate
    each = ceil_div(p.batch, card.multiprocessors)
    waits = ceil_div(each, fitting or sparse.OFF_CHIP_BLOCKS) * s.height * (p.factorises + solves) * latency
    return 12 + waits + each * work


LEVELS = Algorithm("levels", levels, is_own_kernel=True, cost=cost)
