"""Least squares on scaled and on dependent columns, and the memory that it and the SVD take."""

from itertools import islice

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve import linalg
from vendorsolve.algorithms.composite import full_rank, least_squares
from vendorsolve.commands.warm import limits_of
from vendorsolve.ops.least_squares import pinv
from vendorsolve.tuning.cards import HOPPER
from vendorsolve.verify.staging import Staged

from ..algorithms.test_split import SINGLES, tuned_for_splitting
from ..conftest import open_device
from ..running import DTYPES, plans, run, sample
from ..simulator import SimulatedDevice


@pytest.fixture(scope="session", params=["cpu", "simulated", "cuda"])
def device(request):
    return open_device(request.param, request.config)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def by_lapack(a, b):
    padded = np.concatenate([b, np.zeros(max(a.shape) - len(b), b.dtype)])
    return scipy.linalg.get_lapack_funcs("gels", [a])(a, padded)[1][: a.shape[1]]


def fits(device, a, b, **options):
    """Each algorithm's solution and rank."""
    for plan in plans(device, "lstsq", a.dtype, (*a.shape, 1), **{"rcond": "noise"} | options):
        outputs = run(device, plan, {"a": a[None], "b": b[None, :, None]})
        assert not outputs["info"].any()
        yield outputs["x"][0, :, 0], outputs["rank"][0]


def heavy_rows(weight):
    weights = np.where(np.arange(40) < 2, weight, 1)
    return normal(40, 10) * weights[:, None], normal(40) * weights


POINTS, YEARS = np.linspace(0, 1000, 1000), np.arange(16.0)
GRADED = np.linalg.qr(normal(90, 20))[0] * np.logspace(0, -5, 20) @ np.linalg.qr(normal(20, 20))[0]
FULL_RANK = {
    "a quadratic": (np.vander(POINTS, 3, increasing=True), 5 - 0.01 * POINTS + 1e-5 * POINTS**2),
    "years": (np.vander(1990 + YEARS, 2), YEARS),
    "units": (normal(12, 3) * [1, 300, 1e5], normal(12)),
    "units of rows": (normal(3, 12) * [[1], [300], [1e5]], normal(3)),
    "heavy rows": heavy_rows(1e6),
    "very heavy rows": heavy_rows(1e9),
    "ill conditioned": (GRADED, GRADED @ normal(20)),
    "ill conditioned and noisy": (GRADED, normal(90)),
}


@pytest.mark.parametrize("name", FULL_RANK)
def test_full_rank_is_as_accurate_as_lapack(device, name):
    a, b = (each.astype(np.float32) for each in FULL_RANK[name])
    exact, lengths = by_lapack(a.astype(float), b.astype(float)), np.linalg.norm(a, axis=0)

    def error(x):
        return np.linalg.norm((x - exact) * lengths) / np.linalg.norm(exact * lengths)

    allowed = max(10 * error(by_lapack(a, b)), 30 * np.finfo(a.dtype).eps)
    for x, rank in fits(device, a, b):
        assert rank == min(a.shape) and error(x) <= allowed


def test_a_polynomial_of_degree_ten_keeps_its_digits(device):
    """It is as ill conditioned as NIST's Filip, and its values are exact."""
    a, coefficients = np.vander(-np.arange(12, 36) / 4, 11), np.poly(-np.arange(7, 17) / 2)
    for x, rank in fits(device, a, a @ coefficients):
        assert rank == 11 and abs(x / coefficients - 1).max() < 1e-6


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("m", "n"), [(1000, 30), (400, 400), (30, 1000), (1000, 2), (40_000, 3), (3, 2)])
@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_equal_columns_share_the_solution(device, m, n, dtype):
    for b in (np.arange(m), np.ones(m)):
        for x, rank in islice(fits(device, np.ones((m, n), dtype), b.astype(dtype)), 1 if device.is_host else None):
            assert rank == 1
            np.testing.assert_allclose(x, b.mean() / n, rtol=2000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_dependent_columns_among_scaled_ones(device, dtype):
    """An intercept beside one column for each group, a large feature and a year."""
    groups = np.arange(120) % 5
    a = np.column_stack([np.ones(120), np.eye(5)[groups], 1e4 * normal(120), 1990 + np.arange(120) % 29])
    b = normal(120, 2) @ [1, 1j if dtype == "complex128" else 0]
    expected = np.linalg.pinv(a, 1e-12) @ b
    for x, rank in fits(device, a.astype(dtype), b.astype(dtype) if dtype == "complex128" else b.real.astype(dtype)):
        assert rank == 7 and np.linalg.norm(x - expected) <= 1e4 * np.finfo(dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_low_rank_is_of_least_norm_whether_b_fits_or_not(device):
    sides = st.sampled_from([3, 9, 20, 60])

    @given(sides, sides, st.data(), st.sampled_from([0, 1e-6, 1]))
    def check(m, n, data, noise):
        rank = data.draw(st.integers(1, min(m, n) - 1))
        a = np.linalg.qr(normal(m, rank))[0] @ np.linalg.qr(normal(n, rank))[0].T
        b = a @ normal(n) + noise * normal(m)
        for x, found in fits(device, a.astype(np.float32), b.astype(np.float32)):
            assert found == rank and np.linalg.norm(x - a.T @ b) <= 1e-5 * np.linalg.norm(b)

    check()


@pytest.mark.parametrize("scale", [0, 1e-30, 1, 1e30])
@pytest.mark.parametrize("shape", [(9, 1), (1, 9)], ids=str)
def test_a_single_line_has_rank_one_unless_it_is_zero(device, shape, scale):
    a, b = (normal(*shape) * scale).astype(np.float32), np.ones(shape[0], np.float32)
    for x, rank in fits(device, a, b):
        assert rank == (scale > 0)
        np.testing.assert_allclose(x, np.linalg.pinv(a.astype(float)) @ b, rtol=1e-5)


def assert_ranks_around_the_cut(device, dtype, m, n, scale):
    """The least singular value is half of the cut-off, or 30 times it. The others are equal, or one is far larger."""
    k, rcond, random = min(m, n), 1e-4, np.random.default_rng(m)
    phases = np.exp(1j * random.random(n)) if dtype.startswith("complex") else 1
    u, v = (np.linalg.qr(random.standard_normal((side, k)))[0] for side in (m, n))
    spectra = [[1, *[bulk] * (k - 2), least * rcond] for bulk in (1, 0.01) for least in (0.5, 30)]
    a = np.array([u * values @ v.T * phases * scale for values in spectra], dtype)
    inputs = {"a": a, "b": np.ones((len(a), m, 1), dtype)}
    outputs = run(device, vs.lstsq(device, dtype, m, n, 1, rcond=rcond, batch=len(a), algorithm="qr_first"), inputs)
    assert outputs["rank"].tolist() == [k - 1, k] * 2


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(("m", "n", "scale"), [(40, 40, 1), (60, 20, 1e-20), (20, 30, 1e12)])
def test_the_sampled_proof_finds_the_rank(device, dtype, m, n, scale, monkeypatch):
    monkeypatch.setattr(full_rank, "SAMPLED_ORDER", 20)
    monkeypatch.setattr(full_rank, "SHARPEST_ORDER", 30)
    assert_ranks_around_the_cut(device, dtype, m, n, scale)
    for x, rank in fits(device, np.ones((m, n), dtype), np.ones(m, dtype)):
        assert rank == 1
        np.testing.assert_allclose(x, 1 / n, rtol=1e-4)


@pytest.mark.parametrize("n", [full_rank.SAMPLED_ORDER - 1, full_rank.SAMPLED_ORDER])
def test_ranks_on_both_sides_of_the_change_of_proof(gpu, n):
    assert_ranks_around_the_cut(gpu, "float32", n, n, 1)


@pytest.mark.parametrize("rcond", ["noise", None, 0])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e12])
def test_the_sampled_proof_spares_an_ordinary_matrix_its_svd(rcond, scale, monkeypatch):
    monkeypatch.setattr(full_rank, "SAMPLED_ORDER", 20)
    monkeypatch.setattr(least_squares, "_settle", lambda p, lower, steps: steps.copy(p.rank, p.needs_svd))
    monkeypatch.setattr(least_squares, "choose", lambda p, steps: None)
    a, cpu = (normal(2, 150, 100) * scale).astype(np.float32), vs.device("cpu")
    a[1, :, 7] = a[1, :, 3]
    plan = vs.lstsq(cpu, a.dtype, 150, 100, 1, rcond=rcond, batch=2, algorithm="qr_first")
    needs_svd = run(cpu, plan, {"a": a, "b": a[..., :1]})["rank"]
    assert needs_svd[0] == 0 and (needs_svd[1] == 100 or rcond == 0)


def test_a_large_residual_costs_no_more_than_in_scipy(device):
    """Sixth differences are orthogonal to a polynomial of degree five."""
    a, residual = np.vander(np.arange(21.0), 6), np.convolve(np.arange(15) % 4 + 1, [1, -6, 15, -20, 15, -6, 1])
    b = a.sum(axis=1) + 1e6 * residual
    allowed = 10 * max(abs(each - 1).max() for each in (scipy.linalg.lstsq(a, b)[0], by_lapack(a, b)))
    plan = vs.lstsq(device, float, 21, 6, 1, values=True)
    assert abs(run(device, plan, {"a": a[None], "b": b[None, :, None]})["x"] - 1).max() <= allowed


@pytest.mark.parametrize("scale_of_b", [1, 2.0**125])
def test_a_norm_that_overflows(device, scale_of_b):
    a, b = (normal(200, 30) * 2.0**125).astype(np.float32), (normal(200) * scale_of_b).astype(np.float32)
    expected = scipy.linalg.lstsq(a.astype(float), b.astype(float))[0]
    for x, rank in fits(device, a, b, rcond=None, values=True):
        assert rank == 30 and abs(x - expected).max() <= 1e-5 * abs(expected).max() + 2.0**-148
    if device.is_host:
        assert abs(linalg.lstsq(a, b)[0] - expected).max() <= 1e-5 * abs(expected).max() + 2.0**-148
    inputs = {"a": a[None], "b": b[None, :, None]}
    assert run(device, vs.lstsq(device, a.dtype, 200, 30, 1, algorithm="svd"), inputs)["info"] > 0


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("shape", [(140, 140), (130, 150), (150, 130), (5, 3)], ids=str)
def test_a_pseudo_inverse_at_any_rank(device, shape):
    a = np.array([normal(*shape), normal(shape[0], 2) @ normal(2, shape[1])])
    outputs = run(device, pinv(device, float, *shape, batch=2), {"a": a})
    np.testing.assert_allclose(outputs["x"], np.linalg.pinv(a, 1e-12), atol=1e-9)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(("dtype", "order"), [("float32", "C"), ("complex128", "C"), ("complex128", "F")])
def test_a_wide_solution_from_one_block_of_reflectors(device, dtype, order, monkeypatch):
    monkeypatch.setattr("vendorsolve.tuning.blocks.MOST_REFLECTED", 0)  # as if the rows were far longer
    inputs = sample("lstsq", dtype, sizes := (9, 7001, 3), 2)
    inputs["a"][1, 4] = inputs["a"][1, 0]
    plan = vs.lstsq(device, dtype, *sizes, batch=2, order=order, rcond=1e-4, algorithm="qr_first")
    x = run(device, plan, inputs)["x"]
    expected = np.linalg.pinv(inputs["a"].astype(complex), 1e-4) @ inputs["b"]
    assert np.linalg.norm(x - expected) <= 30 * np.finfo(dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("operation", ["gesvd", "lstsq"])
def test_the_front_ends_need_no_copy_of_the_matrix(device, operation):
    for shape in ((8, 8), (70, 41), (1100, 5), (20, 50)):
        sizes = (*shape, 2)[: 2 + (operation == "lstsq")]
        inputs = sample(operation, "float32", sizes)
        for plan in plans(device, operation, "float32", sizes, batch=3):
            with Staged(device, plan, inputs) as staged:
                staged.run()
                a = plan.buffers[0]
                assert np.array_equal(staged.image_now(a), staged.images[a.name]), plan


def peak(plan, given):
    """Over the input: the workspace and the results."""
    sizes = {buffer.name: buffer.nbytes for buffer in plan.buffers}
    taken = sum(sizes.pop(name) for name in given)
    return (plan.workspace_bytes + sum(sizes.values())) / taken


@pytest.mark.parametrize(
    ("dtype", "splits"), [*((each, False) for each in DTYPES), *((each, True) for each in SINGLES)]
)
def test_peaks_of_memory(dtype, splits):
    card = SimulatedDevice(limits_of(HOPPER))
    card.tuned = tuned_for_splitting() if splits else None
    singles = [(1, n, n) for n in (1024, 1025, 1500, 2048, 2049, 4096)]
    singles += [(1, 3000, 1500), (1, 1500, 2000), (1, 65536, 64)]
    for (batch, m, n), limit in [*((each, 8) for each in singles), ((1024, 256, 256), 3), ((64, 1024, 1024), 3)]:
        peaks = [
            peak(vs.gesvd(card, dtype, m, n, batch=batch), "a"),
            peak(pinv(card, dtype, m, n, batch=batch), "a"),
            peak(vs.lstsq(card, dtype, m, n, 1, rcond="noise", residuals=True, batch=batch), "ab"),
        ]
        assert max(peaks) <= limit, (batch, m, n, peaks)
