"""The Schur form and what is solved on it: hard matrices, past one window and one tile, against SciPy."""

from unittest.mock import patch

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.matrices import nonnormal_families, structured_families
from vendorsolve import kernels
from vendorsolve.algorithms.small.spectra import FEW_MATRICES
from vendorsolve.planning import schur
from vendorsolve.planning.launches import Limits
from vendorsolve.planning.problems import NOT_FINITE
from vendorsolve.verify.samples import adjoint

from ..running import DTYPES, assert_right, results, run, sample, solved
from ..simulator import SimulatedDevice
from .test_geev import noise, worst_distance
from .test_values import batch_of, unitary


def own_algorithm(device):
    if device.kind == "hip" and not device.trusts_own_kernels:
        pytest.skip("the simulated device tests these kernels")
    return "qr_iteration" if device.kind == "cpu" else "multishift"


def assert_near(found, expected, ulps):
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert error <= ulps * np.finfo(found.dtype).eps, f"{error / np.finfo(found.dtype).eps:.0f} ulps"


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", ["gees", "geev"])
def test_hard_matrices_that_need_sweeps(device, operation, dtype):
    n, options = 45, {"left": True} if operation == "geev" else {}
    families = nonnormal_families(dtype, n) | structured_families(dtype, n, n, "general")
    del families["extreme columns"]
    inputs = batch_of(dtype, *families.values())
    plan = getattr(vs, operation)(device, dtype, n, batch=len(families), algorithm=own_algorithm(device), **options)
    assert_right(operation, plan, inputs, run(device, plan, inputs))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(
    ("dtype", "n"), [("float32", 3), ("float32", 8), ("float64", 6), ("complex64", 5), ("complex128", 4)]
)
@pytest.mark.parametrize("operation", ["gees", "geev"])
def test_hard_matrices_with_a_thread_each(device, operation, dtype, n):
    own_algorithm(device)
    families = nonnormal_families(dtype, n) | structured_families(dtype, n, n, "general")
    del families["extreme columns"]
    assert len(families) > FEW_MATRICES
    with patch("vendorsolve.algorithms.small.spectra.WAVE_EACH", 0):
        plan = getattr(vs, operation)(device, dtype, n, batch=len(families))
    inputs = batch_of(dtype, *families.values())
    assert_right(operation, plan, inputs, run(device, plan, inputs))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_rounding_has_no_bias_over_many_sweeps(device, dtype):
    """A reflector that is always a little short shrinks every eigenvalue alike, which shows in their sum."""
    if device.kind == "cpu":
        pytest.skip("LAPACK has such a bias")
    a = structured_families(dtype, 120, 120, "general")["glued"]
    plan = vs.geev(device, dtype, 120, right=False, algorithm=own_algorithm(device))
    found = run(device, plan, batch_of(dtype, a))["w"].astype(complex).sum()
    assert abs(found / np.trace(a) - 1) < 6 * np.finfo(dtype).eps


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("vectors", [True, False])
def test_a_crew_with_the_longest_chain_over_several_launches(device, dtype, vectors):
    n, algorithm = 101, own_algorithm(device)
    with patch.multiple("vendorsolve.tuning.schur", WINDOWS={0: 32}, LAUNCH_ELEMENTS=0, UPDATED_ROWS=40):
        plan = vs.geev(device, dtype, n, right=vectors, algorithm=algorithm)
    outputs = run(device, plan, inputs := sample("geev", dtype, (n,), 1))
    assert_right("geev", plan, inputs, outputs)
    assert (
        worst_distance(outputs["w"][0], scipy.linalg.eigvals(inputs["a"][0].astype(complex)))
        < 2000 * np.finfo(dtype).eps
    )


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", ["geev", "logm"])
@pytest.mark.parametrize("device", ["simulated"], indirect=True)
def test_wavefronts_of_64_with_64_kib_and_no_crews(device, operation):
    other = SimulatedDevice(Limits(wave=64, shared_bytes=64 << 10, registers=65536), computes=True)
    plan = getattr(vs, operation)(other, "complex128", 50, algorithm="multishift" if operation == "geev" else None)
    assert "multishift" in plan.explain()
    inputs = sample(operation, "complex128", (50,), 1)
    assert_right(operation, plan, inputs, run(other, plan, inputs))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [6, 13])
def test_vectors_that_balancing_would_ruin(device, dtype, n):
    a, eps = nonnormal_families(dtype, n)["Jordan block with a tiny corner"].astype(dtype), np.finfo(dtype).eps
    w, v = scipy.linalg.eig(a)
    assert np.linalg.norm(a @ v - v * w) > 1000 * eps * np.linalg.norm(a)  # LAPACK's own
    inputs = batch_of(dtype, noise(dtype, n), a, a.T)
    assert solved(device, "geev", inputs)
    for plan, outputs in results(device, "geev", inputs, left=True, right=False):
        if device.kind == "cpu" or plan.algorithm != "qr_iteration":  # which derives them from the right ones
            assert_right("geev", plan, inputs, outputs)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", ["gees", "sqrtm", "logm", "trsyl"])
def test_a_matrix_that_is_not_finite_is_reported_alone(device, operation, dtype):
    inputs = sample(operation, dtype, sizes := (5, 5)[: 1 + (operation == "trsyl")], 3)
    inputs["a"][1, 1, 4] = np.inf
    for plan, outputs in results(device, operation, inputs, sizes):
        assert outputs["info"].tolist() == [0, NOT_FINITE, 0], plan
        assert all(np.isnan(x[1]).all() for name, x in outputs.items() if name != "info"), plan
        assert_right(operation, plan, *({name: x[::2] for name, x in side.items()} for side in (inputs, outputs)))


def test_the_values_of_info_are_the_kernels():
    names = "SINGULAR", "NEGATIVE", "UNSOLVED"
    assert kernels.constants("schur/cells.cuh", *names) == [getattr(schur, name) for name in names]


@given(
    st.sampled_from(DTYPES), st.integers(1, 70), st.integers(1, 70), st.sampled_from("NTC"), st.sampled_from("NTC"),
    st.sampled_from([1, -1]), st.integers(0, 99),
)  # fmt: skip
def test_trsyl_is_lapacks_on_forms_with_pairs_anywhere(cpu, dtype, m, n, trans_a, trans_b, sign, seed):
    a, b = (
        scipy.linalg.schur(sample("geev", dtype, (k,), 1, seed)["a"][0] / k**0.5 + shift * np.eye(k, dtype=dtype))[0]
        for k, shift in ((m, 9), (n, 2))
    )
    c = sample("trsyl", dtype, (m, n), 1, seed)["c"]
    junk = {name: x + np.tril(np.full_like(x, np.nan), -2) for name, x in (("a", a), ("b", b))}
    inputs, options = {name: x[None] for name, x in junk.items()}, {"trans_a": trans_a, "trans_b": trans_b}
    [(_, outputs)] = solved(cpu, "trsyl", inputs | {"c": c}, (m, n), **options, sign=sign)
    a, b = (x if trans == "N" else x.T if trans == "T" else adjoint(x) for x, trans in ((a, trans_a), (b, trans_b)))
    assert_near(outputs["c"][0], scipy.linalg.solve_sylvester(a.astype(complex), sign * b.astype(complex), c[0]), 100)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("sizes", [(67, 40), (9, 95)])
def test_trsyl_over_several_tiles(device, dtype, sizes):
    assert solved(device, "trsyl", sample("trsyl", dtype, sizes, 2), sizes, trans_b="C", sign=-1)


def test_trsyl_tells_a_singular_equation_an_overflow_and_a_matrix_that_is_no_form(device):
    upper, hessenberg = np.triu(np.ones((3, 3))), np.triu(np.ones((3, 3)), -1)
    a = batch_of("float32", 2 * upper, upper, 1e-20 * upper, hessenberg)["a"]
    b = np.float32([-1, -1, 1e-20, 5]).reshape(4, 1, 1)
    c = np.float32([1, 1, 1e30, 1]).reshape(4, 1, 1) * np.ones((3, 1), np.float32)
    for plan, outputs in results(device, "trsyl", {"a": a, "b": b, "c": c}, (3, 1)):
        assert outputs["info"].tolist() == [0, 1, 3, 4], plan
        assert outputs["c"][0, :, 0].tolist() == [1, -1, 1] and np.isnan(outputs["c"][2:]).all(), plan


def jordan(n, value):
    return value * np.eye(n) + np.eye(n, k=1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", ["sqrtm", "logm"])
@pytest.mark.parametrize("n", [7, 37])
def test_functions_of_defective_and_non_normal_matrices_are_scipys(device, operation, n, dtype):
    q, families = unitary(dtype, n, 3), nonnormal_families(dtype, n)
    turn = scipy.linalg.block_diag([[np.cos(3), -np.sin(3)], [np.sin(3), np.cos(3)]], np.eye(n - 2))
    matrices = [jordan(n, 2), q @ jordan(n, 2) @ adjoint(q), families["Grcar"], q @ turn @ adjoint(q)]
    matrices += [1e-20 * jordan(n, 3), np.diag(np.logspace(-8, 8, n))]
    inputs = batch_of(dtype, *matrices)
    for _, outputs in solved(device, operation, inputs):
        for found, a in zip(outputs["a"], inputs["a"].astype(complex), strict=True):
            scale = np.abs(a).max()
            expected = getattr(scipy.linalg, operation)(a / scale)
            assert_near(
                found, expected * scale**0.5 if operation == "sqrtm" else expected + np.log(scale) * np.eye(n), 600
            )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_logarithm_that_takes_many_roots_keeps_each_element(device, dtype):
    for _, outputs in results(device, "logm", batch_of(dtype, [[1.001, 1e12], [0, 1.002]])):
        first, second = np.asarray([1.001, 1.002], dtype).astype(complex)
        corner = 1e12 * (np.log(first) - np.log(second)) / (first - second)
        expected = [[np.log(first), corner], [0, np.log(second)]]
        np.testing.assert_allclose(outputs["a"][0], expected, rtol=2000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_singular_matrix_has_a_root_unless_it_is_defective(device, dtype):
    factor = noise(dtype, 12)[:, :5]
    inputs = batch_of(dtype, np.zeros((12, 12)), np.diag(np.arange(12) % 3), factor @ adjoint(factor), jordan(12, 0))
    for plan, outputs in results(device, "sqrtm", inputs):
        assert outputs["info"].tolist() == [0, 0, 0, 1] and np.isnan(outputs["a"][3]).all(), plan
        assert_right("sqrtm", plan, {"a": inputs["a"][:3]}, {"a": outputs["a"][:3]})
    for plan, outputs in results(device, "logm", {"a": inputs["a"][[0, 1, 3]]}):
        assert outputs["info"].tolist() == [1, 1, 1] and np.isnan(outputs["a"]).all(), plan


@pytest.mark.parametrize("operation", ["sqrtm", "logm"])
def test_negative_eigenvalues_fail_if_real_and_get_the_principal_branch_if_complex(device, operation):
    basis, values = np.eye(6) + noise("float64", 6) / 6, np.array([-4, -1, -2, 1, 2, 9])
    function = np.sqrt if operation == "sqrtm" else np.log
    for plan, outputs in results(device, operation, batch_of("float32", basis * values @ np.linalg.inv(basis))):
        assert outputs["info"].tolist() == [2] and np.isnan(outputs["a"]).all(), plan
    # Rounding leaves these eigenvalues on either side of the axis.
    basis, values[1] = basis + 1j * noise("float64", 6).T / 6, -4
    for _, outputs in solved(device, operation, batch_of("complex128", basis * values @ np.linalg.inv(basis))):
        assert_near(outputs["a"][0], basis * function(values + 0j) @ np.linalg.inv(basis), 300)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_hard_matrices_with_the_widest_window(gpu, dtype):
    families = nonnormal_families(dtype, 770)
    names = "rotated Jordan block", "weakly coupled swaps", "badly scaled", "Jordan block with a tiny corner"
    inputs = batch_of(dtype, *map(families.get, names))
    plan = vs.geev(gpu, dtype, 770, batch=len(names), left=True, capturable=True)
    assert_right("geev", plan, inputs, run(gpu, plan, inputs))
