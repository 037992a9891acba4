"""The order in which an NVIDIA GPU tries its algorithms."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..planning.algorithm import Algorithm, Standing
from ..planning.batches import narrow_class
from ..planning.device import Device
from ..planning.direct import Direct
from ..planning.launches import Limits
from ..planning.problems import Batched
from .cards import HOPPER, Card
from .timings import Timings, read_table

TIMINGS = Path(__file__).with_name("hopper.json")


@cache
def timings() -> Timings:
    return Timings(read_table(TIMINGS))


def ranked(
    problem: Batched, algorithms: Sequence[Algorithm], limits: Limits, card: Card = HOPPER, tuned: Timings | None = None
) -> list[Algorithm]:
    """By standing, and then by expected time. Algorithms that were never timed keep their order."""
    if len(algorithms) < 2:
        return list(algorithms)
    if isinstance(problem, Direct):  # no table has times for a pattern
        return sorted(algorithms, key=lambda algorithm: algorithm.cost(problem, card) if algorithm.cost else 0)
    # A batch is ranked as the largest of its class, whose steps it shares.
    if (most := narrow_class(max(int(problem.batch), 1), Device.batch_classes)) > int(problem.batch):
        problem = problem.with_batch(most)
    standings = [algorithm.standing(problem, limits) for algorithm in algorithms]
    if tuned and tuned.covers(problem):
        standings = [each if each is Standing.LAST_RESORT else Standing.USUAL for each in standings]
        times = tuned.estimates(problem, [algorithm.name for algorithm in algorithms], most)
    else:
        times = timings().estimates_on(card, problem, algorithms)
    return [algorithms[place] for *_, place in sorted(zip(standings, times, range(len(algorithms)), strict=True))]
