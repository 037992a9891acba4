"""Banded, block-tridiagonal, indefinite and rank-revealing factorisations, on input that needs pivoting."""

from unittest.mock import patch

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.structured_inputs import stacked_blocks
from vendorsolve.planning.launches import Limits
from vendorsolve.verify.samples import adjoint

from ..running import DTYPES, assert_right, results, run, sample, solved
from ..simulator import SimulatedDevice
from .test_values import batch_of

TWO_DTYPES = ["float32", "complex128"]


def noise(dtype, m, n, seed=0):
    return sample("geqp3", dtype, (m, n), 1, seed)["a"][0]


def lapack(name, a, *arguments, **options):
    return scipy.linalg.get_lapack_funcs([name], [a])[0](a, *arguments, **options)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("sizes", [(70, 2, 2), (70, 5, 5), (90, 33, 33)], ids=str)
def test_banded_lu_is_lapacks_and_reads_no_fill_and_no_corner(device, sizes, dtype):
    (n, kl, ku), inputs = sizes, sample("gbtrf", dtype, sizes, 1)
    expected, piv, _ = lapack("gbtrf", inputs["ab"][0], kl, ku)
    rows = np.add.outer(np.arange(2 * kl + ku + 1) - kl - ku, np.arange(n))
    is_inside = (rows >= 0) & (rows < n)
    inputs["ab"][0, :kl] = inputs["ab"][0, ~is_inside] = np.nan
    assert (piv != np.arange(n)).any()
    for plan, outputs in solved(device, "gbtrf", inputs, sizes):
        assert np.array_equal(outputs["ipiv"][0], piv + 1), plan
        np.testing.assert_allclose(outputs["ab"][0][is_inside], expected[is_inside], atol=1e-10)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", TWO_DTYPES)
@pytest.mark.parametrize(
    ("operation", "sizes", "options"),
    [
        ("gbsv", (300, 140, 140, 2), {"order": "C"}),
        ("pbsv", (330, 260, 2), {"lower": False}),
        ("pbsv", (600, 260, 1), {}),
    ],
)
def test_bands_too_wide_for_the_chip(device, operation, sizes, options, dtype):
    assert solved(device, operation, sample(operation, dtype, sizes, 2, **options), sizes, **options)


def test_a_singular_or_indefinite_band_is_reported_alone(device):
    inputs = sample("gbsv", "float32", sizes := (40, 1, 1, 1), 3)
    inputs["ab"][1, :, 7] = 0
    for plan, outputs in results(device, "gbsv", inputs, sizes):
        assert outputs["info"].tolist() == [0, 8, 0], plan
        assert_right("gbsv", plan, *({name: x[::2] for name, x in side.items()} for side in (inputs, outputs)))
    inputs = sample("pbtrf", "float32", (40, 3), 3)
    inputs["ab"][1, 0, 35] = -1
    for plan, outputs in results(device, "pbtrf", inputs, (40, 3)):
        assert outputs["info"].tolist() == [0, 36, 0], plan


@pytest.mark.parametrize("dtype", TWO_DTYPES)
@pytest.mark.parametrize("blocks", [2, 6, 14])
def test_singular_diagonal_blocks_and_graded_rows(device, blocks, dtype):
    size = 3
    near = np.abs(np.subtract.outer(*[np.arange(blocks * size) // size] * 2))
    a = (noise(dtype, blocks * size, blocks * size) / 8 + np.kron(np.ones((blocks, blocks)), np.eye(size))) * (
        near == 1
    )
    x, scales = noise(dtype, blocks * size, 2, 1), 10.0 ** (np.arange(blocks * size)[:, None] % 3 * 6)
    matrices = batch_of(dtype, a, scales * a)["a"]
    inputs = stacked_blocks(matrices, size) | {
        "b": (matrices.astype(complex) @ x).astype(dtype) if "complex" in dtype else matrices @ x
    }
    for plan, outputs in solved(device, "btsv", inputs, (blocks, size, 2)):
        assert np.abs(outputs["b"] - x).max() < 2000 * np.finfo(dtype).eps, plan


@pytest.mark.parametrize("positive_definite", [False, True])
def test_a_block_system_that_fails_is_reported_alone(device, positive_definite):
    promise = {"positive_definite": positive_definite}
    inputs = sample("btsv", "float32", sizes := (7, 3, 1), 3, **promise)
    inputs["diagonal"][1, 9:12] = inputs["upper"][1, 6:9] = inputs["lower"][1, 6:12] = 0
    inputs["upper"] *= np.nan if positive_definite else 1
    for plan, outputs in results(device, "btsv", inputs, sizes, **promise):
        assert (outputs["info"] > 0).tolist() == [False, True, False], plan
        assert_right(
            "btsv", plan, *({name: x[::2] for name, x in side.items()} for side in (inputs, outputs)), **promise
        )


@pytest.mark.parametrize("dtype", TWO_DTYPES)
@pytest.mark.parametrize("m", [1, 2, 3, 4, 37])
def test_periodic_systems_are_numpys(device, m, dtype):
    inputs, rows = sample("gtsv", dtype, (m, 2), 2), np.arange(m)
    inputs["d"][1] = inputs["dl"][1] = 0  # a cyclic shift, which is singular without its corner
    a = np.zeros((2, m, m), complex)
    for offset, name in enumerate(("dl", "d", "du"), -1):
        a[:, rows, (rows + offset) % m] += inputs[name]
    expected = np.linalg.solve(a, inputs["b"])
    for _, outputs in solved(device, "gtsv", inputs, (m, 2), periodic=True):
        np.testing.assert_allclose(outputs["b"], expected, atol=1000 * np.finfo(dtype).eps * np.abs(expected).max())


@pytest.mark.parametrize("m", [3, 8, 101])
def test_a_periodic_laplacian_gets_the_solution_that_ends_in_zero_if_there_is_one(device, m):
    x = noise("float32", m, 1)[:, 0].round(1)
    x[-1], ones = 0, np.ones((1, m), np.float32)
    b = 2 * x - np.roll(x, 1) - np.roll(x, -1)
    inputs = {"dl": -ones, "d": 2 * ones, "du": -ones, "b": np.stack([b, b + 1], -1)[None]}
    for _, outputs in results(device, "gtsv", inputs, (m, 2), periodic=True):
        np.testing.assert_allclose(outputs["b"][0, :, 0], x, atol=1e-3)
        assert np.isnan(outputs["b"][0, :, 1]).all()


def kkt(dtype, n):
    a = noise(dtype, n, n)
    a[n // 2 :, n // 2 :] = a[np.arange(n), np.arange(n)] = 0
    return a


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize(("dtype", "hermitian"), [("float64", True), ("complex128", True), ("complex128", False)])
@pytest.mark.parametrize("n", [12, 33, 70])
def test_ldl_is_lapacks(device, n, dtype, hermitian, lower):
    """In the last matrix, a pivot of order 2 straddles each panel's end."""
    a, pairs = noise(dtype, n, n), np.eye(n)[[0, *np.minimum((np.arange(n - 1) ^ 1) + 1, n - 1)]]
    inputs = batch_of(dtype, a, kkt(dtype, n), (a / 100 + pairs)[:: 1 if lower else -1, :: 1 if lower else -1])
    name, kept = "hetrf" if hermitian and "complex" in dtype else "sytrf", np.tril if lower else np.triu
    for plan, outputs in results(device, "sytrf", inputs, lower=lower, hermitian=hermitian):
        for member, matrix in enumerate(inputs["a"]):
            packed, ipiv, info = lapack(name, matrix, lower=lower)
            assert (ipiv < 0).any() and outputs["info"][member] == info, plan
            assert np.array_equal(outputs["ipiv"][member], ipiv), plan
            np.testing.assert_allclose(kept(outputs["a"][member]), kept(packed), atol=1e-9)
            assert np.array_equal(outputs["a"][member] - kept(outputs["a"][member]), matrix - kept(matrix)), plan


@pytest.mark.parametrize("lower", [True, False])
def test_ldl_names_the_first_zero_pivot(device, lower):
    inputs = batch_of("float32", np.diag(np.arange(40) % 17 != 3), np.eye(40))
    for plan, outputs in results(device, "sytrf", inputs, lower=lower):
        assert outputs["info"].tolist() == [4 if lower else 38, 0], plan


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("sizes", [(40, 25), (20, 45)], ids=str)
def test_pivoted_qr_is_lapacks(device, sizes, dtype):
    a = noise(dtype, *sizes) * np.logspace(0, 200, sizes[1]) * 1e-100
    expected, jpvt, tau, *_ = lapack("geqp3", a)
    for plan, outputs in solved(device, "geqp3", batch_of(dtype, a)):
        assert np.array_equal(outputs["jpvt"][0], jpvt), plan
        np.testing.assert_allclose(outputs["tau"][0], tau, atol=1e-11)
        np.testing.assert_allclose(outputs["a"][0], expected, rtol=1e-8)


@pytest.mark.parametrize("dtype", DTYPES)
def test_pivoted_qr_finds_the_longest_column_where_norms_cancel(device, dtype):
    """All the columns are nearly the first, so a norm that was downdated would be noise."""
    n, root = 12, np.finfo(dtype).eps ** 0.6
    a = np.vstack([np.r_[2, np.ones(n - 1)], root * np.diag(np.arange(n))])
    for plan, outputs in solved(device, "geqp3", batch_of(dtype, a)):
        assert outputs["jpvt"][0].tolist() == [1, *range(n, 1, -1)], plan


@given(st.sampled_from(DTYPES), st.integers(1, 40), st.integers(0, 40), st.integers(0, 40), st.integers(0, 99))
def test_pivoted_cholesky_reveals_the_rank(cpu, dtype, n, rank, most, seed):
    rank, most = min(rank, n), min(most, n)
    factor = np.linalg.qr(noise(dtype, n, rank, seed))[0]
    [(_, outputs)] = solved(cpu, "pstrf", batch_of(dtype, factor @ adjoint(factor)), rank=most, tol=1e-4)
    assert outputs["rank"].tolist() == [min(rank, most)]


@pytest.mark.parametrize("dtype", TWO_DTYPES)
@pytest.mark.parametrize(
    ("options", "ranks"), [({"tol": 1e-2}, [0, 3, 9, 0]), ({"rank": 5, "tol": 1e-2}, [0, 3, 5, 0])]
)
def test_each_matrix_stops_by_itself(device, options, ranks, dtype):
    factors = [noise(dtype, 40, rank) for rank in (0, 3, 9)]
    inputs = batch_of(dtype, *(each @ adjoint(each) for each in factors), 1e-3 * np.eye(40), np.full((40, 40), np.nan))
    for plan, outputs in results(device, "pstrf", inputs, **options):
        assert outputs["rank"].tolist() == [*ranks, -1] and np.isnan(outputs["l"][-1]).all(), plan
        assert_right(
            "pstrf", plan, *({name: x[:-1] for name, x in side.items()} for side in (inputs, outputs)), **options
        )
        assert np.array_equal(outputs["piv"][2, :5], lapack("pstrf", inputs["a"][2], lower=True)[1][:5]), plan


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(("operation", "sizes"), [("geqp3", (90, 70)), ("pstrf", (300,)), ("sytrf", (140,))])
@pytest.mark.parametrize("wave", [32, 64])
@pytest.mark.parametrize("device", ["simulated"], indirect=True)
def test_crews_over_several_launches_off_the_chip(device, wave, operation, sizes):
    other = SimulatedDevice(Limits(wave=wave, shared_bytes=16 << 10, registers=65536, together=3), computes=True)
    with (
        patch.multiple("vendorsolve.tuning.structured", LAUNCH_BYTES=1 << 20, LDL_THREADS=(64,)),
        patch("vendorsolve.algorithms.structured.pivoted.CREW_BYTES", 1),
    ):
        plan = getattr(vs, operation)(other, "complex128", *sizes)
    inputs = sample(operation, "complex128", sizes, 1)
    assert_right(operation, plan, inputs, run(other, plan, inputs))


@pytest.mark.slow_to_simulate
def test_a_crew_holds_a_low_rank_factor_on_the_chip(device):
    inputs = sample("pstrf", "complex64", (600,), 2)
    for plan, outputs in results(device, "pstrf", inputs, rank=7):
        assert_right("pstrf", plan, inputs, outputs, rank=7)
