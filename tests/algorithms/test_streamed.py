"""The blocked reductions, in panels small enough to simulate, and on a GPU in their own."""

import re

import numpy as np
import pytest

import vendorsolve as vs
from benchmarks.accuracy import lapacks_ratio, square
from benchmarks.matrices import inputs_of
from vendorsolve.commands.warm import limits_of
from vendorsolve.planning.launches import Limits
from vendorsolve.runtime.steps import walk
from vendorsolve.tuning.cards import HOPPER
from vendorsolve.verify.residuals import LIMIT

from ..conftest import open_device
from ..running import DTYPES, run, sample
from ..simulator import SimulatedDevice
from .test_medium import checked

OPERATIONS = ["sytrd", "syevd", "gesvd"]


@pytest.fixture(scope="session", params=["simulated", "cuda"])
def device(request):
    return open_device(request.param, request.config)


@pytest.fixture
def small_panels(monkeypatch):
    sizes = {"STREAMED_WIDTH": 8, "STREAMING_THREADS": 128, "STREAMED_PASSES": (32,)}
    sizes["HANDED_OVER"] = {False: 0, True: 0}
    for name, size in sizes.items():
        monkeypatch.setattr(f"vendorsolve.tuning.large_blocks.{name}", size)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_sizes_and_options(device, small_panels, operation, dtype):
    without_vectors = {"vectors": False} if operation == "syevd" else {}
    cases = [((10,), 3, {}), ((37,), 2, {"lower": False, "order": "C"}), ((83,), 1, without_vectors)]
    if operation == "gesvd":
        cases = [((10, 10), 3, {}), ((37, 45), 2, {"order": "C", "vectors": "full"}), ((250, 99), 1, {"vectors": None})]
    for sizes, batch, options in cases:
        checked(device, operation, sample(operation, dtype, sizes, batch), sizes, "streamed", **options)


@pytest.mark.slow
def test_a_tile_of_several_passes(small_panels, monkeypatch):
    monkeypatch.setattr("vendorsolve.tuning.large_blocks.streamed_steps", lambda *_, **__: 16)
    wider = SimulatedDevice(Limits(wave=32, shared_bytes=227 << 10, registers=65536, together=15), computes=True)
    checked(wider, "sytrd", sample("sytrd", "complex128", (200,), 1), (200,), "streamed")


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", OPERATIONS)
def test_hard_matrices(device, small_panels, operation):
    names, inputs = inputs_of(operation, "float32", sizes := square(operation, 35))
    outputs = run(
        device, getattr(vs, operation)(device, "float32", *sizes, batch=len(names), algorithm="streamed"), inputs
    )
    assert lapacks_ratio(operation, "streamed", inputs, outputs, is_lapacks_own=False) <= LIMIT


@pytest.mark.parametrize("operation", ["syevd", "gesvd"])
def test_only_a_steep_matrix_is_streamed_again_and_keeps_its_small_values(device, small_panels, operation):
    x = np.random.default_rng(0).standard_normal((2, 90, 30))
    x[1] *= np.where(np.arange(30) % 3, 1, 1e-5)
    a = (x.mT @ x if operation == "syevd" else x).astype("float32")
    plan = getattr(vs, operation)(
        device, "float32", *a.shape[1 + (operation == "syevd") :], batch=2, algorithm="streamed"
    )
    outputs, exact = run(device, plan, {"a": a}), np.linalg.svd(a.astype(float), compute_uv=False)
    found = outputs["w"][:, ::-1] if operation == "syevd" else outputs["s"]
    assert re.search(r"large/\w+diagonal.cu\[REAL_BYTES=8", plan.explain())
    np.testing.assert_allclose(found, exact, rtol=2e-5)


@pytest.mark.parametrize(("dtype", "n"), [("float32", 3301), ("complex128", 1702)])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_matrix_that_outgrows_the_chip_repeats_bit_for_bit(gpu, monkeypatch, operation, dtype, n):
    monkeypatch.setattr("vendorsolve.tuning.large_blocks.HANDED_OVER", {False: 1.5, True: 1.5})  # quicker to judge
    inputs = sample(operation, dtype, sizes := square(operation, n), 1)
    first = checked(gpu, operation, inputs, sizes, "streamed")
    again = run(gpu, getattr(vs, operation)(gpu, dtype, *sizes, algorithm="streamed"), inputs)
    assert all(first[name].tobytes() == again[name].tobytes() for name in first)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_steps_and_workspace_hardly_grow_with_the_order(operation, dtype):
    card = SimulatedDevice(limits_of(HOPPER))
    for n in (3000, 4096) if (operation, dtype) == ("gesvd", "complex128") else (4500, 11111, 16384):
        plan = getattr(vs, operation)(card, dtype, *square(operation, n), algorithm="streamed", capturable=True)
        assert len(walk(plan.steps)) < 1000 and plan.workspace_bytes <= 6 * n * n * np.dtype(dtype).itemsize


def test_a_matrix_that_fits_on_the_chip_is_refused(stand_in):
    with pytest.raises(vs.UnsupportedError, match="n is 300; it is for a matrix that outgrows the chip"):
        vs.syevd(stand_in, "float32", 300, algorithm="streamed")
