"""Ranks algorithms by a table of measured times, which `python -m benchmarks.crossovers` remakes.

The table maps "operation dtype algorithm" to {order: [microseconds at batch 1, 16, 256, ...]}. Solves have two
entries, "operation/1" for one right-hand side and "operation/n" for n of them.
"""

import json
from bisect import bisect
from collections.abc import Sequence
from math import inf, log
from pathlib import Path

from ...runtime.dtypes import NAMES
from ..algorithm import Algorithm
from ..problems import Problem

BATCH_RATIO = 16
GROWTH = 3  # beyond the last order measured, time is taken to grow with this power of it


def between(low: float, high: float, share: float) -> float:
    return low + (high - low) * share


def at_batch(times: Sequence[float], batch: int) -> float:
    """The logarithm of the time. Beyond the last batch measured the card is full, and time grows in proportion."""
    last = BATCH_RATIO ** (len(times) - 1)
    if batch >= last:
        return log(times[-1] * batch / last)
    if batch < BATCH_RATIO:  # no card is full yet; what grows is the cost of lanes, and the first few cost the most
        return between(log(times[0]), log(times[1]), log(batch) / log(BATCH_RATIO))
    index = (batch.bit_length() - 1) // (BATCH_RATIO.bit_length() - 1)
    # Time is flat until the card is full and then linear, so a straight line fits better than a power.
    return log(between(times[index], times[index + 1], (batch / BATCH_RATIO**index - 1) / (BATCH_RATIO - 1)))


class Timings:
    def __init__(self, path: Path) -> None:
        self._table: dict[str, dict[str, list[float]]] = json.loads(path.read_text())["microseconds"]

    def _lookup(self, key: str, order: float, batch: int) -> float:
        if not (rows := self._table.get(key)):
            return inf
        orders, times = list(map(int, rows)), list(rows.values())
        above = bisect(orders, order)
        if above == 0:
            return at_batch(times[0], batch)
        if above == len(orders):
            return at_batch(times[-1], batch) + GROWTH * log(order / orders[-1])
        share = log(order / orders[above - 1]) / log(orders[above] / orders[above - 1])
        return between(at_batch(times[above - 1], batch), at_batch(times[above], batch), share)

    def estimate(self, problem: Problem, algorithm: str) -> float:
        """The logarithm of the expected time; infinite for an algorithm that was never measured."""
        rest, order, batch = f"{NAMES[problem.dtype]} {algorithm}", problem.order, max(problem.batch, 1)
        if (sides := problem.right_hand_sides) is None:
            return self._lookup(f"{problem.operation} {rest}", order, batch)
        one, many = (self._lookup(f"{problem.operation}/{count} {rest}", order, batch) for count in "1n")
        if sides <= 1 or inf in (one, many):
            return one
        return between(one, many, min(log(sides) / log(max(order, 2)), 1))

    def ranked(self, problem: Problem, algorithms: Sequence[Algorithm]) -> list[Algorithm]:
        return sorted(algorithms, key=lambda algorithm: self.estimate(problem, algorithm.name))
