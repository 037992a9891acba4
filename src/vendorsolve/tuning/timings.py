"""Estimates algorithms' times from a table of measured ones, which `vendorsolve tune` makes for a card.

The table maps "entry dtype algorithm" to {order: [microseconds at batch 1, 16, 256, ...]}. An entry is an operation and
a shape, as in "ormqr/1:8". After "/" are its right-hand sides, if it has any: so many, or as in "/n" and "/16n" a
multiple of the order. After ":" are a tall matrix's rows to a column, and the order is then its short side.
"""

import json
import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from math import cbrt, exp, inf, log
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..planning.algorithm import Algorithm
from ..planning.problems import Batched
from ..runtime.dtypes import NAMES
from .cards import BLOCKED, HOPPER, Card, is_like_hopper

BATCH_RATIO = 16
GROWTH = 3  # beyond the last order measured, time is taken to grow with this power of it
MOST_GAIN = 2  # that is believed of a faster card, since launches take as long there


def between(low: float, high: float, share: float) -> float:
    return low + (high - low) * share


def at_batch(times: Sequence[float], batch: int) -> float:
    """The logarithm of the time. Beyond the last batch measured, each matrix adds what each of the last ones did."""
    if batch == 1:
        return log(times[0])
    last = BATCH_RATIO ** (len(times) - 1)
    if batch >= last:
        each = (times[-1] - times[-2]) / (last - last / BATCH_RATIO) if len(times) > 1 else times[0]
        return log(times[-1] + max(each, 0) * (batch - last))
    if batch < BATCH_RATIO:  # no card is full yet; what grows is the cost of strands, and the first few cost the most
        return between(log(times[0]), log(times[1]), log(batch) / log(BATCH_RATIO))
    index = (batch.bit_length() - 1) // (BATCH_RATIO.bit_length() - 1)
    # Time is flat until the card is full and then linear, so a straight line fits better than a power.
    return log(between(times[index], times[index + 1], (batch / BATCH_RATIO**index - 1) / (BATCH_RATIO - 1)))


Rows = tuple[list[int], list[list[float]]]  # the orders, and the times at each


def at_order(rows: Rows, order: float, batch: int) -> float:
    orders, times = rows
    above = bisect(orders, order)
    if above == 0:
        return at_batch(times[0], batch)
    if above == len(orders):
        return at_batch(times[-1], batch) + GROWTH * log(order / orders[-1])
    share = log(order / orders[above - 1]) / log(orders[above] / orders[above - 1])
    return between(at_batch(times[above - 1], batch), at_batch(times[above], batch), share)


def along(points: list[tuple[float, float]], size: float) -> float:
    """Interpolates between pairs of a size and a time, by the size's logarithm. The ends hold beyond them."""
    points.sort()
    above = bisect(points, (size, inf))
    if above in (0, len(points)):
        return points[0 if above == 0 else -1][1]
    (low, at_low), (high, at_high) = points[above - 1 : above + 1]
    return between(at_low, at_high, log(size / low) / log(high / low))


class Entry(NamedTuple):
    operation: str
    nrhs: int = 0  # 0 where the operation has none
    is_relative: bool = False  # whether `nrhs` is a multiple of the order
    aspect: int = 1

    @classmethod
    def named(cls, name: str) -> "Entry":
        if not (match := re.fullmatch(r"(\w+)(/([1-9]\d{0,5})?(n)?)?(?::([1-9]\d{0,5}))?", name)):
            raise ValueError(f"{name!r} is not an operation and a shape")
        return cls(match[1], int(match[3] or 1) if match[2] else 0, bool(match[4]), int(match[5] or 1))

    def right_hand_sides(self, order: float) -> float:
        return self.nrhs * max(order, 2) if self.is_relative else self.nrhs


Table: TypeAlias = dict[str, dict[str, list[float]]]


def read_table(path: Path) -> Table:
    table: Table = json.loads(path.read_text(encoding="utf-8-sig"))["microseconds"]
    return table


def table_text(card: str, table: Mapping[str, Any]) -> str:
    """An entry a line."""
    lines = ",\n".join(f'"{key}": {json.dumps(table[key], separators=(",", ":"))}' for key in sorted(table))
    return f'{{"device": {json.dumps(card)}, "microseconds": {{\n{lines}\n}}}}\n'


class Timings:
    def __init__(self, table: Table) -> None:
        # By operation and dtype, then by algorithm, and then by aspect
        self._table: dict[tuple[str, str], dict[str, dict[int, list[tuple[Entry, Rows]]]]] = {}
        for key, rows in table.items():
            name, dtype, algorithm = key.split()
            entry = Entry.named(name)
            shapes = self._table.setdefault((entry.operation, dtype), {}).setdefault(algorithm, {})
            shapes.setdefault(entry.aspect, []).append((entry, (list(map(int, rows)), list(rows.values()))))

    def covers(self, problem: Batched) -> bool:
        return (problem.operation, NAMES[problem.dtype]) in self._table

    def estimates(self, problem: Batched, algorithms: Sequence[str], batch: int) -> list[float]:
        """The logarithm of each one's expected time; infinite for an algorithm that was never measured."""
        if not (measured := self._table.get((problem.operation, NAMES[problem.dtype]))):
            return [inf] * len(algorithms)
        order, aspect, nrhs = problem.order, problem.aspect, problem.right_hand_sides or 0

        def at_aspect(entries: list[tuple[Entry, Rows]]) -> float:
            n = order / cbrt(entries[0][0].aspect)  # of the matrix of that aspect which is as much work
            return along([(entry.right_hand_sides(n), at_order(rows, n, batch)) for entry, rows in entries], nrhs)

        return [
            along([(each, at_aspect(entries)) for each, entries in shapes.items()], aspect) if shapes else inf
            for shapes in map(measured.get, algorithms)
        ]

    def estimates_on(self, card: Card, problem: Batched, algorithms: Sequence[Algorithm]) -> list[float]:
        """From Hopper's times for the batch that loads each of its multiprocessors as this one loads the card's."""
        names, batch = [algorithm.name for algorithm in algorithms], int(problem.batch)
        if is_like_hopper(card) or not self.covers(problem):
            return self.estimates(problem, names, batch)
        alike = max(round(batch * HOPPER.multiprocessors / card.multiprocessors), 1) if batch > 1 else 1
        on_hopper = problem.with_batch(alike)

        def moved(algorithm: Algorithm, time: float) -> float:
            cost = algorithm.cost or BLOCKED
            return log(max(time + cost(problem, card) - cost(on_hopper, HOPPER), time / MOST_GAIN))

        times = self.estimates(problem, names, alike)
        return [moved(algorithm, exp(time)) for algorithm, time in zip(algorithms, times, strict=True)]
