"""The clock."""

import statistics
import time
from collections.abc import Callable

MOST_RUNS = 200
FEWEST_RUNS, PATIENCE = 9, 10
TURN = 0.05  # seconds


def give_way() -> None:
    """Lets the other libraries run. A worker replaces it."""


def median_ms(run_and_wait: Callable[[], object], seconds: float) -> float:
    """The median of the runs that fit in `seconds`, after a warm-up. Slow ones get ten times as long for nine."""
    run_and_wait()
    times: list[float] = []
    turn_end = time.perf_counter() + TURN
    while len(times) < MOST_RUNS and sum(times) < seconds * (PATIENCE if len(times) < FEWEST_RUNS else 1):
        if time.perf_counter() > turn_end:
            give_way()
            turn_end = time.perf_counter() + TURN
        start = time.perf_counter()
        run_and_wait()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
