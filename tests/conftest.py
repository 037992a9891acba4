import os
import shutil
from functools import cache

import hypothesis
import pytest

import vendorsolve as vs

from . import rocm
from .simulator import SimulatedDevice

SLOW_TO_SIMULATE = {
    "test_batches": ("simulated",),
    "test_sizes_and_layouts": ("simulated",),
    **dict.fromkeys(
        (
            "test_extreme_scales_keep_full_accuracy",
            "test_hard_eigenvalue_spectra",
            "test_hard_singular_values",
            "test_ratios_stay_below_lapacks_threshold",
        ),
        ("simulated", "fake_rocm"),
    ),
}

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, tests that need a GPU")


def pytest_configure(config):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the card
    if getattr(config.option, "numprocesses", None):  # workers that each start a thread a core only slow each other
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "2")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Simulating kernels is slow, so `make test` leaves some of it to `make test-slow`."""
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        is_slow = given.get("device") in SLOW_TO_SIMULATE.get(item.originalname, ())
        if is_slow and given["dtype"] in ("float64", "complex64"):
            item.add_marker(pytest.mark.slow)


@cache
def simulated_device():
    return SimulatedDevice(computes=True)


@cache
def best_kind():
    """Asked before the stand-in for ROCm is loaded, which would pass for a GPU."""
    return vs.device().kind


def open_device(name, config):
    kind = best_kind()
    if name in ("simulated", "fake_rocm") and not shutil.which("c++"):
        pytest.skip("simulating kernels needs a C++ compiler")
    if name == "simulated":
        return simulated_device()
    if name == "fake_rocm":
        return rocm.device()
    if name not in ("cpu", kind):
        is_required = config.getoption("--require-gpu") and kind == "cpu"
        (pytest.fail if is_required else pytest.skip)(f"no {name} GPU is available")
    return vs.device(name)


@pytest.fixture(scope="session", params=["cpu", "simulated", "cuda", "hip", "fake_rocm"])
def device(request):
    return open_device(request.param, request.config)


@pytest.fixture(scope="session", params=["cpu", "cuda", "hip", "fake_rocm"])
def real_device(request):
    """One whose vendor routines compute."""
    return open_device(request.param, request.config)


@pytest.fixture(scope="session", params=["cpu", "cuda", "hip"])
def hardware(request):
    """One that another process finds too."""
    return open_device(request.param, request.config)


@pytest.fixture(scope="session")
def fake_rocm(request):
    return open_device("fake_rocm", request.config)


@pytest.fixture(scope="session", params=["cuda"])
def gpu(request):
    return open_device(request.param, request.config)


@pytest.fixture(scope="session")
def cpu():
    return vs.device("cpu")


@pytest.fixture
def stand_in():
    """A fresh `cuda` device that logs its calls and computes nothing."""
    return SimulatedDevice()
