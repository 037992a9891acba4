"""Ranks algorithms by a table of measured times, which `python -m benchmarks.crossovers` remakes.

The table maps "operation dtype algorithm" to {order: [microseconds at batch 1, 16, 256, ...]}. Solves have two
entries, "operation/1" for one right-hand side and "operation/n" for n of them.
"""

import json
from bisect import bisect
from collections.abc import Sequence
from math import inf, log
from pathlib import Path

from ..planning.algorithm import Algorithm
from ..planning.problems import Batched
from ..runtime.dtypes import NAMES

BATCH_RATIO = 16
GROWTH = 3  # beyond the last order measured, time is taken to grow with this power of it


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


class Timings:
    def __init__(self, path: Path) -> None:
        table = json.loads(path.read_text())["microseconds"]
        self._table: dict[tuple[str, ...], Rows] = {
            tuple(key.split()): (list(map(int, rows)), list(rows.values())) for key, rows in table.items()
        }

    def estimates(self, problem: Batched, algorithms: Sequence[str]) -> list[float]:
        """The logarithm of each one's expected time; infinite for an algorithm that was never measured."""
        dtype, order, batch = NAMES[problem.dtype], problem.order, max(problem.batch, 1)
        operation, sides = problem.operation, problem.right_hand_sides

        def of(entry: str) -> list[float]:
            return [at_order(self._table.get((entry, dtype, name)), order, batch) for name in algorithms]

        if sides is None:
            return of(operation)
        if sides <= 1:
            return of(f"{operation}/1")
        share = min(log(sides) / log(max(order, 2)), 1)
        pairs = zip(of(f"{operation}/1"), of(f"{operation}/n"), strict=True)
        return [one if inf in (one, many) else between(one, many, share) for one, many in pairs]

    def ranked(self, problem: Batched, algorithms: Sequence[Algorithm]) -> list[Algorithm]:
        if len(algorithms) < 2:
            return list(algorithms)
        times = self.estimates(problem, [algorithm.name for algorithm in algorithms])
        return [algorithms[place] for place in sorted(range(len(times)), key=times.__getitem__)]
