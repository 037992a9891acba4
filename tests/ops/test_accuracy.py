"""LAPACK's families of matrices and its test ratios, on every operation, algorithm and dtype."""

import pytest

from benchmarks.accuracy import SIZES, worst_ratios
from vendorsolve.verify.residuals import LIMIT

from .. import rocm
from ..running import DTYPES, OWN_KERNELS, skip_if_optional


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", SIZES)
def test_ratios_stay_below_lapacks_threshold(device, operation, dtype):
    skip_if_optional(device, operation)
    worst = worst_ratios(device, operation, dtype, OWN_KERNELS if rocm.is_fake(device) else ())
    assert worst
    assert not {algorithm: found for algorithm, found in worst.items() if not found[0] <= LIMIT}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", SIZES)
def test_large_matrices_on_both_sides_of_each_change_of_algorithm(gpu, operation, dtype):
    worst = worst_ratios(gpu, operation, dtype, large=True)
    assert worst and not {algorithm: found for algorithm, found in worst.items() if not found[0] <= LIMIT}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("device", ["simulated"], indirect=True)
def test_long_tridiagonal_systems(device, dtype):
    worst = worst_ratios(device, "gtsv", dtype, large=True)
    assert {"small", "partitioned"} <= worst.keys() and max(worst.values())[0] <= LIMIT, worst
