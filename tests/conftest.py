import os
import shutil
from functools import cache

import hypothesis
import pytest

import vendorsolve as vs
from vendorsolve import devices
from vendorsolve.backends.cuda import compiler

from . import rocm
from .simulator import SimulatedDevice

SIMULATED = ("simulated", "fake_rocm")  # the devices whose kernels run on the host
# Of parts that `make test` simulates
COMPOSED = "gesv", "posv", "inverse", "potri", "det", "lstsq", "sygvd", "gbsv", "pbsv", "sqrtm", "logm"
# Those that `make test` simulates only in their own test files
TESTED_APART = "gees", "gehrd", "trsyl", "gbtrf", "gbtrs", "pbtrf", "pbtrs", "btsv", "sytrf", "sytrs", "geqp3", "pstrf"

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
    """Simulating is slow, and each dtype compiles its own kernels. So `make test` simulates only float32."""
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        if given.get("device", given.get("real_device")) not in SIMULATED:
            continue
        is_further = given.get("dtype", "float32") != "float32" or given.get("operation") in COMPOSED + TESTED_APART
        if is_further or item.get_closest_marker("slow_to_simulate"):
            item.add_marker(pytest.mark.slow)
        if any(case.items() <= given.items() for mark in item.iter_markers("exhaustive_for") for case in mark.args):
            item.add_marker(pytest.mark.exhaustive)


@pytest.fixture(autouse=True)
def fresh_steps():
    """Devices outlive a test, and would keep steps that were written with its patched block sizes."""
    yield
    for each in (
        *devices._opened.values(),
        *(simulated_device() for _ in range(simulated_device.cache_info().currsize)),
    ):
        each.families.clear()


@cache
def simulated_device():
    return SimulatedDevice(computes=True)


@cache
def best_kind():
    """Asked before the stand-in for ROCm is loaded, which would pass for a GPU."""
    return vs.device().kind


def open_device(name, config):
    kind = best_kind()
    if name in SIMULATED and not shutil.which("c++"):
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


@pytest.fixture
def nvrtc():
    try:
        compiler.nvrtc()
    except vs.LibraryNotFoundError:
        pytest.skip("NVRTC is not installed")
