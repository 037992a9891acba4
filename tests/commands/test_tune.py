"""How cards that the shipped table is not from rank their algorithms, untuned and after `vendorsolve tune`."""

import json
import math
from contextlib import ExitStack

import numpy as np
import pytest

import vendorsolve as vs
from benchmarks.accuracy import square
from benchmarks.cases import DENSE
from vendorsolve import cli
from vendorsolve.backends.cuda.driver import CudaDriver
from vendorsolve.commands import grid, tune
from vendorsolve.commands.warm import CARDS, limits_of
from vendorsolve.tuning.cards import HOPPER, is_like_hopper
from vendorsolve.tuning.ranking import TIMINGS
from vendorsolve.tuning.timings import Entry, Timings

from ..simulator import SimulatedDevice

NAMED = {"T4": CARDS[75], "A100": CARDS[80], "RTX 4090": CARDS[89], "H100": HOPPER, "B200": CARDS[100]}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDORSOLVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def simulated(name):
    return SimulatedDevice(limits_of(NAMED[name]), card=NAMED[name])


def chosen(device, operation, dtype, n, batch=1):
    return getattr(vs, operation)(device, dtype, *square(operation, n), batch=batch).algorithm


@pytest.mark.parametrize("card", NAMED)
def test_every_card_plans_everything_and_takes_one_launch_for_tiny_matrices(card):
    device = simulated(card)
    for operation in DENSE:
        for dtype in ("float32", "complex128"):
            assert all(chosen(device, operation, dtype, n) for n in (50, 300, 3000))
            is_in_parts = operation in ("gemm", "syrk", "qr", "lstsq", "sygvd", "potri") or DENSE[operation].is_optional
            is_in_parts &= operation not in ("geev", "gees", "gehrd")
            assert is_in_parts or chosen(device, operation, dtype, 4, 100_000) == "small"


@pytest.mark.parametrize("card", NAMED)
def test_one_multiprocessor_gets_a_large_float64_matrix_only_where_float64_is_fast(card):
    is_fast = NAMED[card].float64_slowdown == 2
    assert (chosen(simulated(card), "getrf", "complex128", 90) == "small") == is_fast
    assert chosen(simulated(card), "getrf", "float32", 90) == "small"


@pytest.mark.parametrize(("card", "algorithm"), [("T4", "streamed"), ("H100", "resident"), ("B200", "resident")])
def test_a_reduction_is_blocked_sooner_where_little_fits_on_the_chip_and_memory_is_slow(card, algorithm):
    assert chosen(simulated(card), "sytrd", "float32", 3000) == algorithm


def test_more_bandwidth_moves_the_crossover_up():
    def crossover(card):
        return next(n for n in range(2000, 9000, 100) if chosen(simulated(card), "sytrd", "float64", n) != "resident")

    assert crossover("H100") < crossover("B200")


def test_a_tall_svd_that_outgrows_the_chip_is_factored_first():
    shapes = (14336, 4096), (4096, 14336), (8000, 4096), (1792, 512)
    found = [vs.gesvd(simulated("H100"), "float32", *shape).algorithm for shape in shapes]
    assert found == ["qr_first", "qr_first", "resident", "resident"]


def favouring(operation, favourite):
    """An H100 whose tuned table has one algorithm as the quickest at every shape."""
    device = simulated("H100")
    device.tuned = Timings({
        f"{entry} float32 {name}": {"16": [1 if name == favourite else 2]}
        for entry in grid.entries(operation)
        for name in (*grid.RIVALS[operation], favourite)
    })  # fmt: skip
    return device


@pytest.mark.parametrize(
    ("operation", "sizes", "usual", "other"),
    [
        ("geqrf", (20_000, 8), "thin", "tree"),
        ("geqrf", (20_000, 64), "tree", "blocked"),
        ("geqrf", (8192, 1024), "lookahead", "blocked"),
        ("qr", (20_000, 64), "tree", "householder"),
        ("orgqr", (4000, 4, 4), "panels", "blocked"),
        ("gesvd", (20_000, 64), "tree", "qr_first"),
        ("gesvd", (14336, 4096), "qr_first", "resident"),
        ("gesvd", (256, 128), "resident", "qr_first"),
        ("trsm", (1024, 4), "panels", "blocked"),
        ("trsm", (128, 50_000), "small", "panels"),
        ("gesv", (8, 1), "small", "factored"),
        ("gesv", (64, 1), "factored", "small"),
        ("expm", (8,), "small", "taylor"),
        ("lstsq", (12, 3, 1), "svd", "qr_first"),
        ("lstsq", (20_000, 16, 1), "tree", "qr_first"),
    ],
)
def test_a_tuned_table_overturns_any_choice(operation, sizes, usual, other):
    devices = simulated("H100"), favouring(operation, other)
    assert [getattr(vs, operation)(device, "float32", *sizes).algorithm for device in devices] == [usual, other]


@pytest.mark.parametrize(
    ("operation", "sizes", "options", "quickest"),
    [
        ("syevd", (100,), {}, "batched"),
        ("gesvd", (100, 100), {}, "polar"),
        ("lstsq", (12, 3, 1), {"rcond": 0}, "svd"),
        ("lstsq", (300, 100, 1), {}, "qr_waiting"),
    ],
)
def test_no_table_trades_accuracy_or_a_wait_for_time(operation, sizes, options, quickest):
    assert getattr(vs, operation)(favouring(operation, quickest), "float32", *sizes, **options).algorithm != quickest


@pytest.mark.parametrize("operation", grid.RIVALS)
def test_every_shape_of_every_operation_is_timed(monkeypatch, operation):
    monkeypatch.setattr(grid, "ORDERS", (4,))
    monkeypatch.setattr(grid, "CLIFFS", {})
    monkeypatch.setattr(tune, "LARGEST_BUFFER", 1 << 22)
    monkeypatch.setattr(tune.Bench, "microseconds", lambda self, plan: 40_000)
    [table] = tune.measured(simulated("H100"), {}, [operation], ["float32"])
    assert {key.split()[0] for key in table} == set(grid.entries(operation))
    assert {key.split()[2] for key in table} == set(grid.RIVALS[operation]) - {"partitioned", "streamed"}


@pytest.mark.parametrize("operation", ["potrf", "trsm", "getrs", "potrs", "orgqr", "ormqr"])
def test_a_random_filling_keeps_results_finite(monkeypatch, operation):
    monkeypatch.setattr(tune, "LARGEST_BUFFER", 1 << 23)
    card, n = SimulatedDevice(limits_of(HOPPER), computes=True), 260
    with ExitStack() as resources:
        bench = tune.Bench(card, resources)
        plan = bench.plan(Entry.named(next(grid.entries(operation))), "float32", n, "blocked")
        bench.fill_at_random(plan, operation, n, 1)
        bench.microseconds(plan)
        written, address = next(each for each in zip(plan.buffers, bench.buffers, strict=False) if each[0].is_written)
        card.memory.download(found := np.empty(written.nbytes // 4, "float32"), address)
    assert 0 < abs(found).max() < 10


@pytest.fixture
def tuned(monkeypatch, cache, capsys):
    """Tunes a simulated card on which `blocked` is the fastest, and returns its file."""
    monkeypatch.setattr(tune, "open_device", lambda name: simulated("T4"))
    monkeypatch.setattr(grid, "ORDERS", (4, 16))
    monkeypatch.setattr(tune, "LARGEST_BUFFER", 1 << 24)
    monkeypatch.setattr(
        tune.Bench, "microseconds", lambda self, plan: 40_000 if plan.algorithm == "blocked" else 50_000
    )
    shipped = TIMINGS.read_bytes()
    for operation in ("potrf", "getrs"):
        assert cli.main(["tune", operation, "--dtypes", "float32"]) == 0
    [path] = cache.iterdir()
    assert str(path) in capsys.readouterr().out and TIMINGS.read_bytes() == shipped
    return path


def test_tuning_changes_only_what_was_timed_on_that_card_with_those_libraries(tuned):
    assert chosen(simulated("T4"), "potrf", "float32", 8) == chosen(simulated("T4"), "getrs", "float32", 8) == "blocked"
    assert chosen(simulated("T4"), "potrf", "float64", 8) == chosen(simulated("T4"), "getrf", "float32", 8) == "small"
    upgraded = simulated("T4")
    upgraded.driver.versions["cusolver"] = (12, 9, 1)
    assert chosen(upgraded, "potrf", "float32", 8) == chosen(simulated("A100"), "potrf", "float32", 8) == "small"


def test_a_file_saved_by_an_editor_still_counts(tuned):
    tuned.write_text(json.dumps(json.loads(tuned.read_text()), indent=1), encoding="utf-8-sig", newline="\r\n")
    assert chosen(simulated("T4"), "potrf", "float32", 8) == "blocked"


ENTRY = b'{"microseconds": {"potrf float32 blocked": %s}}'
BAD_ROWS = b"{}", b'{"4": []}', b'{"4": [0]}', b'{"4": [NaN]}', b'{"8": [1], "4": [1]}', b'{"4": ["1"]}'
DAMAGED = b"", b"\xff\xfe", b"[]", b'{"microseconds": 3}', b"[" * 100_000, *(ENTRY % rows for rows in BAD_ROWS)
DAMAGED += ((ENTRY % b'{"4": [1]}').replace(b"potrf", b"potrf:0"),)


@pytest.mark.parametrize("content", DAMAGED, ids=lambda content: repr(content[-20:]))
def test_a_damaged_file_costs_a_warning(tuned, content):
    tuned.write_bytes(content)
    with pytest.warns(UserWarning, match="is damaged, and is ignored"):
        assert chosen(simulated("T4"), "potrf", "float32", 8) == "small"


@pytest.mark.parametrize(
    ("arguments", "message"), [(["lu"], "OPERATION is 'lu'"), (["--device", "cpu"], "an NVIDIA GPU")]
)
def test_refusals(capsys, arguments, message):
    assert cli.main(["tune", *arguments]) == 1 and message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("operation", "sizes", "orders"), [("potrf", (4,), (4, 256)), ("geqrf", (4096, 4), (4,)), ("gesv", (4, 8), (4,))]
)
def test_a_real_card_is_tuned(gpu, monkeypatch, cache, operation, sizes, orders):
    monkeypatch.setattr(grid, "ORDERS", orders)
    monkeypatch.setattr(tune, "LARGEST_BUFFER", 1 << 24)
    assert cli.main(["tune", operation, "--dtypes", "float32"]) == 0
    again = type(gpu)(CudaDriver(0))
    problem = getattr(vs, operation).__wrapped__(again, "float32", *sizes).problem
    assert max(again.tuned.estimates(problem, grid.RIVALS[operation], 1)) < math.inf
    card = gpu.driver.card
    assert 1e10 < card.bandwidth < 1e14 and is_like_hopper(card) == (
        card.multiprocessors == 132 and gpu.driver.architecture == 90
    )
