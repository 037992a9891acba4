"""The multifrontal method on a GPU: one launch factors, and one substitutes, with all systems' tiles side by side."""

from dataclasses import replace

import numpy as np

from ...analysis.lists import spread
from ...analysis.structure import Structure
from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.direct import Direct
from ...planning.launches import MAX_GRID, GpuRecorder, Launch
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import in_parts, panels
from ...runtime.builder import ceil_div
from ...runtime.dtypes import BYTE, INT32
from ...runtime.varying import Term, Varying
from ...tuning import sparse
from ...tuning.cards import Card
from . import tables
from .tables import SIDE, Table, by_level, on_device, records, tile_counts, tiles_across

MOST_TICKETS = 1 << 31


@on_device
def _tiles(s: Structure) -> Table:
    """Level by level, and then by column, the diagonal first. So a tile waits only for earlier tickets."""
    across, levels = (each[by_level(s)] for each in (tiles_across(s), s.fronts.levels))
    fronts, places = spread(across**2)
    rows, cols = np.divmod(places, across[fronts])
    is_upper, rows, cols = rows < cols, np.maximum(rows, cols), np.minimum(rows, cols)
    order = np.lexsort((rows, cols, levels[fronts]))
    tiles = records("multifrontal.cu", "Tile", front=fronts, row=rows, col=cols, transposed=is_upper)[order]
    tiles = tiles[~is_upper[order]] if s.is_symmetric else tiles
    return {"count": len(tiles), "tiles": tiles}


@on_device
def _stretches(s: Structure) -> Table:
    """Up the tree through all rows, and then down it through the pivots."""
    across, levels, pivots = (each[by_level(s)] for each in (tiles_across(s), s.fronts.levels, s.fronts.pivots))
    fronts, tiles = spread(across)
    rising = records("substitution.cu", "Stretch", front=fronts, top=tiles * SIDE)[np.lexsort((tiles, levels[fronts]))]
    falling = rising[rising["top"] < pivots[rising["front"]]][::-1]
    return {"count": len(rising) + len(falling), "rising": len(rising), "stretches": np.concatenate([rising, falling])}


def _drawing(module: Module, entry: str, tickets: int, steps: GpuRecorder) -> Launch:
    grid = min(tickets, sparse.TICKET_BLOCKS * steps.limits.together), 1, 1
    return Launch(module, entry, grid, module.constant("THREADS"), module.size_of())


def _factor(p: Direct, factors: View, steps: GpuRecorder) -> None:
    s, module = p.structure, Module.of("sparse/multifrontal", p.dtype, steps.limits.wave)
    placements, tiles, threads = tables.placements(steps, s), _tiles(steps, s), module.constant("THREADS")
    steps.zero(factors)
    placing = Launch(module, "place_entries", (ceil_div(placements["count"], threads) or 1, p.batch, 1), threads)
    steps.launch(placing, {"placements": placements, "values": p.a, "factors": factors})
    counters = steps.zeros(INT32, p.batch + 1, 1 + 2 * int(tiles_across(s).sum()))
    task: Task = {
        "batch": p.batch, "is_definite": s.is_definite, "tree": tables.tree(steps, s), **tiles, "factors": factors,
        "updates": steps.matrices(p.dtype, p.batch, s.fronts.updates[1]), "counters": counters.part(p.batch, 1),
        "info": p.info, "tickets": counters.address,
    }  # fmt: skip
    steps.launch(_drawing(module, "factor_fronts", tiles["count"] * p.batch, steps), task)


def _letters(s: Structure) -> int:
    return 2 * s.n + len(s.fronts.borders.items)


def _solve(p: Direct, factors: View, steps: GpuRecorder) -> None:
    s, count, sides = p.structure, p.batch * p.nrhs, sparse.SIDES_TOGETHER if p.nrhs > 1 else 1
    module, stretches = Module.of("sparse/substitution", p.dtype, steps.limits.wave, NRHS=sides), _stretches(steps, s)
    solves, threads = map(module.constant, ("MOST_SOLVES", "THREADS"))
    tickets, errors = steps.matrices(INT32, 1, solves), steps.matrices(BYTE, count, solves * module.size_of("Errors"))
    steps.clear_scratch(tickets, mail := steps.matrices(p.dtype, count, _letters(s)))
    columns: Task = {
        "batch": p.batch, "nrhs": p.nrhs, "letters": mail.rows, "a": tables.system(steps, p), "values": p.a, "b": p.b,
        "x": p.x, "residuals": steps.matrices(p.dtype, count, s.n), "errors": errors.address, "mail": mail.address,
    }  # fmt: skip
    task: Task = {
        "columns": columns, "tree": tables.tree(steps, s), **stretches, "transposed": p.is_transposed,
        "factors": factors, "tickets": tickets.address,
    }  # fmt: skip
    substituting = _drawing(module, "substitute_fronts", stretches["count"] * p.batch * ceil_div(p.nrhs, sides), steps)
    down = min(ceil_div(s.n, threads), ceil_div(sparse.MEASURING_BLOCKS * steps.limits.together, count))
    with steps.repeat(solves) as depth:  # a column that needs no more refinement skips the rest
        done = Varying(0, (Term(depth, 1, solves),))
        steps.launch(substituting, {**task, "done": done})
        steps.launch(Launch(module, "measure_errors", (down, count, 1), threads), {"columns": columns, "done": done})
    reporting = Launch(module, "report_errors", (ceil_div(count, threads), 1, 1), threads)
    steps.launch(reporting, {"columns": columns, "info": p.info})


def _fitting(elements: int, tickets: int, p: Direct) -> int:
    """How many systems or right-hand sides run at once, if each needs so much."""
    fitting = sparse.WORKSPACE_BYTES // (max(elements, 1) * p.dtype.itemsize)
    return max(min(fitting, MOST_TICKETS // tickets, MAX_GRID[1]), 1)


def _record_part(p: Direct, steps: GpuRecorder) -> None:
    s = p.structure
    factors = p.factors or steps.matrices(p.dtype, p.batch, s.length)
    steps.fill(p.info)
    if p.factorises:
        with steps.scope():
            _factor(p, factors, steps)
    if p.b and p.x:
        widest = max(_fitting(_letters(s) + s.n, 2 * int(tiles_across(s).sum()), p) // p.batch, 1)
        for first, width in panels(steps, p.nrhs, widest):
            _solve(replace(p, b=p.b.block(s.n, width, left=first), x=p.x.block(s.n, width, left=first)), factors, steps)


def multifrontal(p: Direct, steps: GpuRecorder) -> None:
    s = p.structure
    elements = (0 if p.factors else s.length) + max(s.fronts.updates[1] * p.factorises, _letters(s) + s.n)
    in_parts(p, steps, _record_part, _fitting(elements, 2 * int(tile_counts(s).sum()), p))


def cost(p: Direct, card: Card) -> float:
    """In microseconds: the chain of fronts and pivots to the root, and then every system's fronts and products."""
    s, solves = p.structure, 2 * ceil_div(p.nrhs, sparse.SIDES_TOGETHER)
    chain = (s.fronts.levels.max(initial=0) + 1) * (8 * p.factorises + 8 * bool(solves)) + 0.3 * s.height
    work = len(s.fronts.parents) * (4 * p.factorises + 2 * solves) + p.factorises * s.terms / 5e4
    return float(50 + chain + p.batch * work / card.multiprocessors)


MULTIFRONTAL = Algorithm("multifrontal", multifrontal, is_own_kernel=True, cost=cost)
