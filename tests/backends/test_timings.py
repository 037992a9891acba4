import ast
import json
from math import exp

import pytest

import vendorsolve as vs
from vendorsolve.backends.cuda.device import ALGORITHMS
from vendorsolve.commands import grid
from vendorsolve.tuning.ranking import TIMINGS
from vendorsolve.tuning.timings import Entry, Timings


@pytest.mark.parametrize(
    ("n", "batch", "expected"),
    [(2, 1, 10), (1, 1, 10), (4, 1, 20), (2, 4, 20), (2, 160, 328), (8, 3, 120), (16, 1, 320)],
)
def test_times_are_interpolated_and_extended(cpu, n, batch, expected):
    timings = Timings({"potrf float32 small": {"2": [10, 40], "8": [40]}})
    problem = vs.potrf.__wrapped__(cpu, "float32", n, batch=batch).problem
    assert exp(timings.estimates(problem, ["small"], batch)[0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("m", "n", "expected"), [(16, 16, 10), (64, 8, 40), (128, 16, 320), (16 * 512, 2, 320), (2, 1024, 10)]
)
def test_a_tall_matrix_is_looked_up_at_equal_work(cpu, m, n, expected):
    """A wide one counts as square, and one past the tallest entry as that entry."""
    timings = Timings({"geqrf float32 small": {"16": [10]}, "geqrf:8 float32 small": {"8": [40]}})
    problem = vs.geqrf.__wrapped__(cpu, "float32", m, n).problem
    assert exp(timings.estimates(problem, ["small"], 1)[0]) == pytest.approx(expected)


@pytest.mark.parametrize(("nrhs", "expected"), [(1, 10), (8, 20), (16, 40), (32, 80), (128, 160), (5000, 320)])
def test_right_hand_sides_are_interpolated(cpu, nrhs, expected):
    times = {"1": 10, "8": 20, "n": 80, "16n": 320}
    timings = Timings({f"trsm/{count} float32 small": {"32": [time]} for count, time in times.items()})
    problem = vs.trsm.__wrapped__(cpu, "float32", 32, nrhs).problem
    assert exp(timings.estimates(problem, ["small"], 1)[0]) == pytest.approx(expected)


def test_the_shipped_table_has_every_rival_on_square_matrices():
    keys = [key.split() for key in json.loads(TIMINGS.read_text())["microseconds"]]
    in_parts = {"gesv", "posv", "inverse", "potri", "det", "lstsq", "expm"}
    assert {(Entry.named(entry).operation, dtype, name) for entry, dtype, name in keys} == {
        (operation, dtype, name)
        for operation in grid.RIVALS.keys() - in_parts
        for name in grid.rivals(Entry(operation))
        for dtype in ("float32", "complex64", *("float64", "complex128") * (name != "split"))
    }


def test_no_file_of_the_tuning_folder_names_an_algorithm():
    names = {algorithm.name for algorithms in ALGORITHMS.values() for algorithm in algorithms}
    nodes = [node for path in TIMINGS.parent.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    strings = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert "hopper.json" in strings and not names & strings
