"""Features in different units: small singular values and eigenvalues keep their relative accuracy."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.matrices import inputs_of
from vendorsolve.algorithms.medium import orthogonal
from vendorsolve.tuning import blocks
from vendorsolve.verify.residuals import LIMIT, TIGHT_UNIT, skew
from vendorsolve.verify.samples import Sampler, adjoint

from ..conftest import open_device
from ..running import DTYPES, assert_right, run
from ..simulator import HOPPER, SimulatedDevice

SINGULAR_ERROR, EIGENVALUE_ERROR = 1e-4, 1e-2


@pytest.fixture(scope="session", params=["cpu", "simulated", "cuda"])
def device(request):
    return open_device(request.param, request.config)


def units(n, decades=5):
    """Falling, rising, shuffled, in two groups, and with one large feature."""
    random, ramp, low = np.random.default_rng(n), np.logspace(0, -decades, n), 10.0**-decades
    groups = random.permutation(np.where(np.arange(n) <= n // 3, 1, low))
    return np.array([ramp, ramp[::-1], random.permutation(ramp), groups, np.where(np.arange(n) == n // 2, 1, low)])


def features(dtype, m, n, scales):
    return (Sampler(np.dtype(dtype), len(scales), m).normal(m, n) * scales[:, None]).astype(dtype)


def wide(a):
    return a.astype(np.promote_types(a.dtype, float))


def assert_singular_values(device, a, algorithm=None):
    exact = np.linalg.svd(wide(a), compute_uv=False)
    for vectors in ("thin", None):
        plan = vs.gesvd(device, a.dtype, *a.shape[1:], batch=len(a), vectors=vectors, algorithm=algorithm)
        outputs = run(device, plan, {"a": a})
        assert_right("gesvd", plan, {"a": a}, outputs)
        assert abs(outputs["s"] / exact - 1).max() < SINGULAR_ERROR, plan


def assert_covariance(device, x, algorithm=None):
    """Returns the covariance and the last outputs, which have vectors."""
    a = (adjoint(wide(x)) @ wide(x)).astype(x.dtype)
    exact = np.linalg.svd(np.linalg.cholesky(wide(a)), compute_uv=False)[:, ::-1] ** 2
    for vectors in (False, True):
        plan = vs.syevd(device, a.dtype, a.shape[1], batch=len(a), vectors=vectors, algorithm=algorithm)
        outputs = run(device, plan, {"a": a})
        assert_right("syevd", plan, {"a": a}, outputs, vectors=vectors)
        assert abs(outputs["w"] / exact - 1).max() < EIGENVALUE_ERROR, plan
    return a, outputs


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("n", [3, 4, 5, 26])
def test_small_values_of_small_matrices(device, n, dtype):
    algorithm = None if device.is_host else "small"
    assert_singular_values(device, features(dtype, 2 * n, n, units(n)), algorithm)
    assert_singular_values(device, features(dtype, n, n + 4, units(n + 4)), algorithm)
    assert_covariance(device, features(dtype, 4 * n, n, units(n)), algorithm)


@pytest.mark.parametrize("device", ["simulated", "cuda"], indirect=True)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_many_tiny_matrices_with_a_thread_each(device, n, dtype):
    assert_covariance(device, features(dtype, 4 * n, n, np.tile(units(n), (8, 1))), "small")
    hard = {"a": np.tile(inputs_of("syevd", dtype, (n,))[1]["a"], (2, 1, 1))}
    plan = vs.syevd(device, dtype, n, batch=len(hard["a"]), algorithm="small")
    assert_right("syevd", plan, hard, run(device, plan, hard))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_small_values_of_medium_matrices(device, dtype):
    algorithm = None if device.is_host else "resident"
    assert_singular_values(device, features(dtype, 60, 70, units(70)), algorithm)
    for algorithm in [None] if device.is_host else ["resident", "blocked"]:
        assert_covariance(device, features(dtype, 280, 70, units(70)), algorithm)


def test_six_decades_in_a_tall_matrix(device):
    assert_singular_values(device, features("float32", 1000, 8, units(8, 6)))


@pytest.mark.parametrize(("m", "n"), [(40, 33), (300, 256), (1100, 1024), (1100, 1300), (9000, 64), (64, 9000)])
def test_singular_values_at_every_size(gpu, m, n):
    assert_singular_values(gpu, features("float32", m, n, units(n)))


@pytest.mark.parametrize("n", [33, 129, 256, 1024])
def test_eigenvalues_at_every_size(gpu, n):
    assert_covariance(gpu, features("float32", 3 * n, n, units(n)))


@pytest.mark.parametrize("n", [3, 6, 8, 16, 32, 48])
def test_a_large_batch_mixes_scaled_and_plain_matrices(gpu, n):
    scales = np.tile(np.concatenate([units(n), np.ones((2, n))]), (300, 1))
    assert_singular_values(gpu, features("float32", 2 * n + 4, n, scales))
    assert_covariance(gpu, features("float32", 4 * n + 8, n, scales))


@pytest.mark.large
def test_a_covariance_that_outgrows_the_chip(gpu):
    x = features("float32", 8000, 4000, units(4000)[2:3])
    a = adjoint(x) @ x
    exact = 1 / np.linalg.eigvalsh(np.linalg.inv(wide(a)))[:, ::-1]  # its small ones, to full accuracy
    outputs = run(gpu, vs.syevd(gpu, "float32", 4000, algorithm="blocked"), {"a": a})
    assert abs(outputs["w"] / exact - 1)[:, :3000].max() < EIGENVALUE_ERROR


@pytest.mark.parametrize("device", ["simulated", "cuda"], indirect=True)
def test_the_vectors_of_evenly_spread_units_whiten_them(device):
    a, outputs = assert_covariance(device, features("float32", 280, 70, units(70)[:3]), "resident")
    whitening = wide(outputs["a"]) / np.sqrt(outputs["w"])[:, None]
    assert abs(adjoint(whitening) @ a @ whitening - np.eye(70)).max() < EIGENVALUE_ERROR


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_any_units(device):
    @given(st.lists(st.floats(0, 5), min_size=2, max_size=32))
    def check(decades):
        n, scales = len(decades), 10.0 ** -np.array([decades])
        assert_singular_values(device, features("float32", 2 * n, n, scales))
        assert_covariance(device, features("float32", 4 * n, n, scales))

    check()


@pytest.mark.parametrize("device", ["simulated", "cuda"], indirect=True)
def test_blocks_that_are_not_coupled_keep_their_own_scales(device):
    block = 2 * np.eye(25) - np.eye(25, k=1) - np.eye(25, k=-1)
    a = scipy.linalg.block_diag(block, 1e-20 * block, 1e-10 * block)[None]
    exact = np.sort(np.outer([1, 1e-10, 1e-20], np.linalg.eigvalsh(block)), axis=None)
    outputs = run(device, vs.syevd(device, float, 75, algorithm="resident"), {"a": a})
    np.testing.assert_allclose(outputs["w"][0], exact, rtol=1e-9)


@pytest.mark.parametrize("n", [30, 60])
@pytest.mark.parametrize("vectors", [False, True])
def test_the_lowest_value_against_a_graded_mass(device, n, vectors):
    a, b = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1), np.diag(np.logspace(0, -12, n))
    outputs = run(device, vs.sygvd(device, float, n, vectors=vectors), {"a": a[None], "b": b[None]})
    assert outputs["w"][0, 0] == pytest.approx(1 / scipy.linalg.eigvalsh(b, a)[-1], rel=1e-13)


@pytest.mark.parametrize(("operation", "scale", "shape"), [
    ("qr", 4.750930768e16, (2, 1845, 1845)), ("gesvd", 3.546864475e-24, (5, 431, 4297)), ("qr", 1.37, (3, 1024, 256)),
    ("qr", 4.750930768e16, (1, 1845, 1845)), ("gesvd", 3.546864475e-24, (1, 431, 4297)),
])  # fmt: skip
def test_a_triangle_of_equal_elements_gets_orthogonal_vectors(gpu, operation, scale, shape):
    a = (scale * (np.tril if operation == "qr" else np.triu)(np.ones(shape))).astype(np.float32)
    plan = getattr(vs, operation)(gpu, a.dtype, *shape[1:], batch=len(a))
    outputs = run(gpu, plan, {"a": a})
    # In the vendor's products, long sums of equal terms all round one way, which only LAPACK's gate allows for.
    assert_right(operation, plan, {"a": a}, outputs, tight_unit=np.inf if operation == "qr" else TIGHT_UNIT)
    lapacks, tight = skew(wide(outputs["q" if operation == "qr" else "u"])).max(axis=1) / np.finfo(a.dtype).eps
    assert max(lapacks / max(shape), tight / TIGHT_UNIT) < LIMIT


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("device", ["simulated", "cuda"], indirect=True)
@pytest.mark.parametrize(
    ("algorithm", "m", "n"),
    [("panels", 2048, 300), ("panels", 4000, 270), ("panels", 1025, 40), ("lookahead", 4000, 200)],
)
def test_a_batch_of_long_constant_columns(device, algorithm, m, n):
    if isinstance(device, SimulatedDevice):  # a larger one, on which both matrices share their launches
        device = SimulatedDevice(HOPPER._replace(together=64), computes=True)
    a = np.tril(np.full((2, m, n), 1.0720, "float32"))
    plan = vs.geqrf(device, "float32", m, n, batch=2, algorithm=algorithm)
    assert_right("geqrf", plan, {"a": a}, run(device, plan, {"a": a}))


@pytest.mark.parametrize("device", ["simulated"], indirect=True)
def test_overlaps_are_summed_in_pieces(device):
    a = Sampler(np.dtype("float32"), 2).normal(1030, 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "qr_block", lambda *_: 4)
        patch.setattr(orthogonal, "SUMMED_ROWS", 4)
        plan = vs.qr(device, a.dtype, 1030, 10, batch=2, algorithm="panels")
    assert_right("qr", plan, {"a": a}, run(device, plan, {"a": a}))
