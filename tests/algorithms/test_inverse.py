"""Inverses, from a Cholesky factor and by blocks."""

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs

from ..running import results, run, sample, solved


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_it_is_lapacks_and_reads_one_triangle(device, dtype, lower):
    factor = sample("potri", dtype, (41,), 1)["a"][0]
    expected, _ = scipy.linalg.get_lapack_funcs("potri", [factor])(factor, lower=lower)
    half = np.tri(41, dtype=bool) if lower else np.tri(41, dtype=bool).T
    expected = np.where(half, expected, expected.conj().T)
    for _, outputs in results(device, "potri", {"a": np.where(half, factor, np.nan)[None]}, lower=lower):
        np.testing.assert_allclose(outputs["a"][0], expected, atol=30 * np.finfo(dtype).eps * abs(expected).max())


@pytest.mark.parametrize("n", [20, 65])
def test_info_is_the_first_zero_on_the_diagonal(device, n):
    inputs = sample("potri", "float32", (n,), 4)
    inputs["a"][1, 0, 0] = inputs["a"][2, [6, 11], [6, 11]] = inputs["a"][3, -1, -1] = 0
    for plan, outputs in results(device, "potri", inputs):
        assert outputs["info"].tolist() == [0, 1, 7, n], plan
        assert np.isfinite(outputs["a"][0]).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_large_inverse_goes_by_blocks_and_is_hermitian(gpu, dtype):
    inputs = sample("potri", dtype, (3100,), 1)
    [_, (plan, outputs)] = sorted(solved(gpu, "potri", inputs), key=lambda each: each[0].algorithm)
    assert vs.potri(gpu, dtype, 3100).algorithm == plan.algorithm == "panels"
    assert (outputs["a"][0] == outputs["a"][0].conj().T).all()
    assert run(gpu, plan, inputs)["a"].tobytes() == outputs["a"].tobytes()


@pytest.mark.parametrize("dtype", ["complex128"])
@pytest.mark.parametrize("n", [17, 48, 70])
def test_without_split_products_u_goes_by_short_blocks(device, monkeypatch, n, dtype):
    monkeypatch.setattr("vendorsolve.tuning.large_blocks.SUMMED_PIVOTS", 16)
    inputs = sample("inverse", dtype, (n,), 2)
    for _, outputs in solved(device, "inverse", inputs):
        np.testing.assert_allclose(outputs["a"], np.linalg.inv(inputs["a"]), atol=1e-10)
