import os
import shutil
from functools import cache

import hypothesis
import pytest

import vendorsolve as vs

from .simulator import SimulatedDevice

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, tests that need a GPU")


def pytest_configure(config):
    if getattr(config.option, "numprocesses", None):  # workers that each start a thread a core only slow each other
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "2")


@cache
def simulated_device():
    return SimulatedDevice(runs_kernels=True)


def open_device(name, config):
    if name == "simulated":
        if not shutil.which("c++"):
            pytest.skip("simulating kernels needs a C++ compiler")
        return simulated_device()
    if name == "cuda" and vs.device().kind != "cuda":
        (pytest.fail if config.getoption("--require-gpu") else pytest.skip)("no NVIDIA GPU is available")
    return vs.device(name)


@pytest.fixture(scope="session", params=["cpu", "simulated", "cuda"])
def device(request):
    return open_device(request.param, request.config)


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def real_device(request):
    return open_device(request.param, request.config)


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
