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

# Simulating kernels is slow, and each dtype compiles its own. So on a simulated device `make test` leaves to
# `make test-slow` these tests, and every case whose `dtype` parameter is not float32.
SLOW_TO_SIMULATE = {
    "test_a_small_triangle_is_solved_and_proved_for_each_matrix_of_a_block",
    "test_any_number_of_right_hand_sides",
    "test_both_matrices_may_have_a_source",
    "test_each_kernel_solves_with_every_option",
    "test_every_option_and_layout",
    "test_every_result_of_an_oblong_svd_that_is_not_finite_is_nan",
    "test_hard_matrices_get_both_vectors",
    "test_hard_matrices_of_several_blocks",
    "test_hard_singular_values",
    "test_layouts",
    "test_least_squares_at_any_rank",
    "test_matrices_that_registers_hold_and_no_tile_does",
    "test_mixed_orders",
    "test_nor_does_that_of_a_medium_algorithm",
    "test_one_kernel_is_right_for_each_size_of_its_class",
    "test_one_row_major_operand_among_column_major_ones",
    "test_options",
    "test_random_orders",
    "test_random_requests",
    "test_ratios_stay_below_lapacks_threshold",
    "test_reflectors_and_signs_are_lapacks",
    "test_single_matrices_too_large_for_a_block",
    "test_sizes_and_layouts",
    "test_sytrd_beyond_shared_memory",
    "test_the_largest_matrices_in_registers",
    "test_the_other_triangle_is_ignored_and_kept",
    "test_the_tree_solves_least_squares_at_any_rank",
    "test_the_trees_svd_is_accurate_at_any_rank",
    "test_wavefronts_of_64_with_little_shared_memory",
}
COMPOSED = "gesv", "posv", "inverse", "det", "lstsq", "sygvd"  # of parts that `make test` simulates; they are slow too
# These take all four dtypes. Simulated, float32 and complex128 leave little for the other two to find.
IN_EVERY_DTYPE = {
    "test_batches",
    "test_extreme_scales_keep_full_accuracy",
    "test_hard_eigenvalue_spectra",
    "test_hard_singular_values",
    "test_mixed_orders",
    "test_ratios_stay_below_lapacks_threshold",
    "test_single_matrices_too_large_for_a_block",
    "test_sizes_and_layouts",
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
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        if given.get("device", given.get("real_device")) not in SIMULATED:
            continue
        name, dtype = item.originalname, given.get("dtype", "float32")
        if name in SLOW_TO_SIMULATE or dtype != "float32" or given.get("operation") in COMPOSED:
            item.add_marker(pytest.mark.slow)
        is_repeated = name == "test_layouts" and (dtype, given.get("order")) in (("float64", "C"), ("complex64", "F"))
        if is_repeated or (name in IN_EVERY_DTYPE and dtype in ("float64", "complex64")):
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
