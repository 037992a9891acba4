"""The own eigenvalues and SVD of medium matrices: each way of spreading a matrix, and hard spectra."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.accuracy import square, worst_of_sizes
from benchmarks.matrices import families, inputs_of
from vendorsolve.algorithms.medium import reduction
from vendorsolve.planning.launches import Limits
from vendorsolve.planning.problems import NOT_FINITE
from vendorsolve.runtime.dtypes import NAMES
from vendorsolve.runtime.steps import walk
from vendorsolve.tuning.phases import phases
from vendorsolve.verify.residuals import LIMIT

from ..conftest import open_device
from ..ops.test_conformance import every_option, padding
from ..running import DTYPES, assert_right, run, sample
from ..simulator import HOPPER, SimulatedDevice
from .test_medium import checked

SIZES = {"sytrd": [(65,), (150,)], "syevd": [(64,), (65,), (150,)], "gesvd": [(64, 64), (130, 65), (113, 130)]}
CARDS = {
    "T4": Limits(32, 64 << 10, 65536, 40),
    "RTX 4090": Limits(32, 99 << 10, 65536, 128),
    "H100": HOPPER._replace(together=132),
    "MI210": Limits(64, 64 << 10, 65536, 104),
    "no cooperative launch": Limits(32, 64 << 10, 65536),
}


@pytest.fixture(scope="session", params=["simulated", "cuda", "hip"])
def device(request):
    return open_device(request.param, request.config)


def solved(device, operation, a, **options):
    return checked(device, operation, {"a": a}, a.shape[1 + (operation != "gesvd") :], "resident", **options)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", SIZES)
def test_sizes_and_layouts(device, operation, dtype):
    layouts = itertools.cycle([{}, {"order": "C"}, {"source": "C"}, {"order": "C", "source": "F"}])
    choices = itertools.cycle(every_option(operation))
    for sizes, batch in itertools.product(SIZES[operation], (1, 2)):
        options = next(layouts) | next(choices)
        gaps = padding(operation, dtype, sizes, **options) if batch > 1 else {}
        solved(device, operation, sample(operation, dtype, sizes, batch)["a"], **options, **gaps)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "dtype", "n", "batch", "is_so"),
    [
        (Limits(32, 12 << 10, 65536, 3), "float32", 70, 3, lambda f: f.blocks > 1 and f.at_once == 1),
        (Limits(32, 12 << 10, 65536, 2), "float64", 70, 1, lambda f: f.blocks > 1 and 0 < f.held < 8),
        (Limits(32, 12 << 10, 65536), "float32", 70, 2, lambda f: f.blocks == 1 and f.held < 18),
        (Limits(32, 3 << 10, 65536, 6), "complex128", 61, 2, lambda f: f.blocks > 4 and f.is_spilled),
        (Limits(64, 40 << 10, 65536, 7), "complex64", 101, 1, lambda f: f.blocks > 4),
    ],
    ids=["by turns", "partly in global memory", "alone", "with vectors in global memory", "wavefronts of 64"],
)
@pytest.mark.parametrize("operation", ["syevd", "gesvd"])
def test_each_way_of_spreading_a_matrix(monkeypatch, operation, limits, dtype, n, batch, is_so):
    def few(*arguments, **options):
        return phases(*arguments[:4], limits, **options)

    monkeypatch.setattr(reduction, "phases", few)
    assert is_so(next(few(n, n, batch, np.dtype(dtype), is_bidiagonal=operation == "gesvd")))
    other = SimulatedDevice(HOPPER._replace(wave=limits.wave), computes=True)
    solved(other, operation, sample(operation, dtype, square(operation, n), batch)["a"])


def test_blocks_that_run_out_of_columns_still_take_part(device):
    solved(device, "gesvd", sample("gesvd", "float64", (1500, 23), 1)["a"])


@given(
    st.sampled_from(list(CARDS.values())), st.sampled_from(list(NAMES)), st.integers(1, 6000), st.integers(0, 30_000),
    st.integers(1, 700),
)  # fmt: skip
def test_phases_cover_the_matrix_within_the_cards_limits(limits, dtype, n, more_rows, batch):
    for m, is_bidiagonal in ((n, False), (n + more_rows, True)):
        found = list(phases(m, n, batch, dtype, limits, is_bidiagonal))
        assert [phase.start for phase in found] + [n] == [0] + [phase.end for phase in found]
        for phase in found:
            assert phase.start % 4 == 0 and phase.shared_bytes <= limits.shared_bytes
            if phase.blocks > 1:  # all must run at once, and in the tridiagonal reduction none may run out of columns
                assert is_bidiagonal or (phase.blocks - 1) * min(32 // dtype.itemsize, 4) < n - phase.end
                assert phase.blocks * phase.at_once <= limits.together


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("operation", ["syevd", "gesvd"])
def test_every_order_can_be_captured_with_a_few_kernels(operation, card, dtype):
    stand_in = SimulatedDevice(CARDS[card])
    for n in (200, 513, 1025, 2100, 4096):
        plan = getattr(vs, operation)(stand_in, dtype, *square(operation, n), capturable=True)
        assert not plan.blocks_host and len(walk(plan.steps)) < 300
    assert len(stand_in.driver.modules) <= 16


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", SIZES)
def test_hard_matrices_of_several_blocks(device, operation):
    solved(device, operation, inputs_of(operation, "float32", square(operation, 150))[1]["a"])


@pytest.mark.parametrize(("dtype", "n"), [("float32", 1100), ("float64", 700)])
@pytest.mark.parametrize("operation", SIZES)
def test_hard_matrices_that_take_turns_on_the_card(gpu, operation, dtype, n):
    others = set(vs.algorithms(getattr(vs, operation), gpu, dtype, *square(operation, n))) - {"resident"}
    worst = worst_of_sizes(gpu, operation, dtype, [square(operation, n)], skipped=others)
    assert worst["resident"][0] <= LIMIT, worst


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("operation", ["syevd", "gesvd"])
def test_hard_diagonals_have_scipys_values(device, operation, dtype):
    """The reduction leaves these as they are, so that divide and conquer meets them unrounded."""
    eps, exponents = np.finfo(dtype).eps, st.floats(0, 1)
    sizes = st.sampled_from([0, 1, 2, 1 + eps, 1 + 2 * eps, eps, eps**0.5]) | exponents.map(lambda x: eps ** (3 * x))
    runs = st.lists(sizes | sizes.map(lambda x: -x), min_size=1, max_size=9)

    @given(runs, runs, st.integers(2, 70))
    def check(d, e, n):
        a = (np.diag(np.resize(d, n)) + np.diag(np.resize(e, n - 1), 1)).astype(dtype)
        a = a + np.triu(a, 1).T * (operation == "syevd")
        outputs = solved(device, operation, a[None])
        exact = (
            scipy.linalg.eigvalsh(a.astype(float)) if operation == "syevd" else scipy.linalg.svdvals(a.astype(float))
        )
        np.testing.assert_allclose(
            outputs.get("w", outputs.get("s"))[0], exact, atol=LIMIT * eps * abs(exact).max(), rtol=0
        )

    check()


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_diagonal_matrix_keeps_its_exact_values(device, dtype):
    values = np.random.default_rng(0).standard_normal(150).astype(np.finfo(dtype).dtype)
    values[[3, 70, 149]] = 0
    a = np.diag(values).astype(dtype)[None]
    assert (solved(device, "syevd", a)["w"][0] == np.sort(values)).all()
    assert (solved(device, "gesvd", a)["s"][0] == np.sort(abs(values))[::-1]).all()


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"shape": (1030, 12)}, {"shape": (1030, 13)})
@pytest.mark.parametrize("shape", [(1030, 7), (7, 1030), (1030, 12), (1030, 13)])
def test_the_trees_svd_is_accurate_at_any_rank(device, shape):
    a = np.array(list(families("float32", *shape, "general").values()), "float32")
    for vectors in ("thin", None):
        checked(device, "gesvd", {"a": a}, shape, "tree", vectors=vectors)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_the_trees_svd_reports_a_matrix_that_is_not_finite(device, dtype):
    inputs = sample("gesvd", dtype, (1100, 5), 5)
    for matrix, place, bad in zip(
        inputs["a"][1:], [(0, 0), (1099, 4), (4, 4), (0, 4)], [np.nan, np.inf] * 2, strict=True
    ):
        matrix[:], matrix[place] = np.eye(1100, 5), bad
    outputs = run(device, plan := vs.gesvd(device, dtype, 1100, 5, batch=5, algorithm="tree"), inputs)
    assert outputs["info"].tolist() == [0] + [NOT_FINITE] * 4
    assert all(np.isnan(outputs[name][1:]).all() for name in ("u", "s", "vh"))
    assert_right("gesvd", plan, *({name: each[:1] for name, each in side.items()} for side in (inputs, outputs)))


@pytest.mark.parametrize("operation", SIZES)
def test_results_repeat_bit_for_bit(gpu, operation):
    for n, batch in ((100, 300), (300, 70), (900, 1)):
        a = sample(operation, "float32", square(operation, n), 1)["a"]
        plan = getattr(vs, operation)(gpu, "float32", *square(operation, n), batch=batch, algorithm="resident")
        first, second = (run(gpu, plan, {"a": np.repeat(a, batch, 0)}) for _ in range(2))
        assert all(first[name].tobytes() == second[name].tobytes() for name in first)
        assert_right(operation, plan, {"a": a}, {name: each[-1:] for name, each in first.items()})


@pytest.mark.parametrize(("operation", "dtype", "sizes"), [
    ("syevd", "float64", (2301,)), ("gesvd", "float64", (2301, 1900)), ("gesvd", "complex128", (6000, 90)),
])  # fmt: skip
def test_matrices_that_outgrow_the_chip(gpu, operation, dtype, sizes):
    solved(gpu, operation, sample(operation, dtype, sizes, 1)["a"])
