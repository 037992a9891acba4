import itertools

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from ..running import DTYPES, assert_right, plans, run, sample


def outputs_of(device, inputs, **options):
    batch, m, nrhs = inputs["b"].shape
    every = plans(device, "gtsv", inputs["b"].dtype, (m, nrhs), batch=batch, **options)
    return [(plan, run(device, plan, inputs)) for plan in every]


def check(device, inputs, **options):
    inputs["dl"][:, 0], inputs["du"][:, -1] = np.nan, np.inf  # junk, to be ignored
    checked = outputs_of(device, inputs, **options)
    for plan, outputs in checked:
        assert_right("gtsv", plan, inputs, outputs)
    return checked


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("pivot", [True, False])
@pytest.mark.parametrize("m", [1, 2, 3, 11, 32, 33, 100, 700, 2000])
def test_systems(device, m, pivot, dtype):
    for nrhs, batch in ((1, 37), (3, 2)):
        assert check(device, sample("gtsv", dtype, (m, nrhs), batch, pivot=pivot), pivot=pivot)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_long_system_agrees_with_scipy(device, dtype):
    inputs = sample("gtsv", dtype, (20_001, 2), 1, pivot=False)
    bands = np.array([np.roll(inputs["du"][0], 1), inputs["d"][0], np.roll(inputs["dl"][0], -1)], complex)
    expected = scipy.linalg.solve_banded((1, 1), bands, inputs["b"][0])
    for plan, outputs in check(device, inputs, pivot=False):
        np.testing.assert_allclose(outputs["b"][0], expected, rtol=0, atol=30 * np.finfo(dtype).eps, err_msg=f"{plan}")


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("m", [2, 11])
def test_layouts(device, m):
    gaps = {"stride_dl": 13, "stride_d": 14, "stride_du": 15, "ldb": 12, "stride_b": 150}
    for order, source, nrhs in itertools.product("FC", (None, "F", "C"), (1, 3)):
        check(
            device, sample("gtsv", "float64", (m, nrhs), pivot=False), pivot=False, order=order, source=source, **gaps
        )


def test_one_matrix_serves_the_whole_batch(device):
    inputs = sample("gtsv", "float32", (11, 1), 4, pivot=False)
    inputs |= {name: np.repeat(inputs[name][:1], 4, axis=0) for name in ("dl", "d", "du")}
    check(device, inputs, pivot=False, stride_dl=0, stride_d=0, stride_du=0)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("m", [2, 10, 512, 3000, 20_000])
def test_a_zero_diagonal_needs_pivoting(device, m, dtype):
    inputs = sample("gtsv", dtype, (m, 1), 2)
    inputs["d"][:], inputs["dl"][:], inputs["du"][:] = 0, 1, 1
    check(device, inputs)


@pytest.mark.parametrize("m", [1, 3, 100, 2000])
def test_a_singular_system_is_not_finite_and_harms_no_neighbour(device, m):
    inputs = sample("gtsv", "float64", (m, 2), 3)
    for name in ("dl", "d", "du"):
        inputs[name][1, m // 2] = 0
    for plan, outputs in outputs_of(device, inputs):
        assert not np.isfinite(outputs["b"][1]).all(axis=0).any(), plan
        assert_right("gtsv", plan, {name: v[::2] for name, v in inputs.items()}, {"b": outputs["b"][::2]})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sign", [1, -1])
def test_extreme_scales(device, sign, dtype):
    scale = 10.0 ** (sign * (30 if np.finfo(dtype).bits == 32 else 300))
    for m, pivot in itertools.product((9, 50), (True, False)):
        inputs = sample("gtsv", dtype, (m, 1), pivot=pivot)
        check(device, {name: values * scale for name, values in inputs.items()}, pivot=pivot)


@pytest.mark.parametrize("m", [20, 512])
def test_constant_diagonals(device, m):
    """Every sign and size of coefficient that leaves the solution in range."""
    grid = [(below, d, above) for below in (1, -1) for d in np.linspace(-2.5, 2.5, 12) for above in (0.9, 1, 1.1)]
    inputs = sample("gtsv", "float64", (m, 1), len(grid))
    inputs["dl"][:], inputs["d"][:], inputs["du"][:] = np.transpose(grid)[..., None]
    check(device, inputs)


@pytest.mark.parametrize("m", [20, 200])
def test_penalty_rows_cost_no_accuracy(device, m):
    inputs = sample("gtsv", "float64", (m, 1), 1)
    inputs["dl"][:], inputs["d"][:], inputs["du"][:], inputs["b"][:] = -1, 2, -1, 0
    inputs["d"][0, [0, -1]], inputs["b"][0, -1] = 1e30, 1e30
    for plan, outputs in check(device, inputs):
        np.testing.assert_allclose(outputs["b"].ravel(), np.linspace(0, 1, m), atol=1e-11, err_msg=f"{plan}")


def test_random_systems(real_device):
    @given(st.sampled_from(DTYPES), st.integers(1, 80), st.integers(1, 4), st.integers(1, 40), st.integers(0, 99))
    def check_one(dtype, m, nrhs, batch, seed):
        check(real_device, sample("gtsv", dtype, (m, nrhs), batch, seed))

    check_one()


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("m", [20, 33, 600, 2049])
def test_the_scale_of_the_columns_does_not_matter(device, m, dtype):
    inputs, scales = sample("gtsv", dtype, (m, 1), 2), 10 ** np.random.default_rng(0).uniform(-12, 12, m)
    inputs["dl"][:], inputs["d"][:], inputs["du"][:] = np.roll(scales, 1), 4 * scales, np.roll(scales, -1)
    expected = scipy.linalg.solve_banded((1, 1), np.outer([1, 4, 1], np.ones(m)), inputs["b"][..., 0].T).T
    for plan, outputs in check(device, inputs):
        tolerance = 300 * np.finfo(dtype).eps * np.abs(expected).max()
        np.testing.assert_allclose(outputs["b"][..., 0] * scales, expected, rtol=0, atol=tolerance, err_msg=f"{plan}")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("m", [2, 20, 33, 600, 2049])
def test_the_neumann_laplacian_is_found_singular(device, m, dtype):
    inputs = sample("gtsv", dtype, (m, 1), 1)
    inputs["dl"][:], inputs["d"][:], inputs["du"][:] = -1, 2, -1
    inputs["d"][0, [0, -1]] = 1
    for plan, outputs in outputs_of(device, inputs):
        assert not np.isfinite(outputs["b"]).all(), plan


def test_some_zeros_on_the_diagonal(device):
    inputs = sample("gtsv", "float64", (33, 1), 12)
    inputs["d"][:, 1:][np.random.default_rng(0).random((12, 32)) < 0.3] = 0
    check(device, inputs)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("m", [2, 20, 256, 2049])
def test_a_consistent_neumann_system_is_solved(device, m, dtype):
    """With even conductances, and with uneven ones."""
    inputs, eps = sample("gtsv", dtype, (m, 1), 2), np.finfo(dtype).eps
    couplings = -np.array([np.ones(m + 1), np.random.default_rng(0).uniform(1, 9, m + 1)]).astype(dtype)
    couplings[:, [0, -1]] = 0
    inputs["dl"][:], inputs["du"][:] = couplings[:, :-1], couplings[:, 1:]
    inputs["d"][:], inputs["b"][..., 0] = -(inputs["dl"] + inputs["du"]), np.cos(np.pi * (np.arange(m) + 0.5) / m)
    differences = np.cumsum(inputs["b"][:, :-1, 0], axis=1) / couplings[:, 1:-1]
    for plan, outputs in outputs_of(device, inputs):
        assert abs(np.diff(outputs["b"][..., 0]) - differences).max() <= 30 * m * eps * abs(differences).max(), plan
