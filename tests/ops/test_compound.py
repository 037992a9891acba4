"""What is particular to `gesv`, `posv`, `inverse`, `det`, `lstsq`, `sygvd` and `expm`."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve.planning.problems import NOT_FINITE
from vendorsolve.runtime.steps import Call, Repeat, walk
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.samples import Sampler

from ..running import DTYPES, assert_right, results, run, sample, solved
from .test_conformance import middling


@pytest.mark.parametrize("operation", ["gesv", "posv", "inverse", "det", "expm"])
def test_a_small_matrix_takes_one_launch(stand_in, operation):
    for dtype in DTYPES:
        plan = getattr(vs, operation)(stand_in, dtype, *middling(operation), batch=1000, source="C")
        assert len(plan.steps) == 1 and not plan.workspace_bytes


@pytest.mark.parametrize("sizes", [(12, 6, 1), (40, 50, 2), (3000, 2000, 1)], ids=str)
def test_least_squares_waits_for_nothing(stand_in, sizes):
    plan = vs.lstsq(stand_in, "float32", *sizes)
    assert plan.capturable and not any(step.may_wait for step in walk(plan.steps) if isinstance(step, Call))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", ["gesv", "posv", "sygvd"])
def test_both_matrices_may_have_a_source(device, operation):
    sizes = (13, 40)[: len(middling(operation))]
    inputs = sample(operation, "float32", sizes)
    for plan, _ in solved(device, operation, inputs, sizes, source="F", source_b="C"):
        assert [buffer.name for buffer in plan.buffers[:3]] == ["source", "source_b", "a"]


@pytest.mark.parametrize(
    ("operation", "options"), [("gesv", {}), ("posv", {}), ("inverse", {}), ("inverse", {"positive_definite": True})]
)
def test_a_singular_matrix_is_reported_and_harms_no_neighbour(device, operation, options):
    sizes = middling(operation)
    inputs = sample(operation, "float32", sizes, **options)
    inputs["a"][1, 4] = inputs["a"][1, :, 4] = 0
    for plan, outputs in results(device, operation, inputs, sizes, **options):
        assert outputs["info"].tolist() == [0, 5, 0], plan
        assert_right(operation, plan, *({k: v[::2] for k, v in side.items()} for side in (inputs, outputs)), **options)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_determinant_leaves_the_range_only_if_it_must(device, dtype):
    tiny, sign = 4.5e-23, 1j if dtype == "complex64" else -1
    diagonals = [[tiny, tiny, 1 / tiny, 1 / tiny], [1e-40 * sign, 1, 1, 1], [1e30, 1e30, 1, 1], [1, 0, 1, 1]]
    inputs = {"a": np.array(list(map(np.diag, diagonals)), dtype)}
    signs, logarithms = np.linalg.slogdet(inputs["a"].astype(complex))
    for plan, outputs in results(device, "det", inputs):
        np.testing.assert_allclose(outputs["value"], [1, inputs["a"][1, 0, 0], np.inf, 0], 1e-6, err_msg=f"{plan}")
    for plan, outputs in results(device, "det", inputs, log=True):
        np.testing.assert_allclose(outputs["value"], signs, atol=1e-6, err_msg=f"{plan}")
        np.testing.assert_allclose(outputs["logarithm"], logarithms, 1e-6, 1e-6, err_msg=f"{plan}")


def test_the_determinant_of_nothing_is_one(device):
    outputs = run(device, vs.det(device, "float32", 0, log=True, batch=2), {})
    assert (outputs["value"].tolist(), outputs["logarithm"].tolist()) == ([1, 1], [0, 0])


def assert_least_norm(device, dtype, m, n, ranks, **options):
    sampler = Sampler(np.dtype(dtype), 1, m + n)
    factors = [[np.linalg.qr(sampler.normal(side, rank)[0])[0] for side in (m, n)] for rank in ranks]
    a, b = np.array([u @ v.conj().T for u, v in factors]), Sampler(np.dtype(dtype), len(ranks)).normal(m, 2)
    expected = np.array([v @ u.conj().T for u, v in factors]) @ b
    for plan, outputs in results(device, "lstsq", {"a": a, "b": b}, (m, n, 2), **options):
        assert outputs["rank"].tolist() == ranks and not outputs["info"].any(), plan
        assert np.abs(outputs["x"] - expected).max() <= LIMIT * max(m, n) * np.finfo(dtype).eps, plan


@pytest.mark.slow_to_simulate
def test_least_squares_at_any_rank(real_device):
    lengths = st.integers(1, 40) if real_device.kind == "cpu" else st.sampled_from([5, 12, 36])

    @given(lengths, lengths, st.data())
    def check(m, n, data):
        ranks = data.draw(st.lists(st.integers(0, min(m, n)), min_size=1, max_size=3))
        assert_least_norm(real_device, "complex64", m, n, ranks, rcond=1e-4)

    check()


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "m", "n"), [("float32", 180, 170), ("complex64", 130, 140)])
def test_a_medium_svd_is_skipped_only_for_the_matrices_of_full_rank(device, dtype, m, n):
    assert_least_norm(device, dtype, m, n, [min(m, n), 9], rcond=1e-3)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(("m", "n"), [(20, 16), (16, 20), (20, 17)])
def test_a_small_triangle_is_solved_and_proved_for_each_matrix_of_a_block(device, m, n):
    assert_least_norm(device, "float32", m, n, [min(m, n), 15, 1] * 6, rcond=1e-4)


def test_rcond_decides_the_rank(device):
    inputs = {"a": np.diag(10.0 ** -np.arange(10))[None].astype(np.float32), "b": np.ones((1, 10, 1), np.float32)}
    for rcond, rank in ((0, 10), (None, 6), (0.05, 2), (1, 0)):
        for plan, outputs in results(device, "lstsq", inputs, (10, 10, 1), rcond=rcond):
            assert outputs["rank"] == rank, plan
            np.testing.assert_allclose(
                outputs["x"][0, :, 0], 10.0 ** np.arange(10) * (np.arange(10) < rank), 1e-5, 1e-5
            )


def test_least_squares_without_columns_leaves_all_of_b(device):
    plan = vs.lstsq(device, "float32", 3, 0, 1, residuals=True)
    outputs = run(device, plan, {"b": np.float32([[[1], [2], [3]]])})
    assert (outputs["squares"].tolist(), outputs["rank"].tolist()) == ([[14]], [0])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("m", [8192, 8193, 10_240])
def test_long_residuals_are_summed_whole(device, dtype, m):
    inputs = sample("lstsq", dtype, (m, 1, 3), 2, is_of_full_rank=True)
    outputs = run(device, vs.lstsq(device, dtype, m, 1, 3, batch=2, residuals=True), inputs)
    for a, b, squares in zip(inputs["a"], inputs["b"], outputs["squares"], strict=True):
        expected = scipy.linalg.lstsq(a.astype(complex), b)[1]
        np.testing.assert_allclose(squares, expected, rtol=LIMIT * np.finfo(dtype).eps)


@pytest.mark.parametrize("rcond", [-1, np.nan, np.inf, "small"])
def test_a_bad_rcond_is_refused(cpu, rcond):
    with pytest.raises(vs.ArgumentError, match=r"rcond is .*; it must be None, or a finite number of at least 0"):
        vs.lstsq(cpu, float, 3, 2, 1, rcond=rcond)


def test_sygvd_tells_an_indefinite_b_from_a_bad_a(device):
    inputs = sample("sygvd", "float32", (13,))
    inputs["b"][0, 2, 2], inputs["a"][1, 5, 0] = -1, np.nan
    for plan, outputs in results(device, "sygvd", inputs):
        assert outputs["info"].tolist() == [13 + 3, NOT_FINITE, 0], plan
        np.testing.assert_allclose(outputs["w"][2], scipy.linalg.eigvalsh(inputs["a"][2], inputs["b"][2]), atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_each_exponential_is_scaled_by_itself(device, dtype):
    """Scaled as its neighbour is, or by its own norm, a matrix here would lose all its digits in float32.

    Each squaring doubles the error, and they undo a scaling by the cube root of the norm of A³.
    """
    a = np.array([[[1e-3, 1], [0, 0]], [[-2e7, 1e7], [1e7, -2e7]], [[1, 1e8], [0, -1]], [[-50, 0], [0, -50]]], dtype)
    expected, eps = scipy.linalg.expm(a.astype(complex)), np.finfo(dtype).eps
    for plan, outputs in results(device, "expm", {"a": a}):
        assert not outputs["info"].any()
        for got, own, scale in zip(outputs["a"], expected, (1, 1, 1e8 ** (1 / 3), 50), strict=True):
            np.testing.assert_allclose(got, own, LIMIT * 2 * eps * scale, err_msg=f"{plan}")


def test_each_medium_exponential_gets_its_own_number_of_squarings(device):
    """The matrices have several tiles, and need from no squarings to ten. Their exponentials are orthogonal."""
    n, sizes = 70, np.float32([0.001, 0.03, 0.1, 0.3, 30])[:, None, None]
    a = Sampler(np.dtype("float32"), len(sizes)).normal(n, n)
    solved(device, "expm", {"a": sizes * (a - a.swapaxes(1, 2))})


def test_a_medium_exponential_launches_no_idle_products(stand_in):
    for dtype, n in (("float32", 1000), ("float32", 2000), ("float64", 2000)):
        assert not any(isinstance(step, Repeat) for step in walk(vs.expm(stand_in, dtype, n).steps))


def test_an_exponential_that_cannot_be_taken_is_nan(device):
    a = np.float32([[[np.inf, 0], [0, 0]], [[-1e30, 0], [0, 0]], [[0, 0], [0, 0]]])
    for plan, outputs in results(device, "expm", {"a": a}):
        assert outputs["info"].tolist() == [NOT_FINITE, 1, 0], plan
        assert np.isnan(outputs["a"][:2]).all() and (outputs["a"][2] == np.eye(2)).all()


@pytest.mark.parametrize("n", [20, 40])
def test_a_long_diffusion_reaches_its_mean(device, n):
    """Rounding alone moves the eigenvalue 0 by the norm times eps."""
    ring = np.roll(np.eye(n), 1, 0)
    for plan, outputs in results(device, "expm", {"a": -1e12 * (2 * np.eye(n) - ring - ring.T)[None]}):
        assert not outputs["info"].any() and abs(outputs["a"] * n - 1).max() < 4e12 * np.finfo(float).eps, plan


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_a_subnormal_pivot_is_divided_by(device, dtype):
    a, b = np.diag([1e-40, 1]).astype(dtype)[None], np.array([[[1e-40, 2e-40], [1, 1]]], dtype)
    expected, pivots = b / np.float64([[a[0, 0, 0].real], [1]]), np.int32([[1, 2]])
    requests = [("gesv", {}, {}), *(("getrs", {"ipiv": pivots}, {"trans": trans}) for trans in "NC")]
    for operation, more, options in [*requests, ("trsm", {}, {}), ("trsm", {}, {"trans": "C", "order": "C"})]:
        outputs = run(device, getattr(vs, operation)(device, dtype, 2, 2, **options), {"a": a, "b": b} | more)
        np.testing.assert_allclose(outputs["b"], expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("trans", "NC")
@pytest.mark.parametrize("lower", [False, True])
def test_a_column_that_overflows_at_a_subnormal_pivot_spoils_no_other(cpu, dtype, trans, lower):
    a = (np.tril if lower else np.triu)(sample("getrf", dtype, (7, 7), 1)["a"][0] + 4 * np.eye(7, dtype=dtype))
    a[3], a[:, 3], a[3, 3] = 0, 0, 1e-40
    b = np.eye(7, dtype=dtype)
    plan = vs.trsm(cpu, dtype, 7, 7, lower=lower, trans=trans)
    x = run(cpu, plan, {"a": a[None], "b": b[None]})["b"][0]
    expected = scipy.linalg.solve_triangular(a.astype(complex), b, trans, lower)
    np.testing.assert_allclose(np.delete(x, 3, 1), np.delete(expected, 3, 1), atol=1e-6)
    assert np.isinf(x[3, 3])


@pytest.mark.parametrize(("dtype", "m", "n"), [("float32", 70, 70), ("complex64", 100, 40), ("complex128", 40, 100)])
@pytest.mark.parametrize("device", ["simulated", "cuda"], indirect=True)
def test_a_repair_spans_several_strips(device, dtype, m, n):
    a = sample("getrf", dtype, (m, n), 3)["a"]
    a[1:, :, 0], a[1, :, 35], a[2, :, 2] = np.eye(m)[0], 0, 0
    a[1:, 1:, 1] *= np.finfo(dtype).smallest_subnormal * 2**20  # beside its first element, so no scaling helps
    a[1:, 0, 1] = np.finfo(dtype).max ** 0.5
    plan = vs.getrf(device, dtype, m, n, batch=3, algorithm="blocked")
    outputs = run(device, plan, {"a": a})
    assert outputs.pop("info").tolist() == [0, 36, 3]
    assert_right("getrf", plan, {"a": a}, outputs)


@pytest.mark.parametrize(("dtype", "n"), [("complex64", 2500), ("float32", 1100)])
def test_repeated_columns_of_a_large_matrix(gpu, dtype, n):
    a = sample("getrf", dtype, (n, n), 1)["a"]
    a[..., -8:] = a[..., :1]
    plan = vs.getrf(gpu, dtype, n, n, algorithm="blocked")
    outputs = run(gpu, plan, {"a": a})
    del outputs["info"]  # a pivot may be exactly zero
    assert_right("getrf", plan, {"a": a}, outputs)
