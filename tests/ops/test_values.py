"""Input that is singular, graded, huge, tiny or not finite. Each has a right result, on every algorithm."""

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.samples import adjoint
from vendorsolve.verify.staging import Staged

from ..running import DTYPES, OWN_KERNELS, assert_right, destroyed, plans, results, run, run_amid_junk, sample, solved
from .test_conformance import SIZES, first_operand, middling

NOT_FINITE = 2**31 - 1
DESTROY_A = [name for name in SIZES if destroyed(name, float, middling(name))]
ORDERS = [3, 13, 32, 70]


def batch_of(dtype, *matrices):
    return {"a": np.array(matrices, dtype)}


def unitary(dtype, n, seed):
    return scipy.linalg.qr(sample("getrf", np.promote_types(dtype, float), (n, n), 1, seed)["a"][0])[0]


def spectra(dtype, n):
    eps, ramp = np.finfo(dtype).eps, np.linspace(0, 1, n)
    return np.array([
        eps**ramp,  # graded
        (eps**2) ** ramp,
        1.0 * (ramp < 0.5),  # rank-deficient
        1.0 * (ramp == 0),
        np.zeros(n),
        np.ones(n),  # repeated
        1 + 10 * eps * ramp,  # clustered
        np.where(ramp < 0.5, 1, 1e-3) + np.sqrt(eps) * ramp,
    ])  # fmt: skip


def structured(dtype, n):
    grades = np.finfo(dtype).eps ** np.linspace(0, 1, n)
    noise = sample("syevd", dtype, (n,), 1)["a"][0]
    wilkinson = np.diag(np.abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1)
    graded = grades[:, None] * noise * grades
    return [np.ones((n, n)), np.eye(n), np.eye(n)[::-1], np.diag(grades), wilkinson, graded, graded[::-1, ::-1]]


def assert_spectrum(plan, found, expected):
    tolerance = LIMIT * found.shape[-1] * np.finfo(found.dtype).eps * np.abs(expected).max(axis=-1, keepdims=True)
    assert np.all(np.abs(found - expected) <= tolerance), plan


@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", ORDERS)
def test_hard_eigenvalue_spectra(device, dtype, n):
    q, values = unitary(dtype, n, 1), spectra(dtype, n) * (-1) ** np.arange(n)
    inputs = batch_of(dtype, *(q * values[:, None] @ adjoint(q)), *structured(dtype, n))
    for plan, outputs in solved(device, "syevd", inputs):
        assert_spectrum(plan, outputs["w"][: len(values)], np.sort(values))
    solved(device, "sytrd", inputs)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), [(3, 3), (13, 6), (32, 32), (70, 41)])
def test_hard_singular_values(device, dtype, m, n):
    u, v, values = unitary(dtype, m, 1)[:, :n], unitary(dtype, n, 2), spectra(dtype, n)
    others = [*structured(dtype, m), np.eye(m, k=1), np.eye(m, k=-1), np.triu(np.ones((m, m)), 1)]
    inputs = batch_of(dtype, *(u * values[:, None] @ v), *(a[:, :n] for a in others))
    for plan, outputs in solved(device, "gesvd", inputs):
        assert_spectrum(plan, outputs["s"][: len(values)], -np.sort(-values))
    solved(device, "geqrf", inputs)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_polar_keeps_its_accuracy_on_a_large_graded_matrix(gpu, dtype):
    values = spectra(dtype, 200)[:4]
    inputs = batch_of(dtype, *(unitary(dtype, 200, 1) * values[:, None] @ unitary(dtype, 200, 2)))
    checked = solved(gpu, "gesvd", inputs)
    assert "polar" in [plan.algorithm for plan, _ in checked]
    for plan, outputs in checked:
        assert_spectrum(plan, outputs["s"], -np.sort(-values))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_syevd_converges_on_all_ones(real_device, dtype):
    solved(real_device, "syevd", batch_of(dtype, np.ones((640, 640))))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("operation", ["syevd", "gesvd", "geev"])
@pytest.mark.parametrize("n", [3, 32])
def test_a_matrix_that_is_not_finite_is_reported_alone(device, capfd, operation, n, bad, dtype):
    options = {"left": True} if operation == "geev" else {}
    inputs = sample(operation, dtype, (n, n)[: len(middling(operation))], 3)
    inputs["a"][1, n - 1, 1] = bad
    for plan, outputs in results(device, operation, inputs, **options):
        assert outputs["info"].tolist() == [0, NOT_FINITE, 0], plan
        for name in outputs.keys() - {"info"} - ({"a"} if operation != "syevd" else set()):
            assert np.isnan(outputs[name][1]).all(), (plan, name)
        assert_right(operation, plan, {"a": inputs["a"][::2]}, {name: v[::2] for name, v in outputs.items()}, **options)
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("vectors", ["thin", "full", None])
@pytest.mark.parametrize(("sizes", "order"), [((70, 3), "F"), ((3, 70), "F"), ((13, 6), "C"), ((1, 5), "C")])
def test_every_result_of_an_oblong_svd_that_is_not_finite_is_nan(device, sizes, order, vectors):
    inputs = sample("gesvd", "complex128", sizes, 3)
    inputs["a"][1, -1, -1] = np.inf
    for plan, outputs in results(device, "gesvd", inputs, vectors=vectors, order=order):
        assert outputs["info"].tolist() == [0, NOT_FINITE, 0], plan
        for name in ("s", "u", "vh") if vectors else ("s",):
            assert np.isnan(outputs[name][1]).all(), (plan, name)
        finite = ({name: v[::2] for name, v in side.items()} for side in (inputs, outputs))
        assert_right("gesvd", plan, *finite, vectors=vectors)


@pytest.mark.parametrize("operation", sorted(SIZES.keys() - {"syevd", "gesvd", "geev"}))
def test_a_nan_harms_no_neighbour(device, operation):
    sizes = middling(operation)
    inputs = sample(operation, "float32", sizes, 3)
    inputs[first_operand(operation)][1] = np.nan
    for plan, outputs in results(device, operation, inputs, sizes):
        assert any(np.isnan(values[1]).any() for values in outputs.values()), plan
        assert_right(operation, plan, *({name: v[::2] for name, v in side.items()} for side in (inputs, outputs)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lower", [True, False])
def test_potrf_reports_the_first_bad_minor(device, dtype, lower):
    for plan, outputs in results(device, "potrf", batch_of(dtype, [[np.nan]], [[4]], [[0]], [[-1]]), lower=lower):
        assert outputs["info"].tolist() == [1, 0, 1, 1], plan
        assert outputs["a"][1] == 2
    inputs = batch_of(dtype, [[1, 2], [2, 1]], [[1, 1], [1, 1]], [[1, np.nan], [np.nan, 1]], np.eye(2))
    for plan, outputs in results(device, "potrf", inputs, lower=lower):
        assert outputs["info"].tolist() == [2, 2, 2, 0], plan
    inputs = sample("potrf", dtype, (70,), 3)
    inputs["a"][0, 40, 40], inputs["a"][2, 66, 66] = -1, np.nan
    for plan, outputs in results(device, "potrf", inputs, lower=lower):
        assert outputs["info"].tolist() == [41, 0, 67], plan


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [4, 32, 70])
def test_getrf_of_all_twos_takes_the_first_of_equal_pivots(device, dtype, n):
    for plan, outputs in results(device, "getrf", batch_of(dtype, np.full((n, n), 2), np.eye(n), np.zeros((n, n)))):
        assert outputs["info"].tolist() == [2, 0, 1], plan
        assert (outputs["ipiv"] == np.arange(1, n + 1)).all(), plan
        assert np.isfinite(outputs["a"]).all(), plan


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 70])
def test_a_subnormal_pivot_overflows_no_reciprocal(device, dtype, n):
    tiny = 3e-41 if np.finfo(dtype).bits == 32 else 3e-311
    inputs = batch_of(dtype, np.diag([tiny, 2, *[5] * (n - 2)]), np.diag([2, tiny, *[5] * (n - 2)]))
    inputs["a"][1, 0, 1] = 1
    for plan, outputs in results(device, "getrf", inputs):
        assert not outputs["info"].any(), plan
        np.testing.assert_array_equal(outputs["a"], inputs["a"], err_msg=f"{plan}")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", ["trsm", "getrs"])
def test_the_own_solves_divide_by_a_subnormal_pivot(device, operation, dtype):
    if device.kind != "cuda":
        pytest.skip("the vendors' solves multiply by its reciprocal")
    tiny = 3e-41 if np.finfo(dtype).bits == 32 else 3e-311
    inputs = batch_of(dtype, np.diag([tiny, 2, 5])) | {"b": np.array([np.diag([tiny, 2, 5])], dtype)}
    plan = getattr(vs, operation)(device, dtype, 3, 3, algorithm="small")
    x = run(device, plan, inputs | ({"ipiv": [[1, 2, 3]]} if operation == "getrs" else {}))["b"][0]
    np.testing.assert_allclose(x, np.eye(3), atol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("operation", [*SIZES, "gtsv"])
def test_junk_in_the_workspace_changes_nothing(real_device, operation):
    sizes = middling(operation) if operation in SIZES else (13, 2)
    inputs = sample(operation, "complex64", sizes, 3)
    for plan in plans(real_device, operation, "complex64", sizes, batch=3, order="C"):
        found = []
        with Staged(real_device, plan, inputs) as staged:
            for junk in (0, 0xFF, 0x7E):
                staged.load(inputs)
                outputs = run_amid_junk(staged, junk)
                assert_right(operation, plan, inputs, outputs)
                found.append([v.tobytes() for name, v in outputs.items() if name != "a" or operation not in DESTROY_A])
        assert found[0] == found[1] == found[2], plan


@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("operation", ["getrf", "potrf", "geqrf", "qr", "sytrd", "syevd", "gesvd", "geev"])
def test_extreme_scales_keep_full_accuracy(device, operation, sign, dtype):
    scale = 10.0 ** (sign * (30 if np.finfo(dtype).bits == 32 else 300))
    for sizes in (SIZES[operation][1], SIZES[operation][-1]):
        inputs = sample(operation, dtype, sizes, 2)
        inputs["a"][0] *= scale
        solved(device, operation, inputs, sizes)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("source", [None, "C"])
@pytest.mark.parametrize("operation", ["potrf", "potrs", "trsm", "syrk", "syevd", "sytrd"])
def test_the_other_triangle_is_ignored_and_kept(device, operation, source, lower, dtype):
    name = "c" if operation == "syrk" else "a"
    options = {"lower": lower, "source": source} | ({"beta": 2} if operation == "syrk" else {})
    for sizes in (middling(operation), SIZES[operation][-1]):
        inputs = sample(operation, dtype, sizes, 2)
        other = np.triu(np.ones(inputs[name].shape, bool), 1)
        other = other if lower else other.swapaxes(1, 2)
        inputs[name][other] = np.where(np.arange(other.sum()) % 2, np.nan, 7)
        for plan, outputs in solved(device, operation, inputs, sizes, **options):
            if name in outputs and operation != "syevd":
                np.testing.assert_array_equal(outputs[name][other], inputs[name][other], err_msg=f"{plan}")


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("source", [None, "C"])
def test_a_clean_potrf_zeroes_the_other_triangle_unread(device, source, lower, dtype):
    for n, order in ((3, "F"), (13, "C"), (70, "F")):
        inputs, other = sample("potrf", dtype, (n,), 2), np.tri(n, k=-1, dtype=bool)
        other = other.T if lower else other
        inputs["a"][:, other] = np.nan
        layout = {"order": order, "source": source, "lda": n + 2}
        for plan, outputs in solved(device, "potrf", inputs, lower=lower, clean=True, **layout):
            assert not outputs["a"][:, other].any(), plan


def test_a_unit_diagonal_is_not_read(device):
    inputs = sample("trsm", "float32", (13, 1), unit_diagonal=True)
    inputs["a"][:, np.arange(13), np.arange(13)] = np.nan
    solved(device, "trsm", inputs, (13, 1), unit_diagonal=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("on_device", [False, True])
def test_a_factor_of_zero_reads_nothing(device, dtype, on_device):
    def zero(name):
        return ({name: np.zeros(1, dtype)}, {name: "device"}) if on_device else ({}, {name: 0})

    scalar, options = zero("beta")
    inputs = sample("syrk", dtype, (7, 20)) | scalar
    inputs["c"][:] = np.nan
    solved(device, "syrk", inputs, (7, 20), **options)

    scalar, options = zero("alpha")
    inputs = {name: values * np.nan for name, values in sample("trsm", dtype, (7, 20)).items()} | scalar
    for plan, outputs in results(device, "trsm", inputs, (7, 20), **options):
        assert not outputs["b"].any(), plan


@pytest.mark.parametrize("operation", ["syevd", "gesvd"])
def test_jacobi_heeds_its_limits(gpu, operation):
    inputs = sample(operation, "float64", (32, 32)[: len(middling(operation))], 2)
    for plan, outputs in results(gpu, operation, inputs, max_sweeps=1):
        assert (outputs["info"] > 0).all() == plan.algorithm.startswith("jacobi"), plan
    solved(gpu, operation, inputs, max_sweeps=50)
    plan, outputs = next(results(gpu, operation, inputs, tol=1e-3, max_sweeps=50))
    assert plan.algorithm.startswith("jacobi") and not outputs["info"].any()


def wide_range(dtype):
    return 1e25 if np.finfo(dtype).bits == 32 else 1e200


@pytest.mark.parametrize("dtype", DTYPES)
def test_balancing_comes_before_any_scaling_that_would_flush_an_entry(device, dtype):
    large = wide_range(dtype)
    for plan, outputs in results(device, "geev", batch_of(dtype, [[0, large], [1 / large, 0]])):
        np.testing.assert_allclose(
            np.sort(outputs["w"][0].real), [-1, 1], rtol=LIMIT * np.finfo(dtype).eps, err_msg=f"{plan}"
        )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [3, 200])
@pytest.mark.parametrize(
    ("operation", "output"),
    [("qr", "r"), ("geqrf", "a"), ("sytrd", "d"), ("syevd", "w"), ("gesvd", "s"), ("geev", "w")],
)
def test_a_diagonal_keeps_its_small_entries_beside_huge_ones(hardware, operation, output, n, dtype):
    for plan in plans(hardware, operation, dtype, (n,) * len(middling(operation))):
        # The vendors' iterations scale to a norm of 1 themselves, so they keep only what is then still in range.
        rescales = hardware.kind != "cpu" and operation in ("syevd", "gesvd") and plan.algorithm not in OWN_KERNELS
        power = 1 if operation in ("qr", "geqrf") else 0.7 if rescales else 0.8
        diagonal = np.array([wide_range(dtype) ** power, wide_range(dtype) ** -power, *[1] * (n - 2)])
        outputs = run(hardware, plan, inputs := batch_of(dtype, np.diag(diagonal)))
        assert_right(operation, plan, inputs, outputs)
        found = np.abs(outputs[output][0])
        if operation != "gesvd" or plan.algorithm not in ("polar", "divide_conquer"):  # accurate relative to the norm
            found = np.sort(found if found.ndim == 1 else found.diagonal())
            np.testing.assert_allclose(found, np.sort(diagonal), rtol=LIMIT * np.finfo(dtype).eps, err_msg=f"{plan}")


@pytest.mark.parametrize("lower", [True, False])
def test_potrs_uses_the_imaginary_part_of_the_factors_diagonal(device, lower):
    inputs = sample("potrs", "complex128", (13, 1))
    inputs["a"] += 20j * np.eye(13)
    solved(device, "potrs", inputs, (13, 1), lower=lower)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_large_preconditioner_of_low_rank_has_orthogonal_eigenvectors(gpu, dtype):
    factor = sample("getrf", dtype, (3000, 5), 1)["a"] * np.logspace(0, -8, 3000, dtype=np.float32)[:, None]
    inputs, plan = {"a": factor @ adjoint(factor)}, vs.syevd(gpu, dtype, 3000)
    assert_right("syevd", plan, inputs, run(gpu, plan, inputs))
