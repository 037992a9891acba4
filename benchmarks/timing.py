"""The clock."""

import statistics
import time
from collections.abc import Callable

MOST_RUNS = 200


def median_ms(run_and_wait: Callable[[], object], seconds: float) -> float:
    """The median of as many runs as fit in `seconds`, after one that warms up. At least one is timed."""
    run_and_wait()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or (len(times) < MOST_RUNS and time.perf_counter() < deadline):
        start = time.perf_counter()
        run_and_wait()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
