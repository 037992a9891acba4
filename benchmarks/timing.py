"""The clock."""

import statistics
import time
from collections.abc import Callable

MOST_RUNS = 200
FEWEST_RUNS, PATIENCE = 3, 10


def median_ms(run_and_wait: Callable[[], object], seconds: float) -> float:
    """The median of the runs that fit in `seconds`, after a warm-up. Slow ones get ten times as long for three."""
    run_and_wait()
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < seconds * (PATIENCE if len(times) < FEWEST_RUNS else 1):
        start = time.perf_counter()
        run_and_wait()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
