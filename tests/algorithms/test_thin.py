"""QR of a few long columns, by one block and by several."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.accuracy import lapacks_ratio
from benchmarks.matrices import inputs_of
from vendorsolve.planning.launches import Limits
from vendorsolve.verify.residuals import LIMIT

from ..conftest import open_device
from ..ops.test_conformance import padding
from ..running import DTYPES, run, sample
from ..simulator import SimulatedDevice
from .test_medium import checked


@pytest.fixture(scope="session", params=["simulated", "cuda", "hip"])
def device(request):
    return open_device(request.param, request.config)


@pytest.fixture(params=["one block", "several"])
def spread(request, monkeypatch):
    if request.param == "several":
        monkeypatch.setattr("vendorsolve.tuning.blocks.THIN_ALONE", 0)
        monkeypatch.setattr("vendorsolve.tuning.blocks.THIN_SHARE", 1)


def assert_as_lapacks(device, a, **options):
    """A residual's limit grows with the rows, and so says little of a long column. This one grows with the columns."""
    outputs, (_, m, n) = checked(device, "geqrf", {"a": a}, a.shape[1:], "thin", **options), a.shape
    for matrix, packed, tau in zip(a, outputs["a"], outputs["tau"], strict=True):
        (expected, expected_tau), _ = scipy.linalg.qr(matrix.astype(np.promote_types(a.dtype, "f8")), mode="raw")
        limit = LIMIT * n * np.finfo(a.dtype).eps
        assert np.abs(tau - expected_tau).max() <= limit
        for part in (np.triu, lambda x: np.tril(x, -1)):
            assert np.abs(part(packed - expected)).max() <= limit * np.abs(part(expected)).max(), (m, n)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
def test_sizes_and_layouts(device, spread, dtype):
    layouts = itertools.cycle([{}, {"order": "C"}, {"source": "C"}, {"order": "C", "source": "F"}])
    for sizes, batch in zip([(1, 1), (40, 16), (513, 1), (1100, 5), (700, 9)], itertools.cycle((1, 2))):
        layout = next(layouts)
        gaps = padding("geqrf", dtype, sizes, **layout) if batch > 1 else {}
        assert_as_lapacks(device, sample("geqrf", dtype, sizes, batch)["a"], **layout, **gaps)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_hard_matrices_of_several_blocks(device, spread, dtype):
    names, inputs = inputs_of("geqrf", dtype, (90, 6))
    plan = vs.geqrf(device, dtype, 90, 6, algorithm="thin")
    for name, a in zip(names, inputs["a"], strict=True):
        assert lapacks_ratio("geqrf", "thin", {"a": a[None]}, run(device, plan, {"a": a[None]}), False) <= LIMIT, name


def test_only_a_tail_of_zeros_goes_unreflected(device, spread):
    a = np.zeros((3, 50, 1), np.float32)
    a[:, 0, 0], a[1, -1], a[2, -2:] = (2, 2, 0), 1e-30, [[3 * 2.0**-140], [4 * 2.0**-140]]
    outputs = checked(device, "geqrf", {"a": a[:2]}, (50, 1), "thin")
    assert outputs["tau"].tolist() == [[0], [2]] and outputs["a"][:, 0, 0].tolist() == [2, -2]
    outputs = run(device, vs.geqrf(device, "float32", 50, 1, algorithm="thin"), {"a": a[2:]})
    np.testing.assert_allclose(outputs["a"][0, [0, -2, -1], 0], [-5 * 2.0**-140, 0.6, 0.8], rtol=1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_element_that_is_not_finite_reaches_r_and_no_other_matrix(device, spread, value):
    a = sample("geqrf", "float32", (600, 3), 2)["a"]
    a[0, -1, 1] = value
    packed = run(device, vs.geqrf(device, "float32", 600, 3, batch=2, algorithm="thin"), {"a": a})["a"]
    assert np.isfinite(np.diagonal(packed[0])).tolist() == [True, False, False] and np.isfinite(packed[1]).all()


@pytest.mark.slow_to_simulate
@given(n=st.integers(1, 16), more=st.integers(0, 3000), batch=st.integers(1, 2))
def test_random_requests(device, n, more, batch):
    assert_as_lapacks(device, sample("geqrf", "float32", (2 * n + more, n), batch)["a"])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n", "batch"), [(100_001, 16, 1), (1_000_000, 1, 1), (20_000, 3, 16), (4500, 2, 300)])
def test_matrices_that_fill_the_card_repeat_bit_for_bit(gpu, dtype, m, n, batch):
    if "thin" not in vs.algorithms(vs.geqrf, gpu, dtype, m, n, batch=batch):
        pytest.skip("the card has too little shared memory")
    a, plan = sample("geqrf", dtype, (m, n), batch)["a"], vs.geqrf(gpu, dtype, m, n, batch=batch, algorithm="thin")
    assert_as_lapacks(gpu, a)
    assert run(gpu, plan, {"a": a})["a"].tobytes() == run(gpu, plan, {"a": a})["a"].tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(("m", "together"), [(600, 1), (2500, 4)])
def test_wavefronts_of_64_with_little_shared_memory(m, together):
    other = SimulatedDevice(Limits(64, 64 << 10, 65536, together), computes=True)
    assert_as_lapacks(other, sample("geqrf", "complex64", (m, 10), 1)["a"])


def test_it_is_the_default_for_long_columns_that_the_chip_holds(stand_in):
    for m, n, algorithm in ((3000, 1, "thin"), (20_000, 4, "thin"), (20_000, 17, "tree"), (1 << 20, 16, "tree")):
        assert vs.geqrf(stand_in, "complex128", m, n).algorithm == algorithm
    assert vs.geqrf(stand_in, "float32", 300, 4).algorithm != "thin"
    assert "medium/thin.cu" in vs.qr(stand_in, "float32", 100_000, 1).explain()


@pytest.mark.parametrize(
    ("m", "n", "reason"), [(99, 17, "n is 17; it takes at most 16"), (3, 4, "m is 3"), (1 << 24, 2, "shared memory")]
)
def test_other_shapes_are_refused(stand_in, m, n, reason):
    with pytest.raises(vs.UnsupportedError, match=reason):
        vs.geqrf(stand_in, "float32", m, n, algorithm="thin")
