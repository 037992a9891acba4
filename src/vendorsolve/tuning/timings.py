"""Ranks algorithms by a table of measured times, which `vendorsolve tune` makes for a card.

The table maps "operation dtype algorithm" to {order: [microseconds at batch 1, 16, 256, ...]}. Solves have two
entries, "operation/1" for one right-hand side and "operation/n" for n of them.
"""

import json
from bisect import bisect
from collections.abc import Mapping, Sequence
from math import exp, inf, log
from pathlib import Path
from typing import Any, TypeAlias

from ..planning.problems import Batched
from ..runtime.dtypes import NAMES
from .cards import HOPPER, Card, busy_microseconds, is_like_hopper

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


def at_order(rows: Rows | None, order: float, batch: int) -> float:
    if not rows:
        return inf
    orders, times = rows
    above = bisect(orders, order)
    if above == 0:
        return at_batch(times[0], batch)
    if above == len(orders):
        return at_batch(times[-1], batch) + GROWTH * log(order / orders[-1])
    share = log(order / orders[above - 1]) / log(orders[above] / orders[above - 1])
    return between(at_batch(times[above - 1], batch), at_batch(times[above], batch), share)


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
        self._table: dict[tuple[str, ...], Rows] = {
            tuple(key.split()): (list(map(int, rows)), list(rows.values())) for key, rows in table.items()
        }
        self._measured = {(key[0].partition("/")[0], key[1]) for key in self._table}

    def covers(self, problem: Batched) -> bool:
        return (problem.operation, NAMES[problem.dtype]) in self._measured

    def estimates(self, problem: Batched, algorithms: Sequence[str], batch: int) -> list[float]:
        """The logarithm of each one's expected time; infinite for an algorithm that was never measured."""
        dtype, order, operation, nrhs = (
            NAMES[problem.dtype],
            problem.order,
            problem.operation,
            problem.right_hand_sides,
        )

        def of(entry: str) -> list[float]:
            return [at_order(self._table.get((entry, dtype, name)), order, batch) for name in algorithms]

        if nrhs is None:
            return of(operation)
        if nrhs <= 1:
            return of(f"{operation}/1")
        share = min(log(nrhs) / log(max(order, 2)), 1)
        pairs = zip(of(f"{operation}/1"), of(f"{operation}/n"), strict=True)
        return [one if inf in (one, many) else between(one, many, share) for one, many in pairs]

    def estimates_on(self, card: Card, problem: Batched, algorithms: Sequence[str], batch: int) -> list[float]:
        """From Hopper's times for the batch that loads each of its multiprocessors as this one loads the card's."""
        if is_like_hopper(card):
            return self.estimates(problem, algorithms, batch)
        alike = max(round(batch * HOPPER.multiprocessors / card.multiprocessors), 1) if batch > 1 else 1

        def moved(name: str, time: float) -> float:
            longer = busy_microseconds(problem, name, batch, card) - busy_microseconds(problem, name, alike, HOPPER)
            return log(max(time + longer, time / MOST_GAIN))

        times = self.estimates(problem, algorithms, alike)
        return [moved(name, exp(time)) for name, time in zip(algorithms, times, strict=True)]
