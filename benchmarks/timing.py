"""The clock."""

import statistics
import time
from collections.abc import Callable

MOST_RUNS = 200
FEWEST_RUNS, PATIENCE = 9, 10
TURN_SECONDS, TURN_RUNS = 0.05, 40


def give_way() -> None:
    """Lets the other libraries run. A worker replaces it."""


def median_ms(run_and_wait: Callable[[], object], seconds: float, fewest: int = FEWEST_RUNS) -> float:
    """The median of the runs that fit in `seconds`, after a warm-up. Slow ones get ten times as long for `fewest`."""
    run_and_wait()
    times: list[float] = []
    turn = 0  # its first run
    while len(times) < MOST_RUNS and sum(times) < seconds * (PATIENCE if len(times) < fewest else 1):
        if len(times) - turn == TURN_RUNS or sum(times[turn:]) > TURN_SECONDS:
            give_way()
            turn = len(times)
        start = time.perf_counter()
        run_and_wait()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
