"""An analysis as the arrays that kernels read. Each is on a device once, while the analysis or a plan lives."""

import weakref
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...analysis.lists import Integers, Lists, spread, starts_of
from ...analysis.pattern import Entries
from ...analysis.structure import Structure
from ...kernels import constants, with_includes
from ...kernels.structures import members
from ...planning.device import Device
from ...planning.direct import Direct
from ...planning.recorder import Recorder

Key = ParamSpec("Key")
Table: TypeAlias = Mapping[str, int | NDArray[Any]]

CONJUGATED, REAL, FLAG_BITS = constants("sparse/system.cuh", "CONJUGATED", "REAL", "FLAG_BITS")
[SIDE] = constants("medium/tile.cuh", "SIDE")


class Uploaded:
    """A table with addresses in place of its arrays."""

    def __init__(self, device: Device, table: Table) -> None:
        self.fields = {name: self._upload(device, x) if isinstance(x, np.ndarray) else x for name, x in table.items()}

    def _upload(self, device: Device, array: NDArray[Any]) -> int:
        device.pool.free_deferred()
        address = device.memory.allocate(array.nbytes)
        weakref.finalize(self, device.pool.defer, partial(device.memory.free, address)).atexit = False
        if array.nbytes:
            device.memory.upload(address, np.ascontiguousarray(array).view(np.uint8))
        return address


def on_device(
    make: Callable[Concatenate[Structure, Key], Table],
) -> Callable[Concatenate[Recorder, Structure, Key], dict[str, int]]:
    @wraps(make)
    def fields(steps: Recorder, s: Structure, /, *key: Key.args, **none: Key.kwargs) -> dict[str, int]:
        uploaded = s.once((make, steps.device, key), lambda: Uploaded(steps.device, make(s, *key, **none)))
        steps.kept.append(uploaded)
        return dict(uploaded.fields)

    return fields


def records(file: str, structure: str, **columns: NDArray[Any]) -> NDArray[Any]:
    """An array of a kernel's structure of integers."""
    declared = members(with_includes(f"sparse/{file}"), structure)
    dtype = np.dtype([(name, {"int": np.int32, "i64": np.int64}[kind]) for name, kind, _ in declared], align=True)
    return np.rec.fromarrays([columns[member.name] for member in declared], dtype)


def _sources(entries: Entries, conjugated: bool = False) -> Integers:
    flags = CONJUGATED * (entries.is_conjugated ^ conjugated) + REAL * entries.is_real
    return np.asarray(entries.sources << FLAG_BITS | flags)


def placements_at(s: Structure, places: Integers) -> Table:
    """`places` has one for each entry that is factored."""
    order = np.argsort(places, kind="stable")
    read = s.factored[0][order]
    shifts = s.pivots.row_shifts[s.entries.rows[read]] + s.pivots.col_shifts[s.entries.cols[read]]
    listed = records("system.cuh", "Placement", place=places[order], source=_sources(s.entries)[read], shift=shifts)
    return {"count": len(listed), "all": listed}


@on_device
def placements(s: Structure) -> Table:
    return placements_at(s, s.places(*s.factored[1:]))


@on_device
def _system(s: Structure, trans: str) -> Table:
    sides = [(s.entries.rows, s.pivots.rows, s.pivots.row_shifts), (s.entries.cols, s.pivots.cols, s.pivots.col_shifts)]
    (rows, given, given_shifts), (cols, solved, solved_shifts) = sides if trans == "N" else sides[::-1]
    starts, order = Lists.grouping(rows, s.n)
    shifts = {"given_shift": given_shifts[given], "solved_shift": solved_shifts[solved]}
    return {
        "n": s.n,
        "conjugates_vectors": trans == ("T" if s.is_symmetric else "C"),
        "starts": starts.astype(np.int32),
        "entries": records("system.cuh", "Entry", col=cols[order], source=_sources(s.entries, trans == "C")[order]),
        "lines": records("system.cuh", "Line", given=given, solved=solved, **shifts),
    }


def system(steps: Recorder, p: Direct) -> dict[str, int]:
    return _system(steps, p.structure, p.trans) if p.nrhs else {"n": p.structure.n} | NO_SYSTEM


NO_SYSTEM = dict.fromkeys(("conjugates_vectors", "starts", "entries", "lines"), 0)


def by_level(s: Structure) -> Integers:
    """The fronts, in the order in which tables list them."""
    return np.argsort(s.fronts.levels, kind="stable")


def tiles_across(s: Structure) -> Integers:
    return -(-s.fronts.orders // SIDE)


def tile_counts(s: Structure) -> Integers:
    across = tiles_across(s)
    return across * (across + 1) // 2 if s.is_symmetric else across**2


@on_device
def tree(s: Structure) -> Table:
    f, count, order = s.fronts, len(s.fronts.parents), by_level(s)
    sizes, (updates, _), (child_starts, children) = f.borders.lengths, f.updates, Lists.grouping(f.parents, count + 1)
    children = children[: child_starts[count]]
    map_starts = starts_of(f.orders[f.parents[children]])
    maps, (owners, rows) = np.full(map_starts[-1], -1, np.int32), spread(sizes[children])
    maps[map_starts[owners] + f.places_in(f.parents[children][owners], f.borders.picked(children).items)] = rows
    columns = {
        "panel": s.n + f.panels, "update": updates, "border": f.borders.starts, "first": f.firsts, "pivots": f.pivots,
        "order": f.orders, "child": child_starts, "children": np.diff(child_starts),
        "counters": 2 * starts_of(tiles_across(s)),
        "earlier": starts_of(np.bincount(f.levels, tile_counts(s)).astype(np.int64))[f.levels],
    }  # fmt: skip
    of_children = {"update": updates[children], "border": f.borders.starts[children], "size": sizes[children]}
    return {
        "n": s.n, "count": count, "upper": s.upper, "maps": maps, "border_rows": f.borders.items.astype(np.int32),
        "fronts": records("fronts.cuh", "Front", **{name: column[order] for name, column in columns.items()}),
        "children": records("fronts.cuh", "Child", map=map_starts[:-1], **of_children),
    }  # fmt: skip
