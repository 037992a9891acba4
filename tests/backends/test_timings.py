import json
from math import exp

import pytest

import vendorsolve as vs
from vendorsolve.commands.tune import RIVALS
from vendorsolve.tuning.ranking import TIMINGS
from vendorsolve.tuning.timings import Timings


@pytest.mark.parametrize(
    ("n", "batch", "expected"),
    [(2, 1, 10), (1, 1, 10), (4, 1, 20), (2, 4, 20), (2, 160, 328), (8, 3, 120), (16, 1, 320)],
)
def test_times_are_interpolated_and_extended(cpu, n, batch, expected):
    timings = Timings({"potrf float32 small": {"2": [10, 40], "8": [40]}})
    problem = vs.potrf.__wrapped__(cpu, "float32", n, batch=batch).problem
    assert exp(timings.estimates(problem, ["small"], batch)[0]) == pytest.approx(expected)


def test_every_algorithm_with_a_rival_was_measured():
    measured = {
        (key.split()[0].partition("/")[0], *key.split()[1:]) for key in json.loads(TIMINGS.read_text())["microseconds"]
    }
    assert measured == {
        (operation, dtype, name)
        for operation, names in RIVALS.items()
        for name in names
        for dtype in ("float32", "float64", "complex64", "complex128")
    }
