"""The medium algorithms, at sizes on both sides of each panel and block, with every option and layout."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs
from benchmarks.accuracy import lapacks_ratio, square, worst_of_sizes
from benchmarks.matrices import families, inputs_of
from vendorsolve.planning.launches import Limits
from vendorsolve.runtime.steps import walk
from vendorsolve.verify.residuals import LIMIT

from ..conftest import open_device
from ..ops.test_conformance import every_option, padding
from ..running import DTYPES, assert_right, run, sample
from ..simulator import SimulatedDevice

SIZES = {
    "potrf": [(64,), (65,), (331,)],
    "trsm": [(64, 130), (150, 1), (131, 9)],
    "potrs": [(200, 3), (130, 70)],
    "getrs": [(131, 2), (270, 70)],
    "getrf": [(193, 193), (130, 530), (300, 100), (290, 280)],
    "geqrf": [(129, 129), (70, 200), (290, 260)],
    "qr": [(70, 200), (300, 290)],
    "orgqr": [(300, 20, 20), (140, 135, 129), (270, 260, 260)],
    "ormqr": [(140, 135, 129), (270, 3, 3)],
}


@pytest.fixture(autouse=True)
def small_batches_of_lu_use_blocks_too(monkeypatch):
    monkeypatch.setattr("vendorsolve.tuning.blocks.CACHED_BYTES", 0)


@pytest.fixture(scope="session", params=["simulated", "cuda", "hip"])
def device(request):
    return open_device(request.param, request.config)


def checked(device, operation, inputs, sizes, algorithm="panels", **options):
    batch, dtype = len(inputs["a"]), inputs["a"].dtype
    plan = getattr(vs, operation)(device, dtype, *sizes, batch=batch, algorithm=algorithm, capturable=True, **options)
    outputs = run(device, plan, inputs)
    assert_right(operation, plan, inputs, outputs, **options)
    return outputs


def check_hard_matrices(device, operation, sizes, algorithm):
    _, inputs = inputs_of(operation, "float32", sizes)
    plan = getattr(vs, operation)(device, "float32", *sizes, batch=len(inputs["a"]), algorithm=algorithm)
    outputs = run(device, plan, inputs)
    if operation == "getrf":
        del outputs["info"]  # a singular matrix has an LU all the same
    assert_right(operation, plan, inputs, outputs)


def check_other_triangle(device, inputs, algorithm, clean, lower, source):
    other = np.tri(n := inputs["a"].shape[-1], k=-1, dtype=bool)
    other = other.T if lower else other
    inputs["a"][:, other] = np.arange(other.sum())
    outputs = checked(device, "potrf", inputs, (n,), algorithm, clean=clean, lower=lower, source=source)
    assert (outputs["a"][:, other] == (0 if clean else inputs["a"][:, other])).all()


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", SIZES)
def test_sizes_and_layouts(device, operation, dtype):
    layouts = itertools.cycle([{}, {"order": "C"}, {"source": "C"}, {"order": "C", "source": "F"}])
    for sizes, batch in itertools.product(SIZES[operation], (1, 2)):
        layout = next(layouts)
        gaps = padding(operation, dtype, sizes, **layout) if batch > 1 else {}
        checked(device, operation, sample(operation, dtype, sizes, batch), sizes, **layout, **gaps)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("operation", ["potrf", "trsm", "potrs", "getrs", "ormqr", "qr"])
def test_options(device, operation, order):
    shapes = {"potrf": [(70,), (200,)], "ormqr": [(140, 135, 129)], "trsm": [(70, 3), (3, 70), (70, 41)]}
    for sizes, options in itertools.product(shapes.get(operation, [(70, 3), (70, 41)]), every_option(operation)):
        options |= {"alpha": 0.5 - 2j} if operation == "trsm" else {}
        checked(device, operation, sample(operation, "complex128", sizes, 2, **options), sizes, **options, order=order)


@pytest.fixture(params=["strip", "sweep", "substitute"])
def kernel(request, monkeypatch):
    """Each of the kernels that solve with a triangle, whatever the card and the number of right-hand sides."""
    monkeypatch.setattr("vendorsolve.tuning.blocks.STRIPPED_BYTES", 1 << 30 if request.param == "strip" else 0)
    monkeypatch.setattr("vendorsolve.tuning.blocks.sweeps", lambda *_: request.param == "sweep")
    return request.param


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_each_kernel_solves_with_every_option(device, kernel, dtype):
    alpha = 0.5 - 2j if dtype == "complex128" else -3
    for options, order in zip(every_option("trsm"), itertools.cycle("FCC")):
        sizes = (275, 9) if options["left"] else (9, 275)
        inputs = sample("trsm", dtype, sizes, 1, **options)
        checked(device, "trsm", inputs, sizes, **options, alpha=alpha, order=order)
    assert f"medium/{kernel}.cu" in vs.trsm(device, dtype, 275, 9, algorithm="panels").explain()


@pytest.fixture
def short_blocks(monkeypatch):
    """Of a large solve."""
    monkeypatch.setattr("vendorsolve.tuning.blocks.SOLVING_BLOCK", 20)
    monkeypatch.setattr("vendorsolve.tuning.blocks.TALLEST_UNBLOCKED", 20)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("order", "FC")
def test_a_large_solve_goes_by_blocks_with_every_option(device, short_blocks, order, dtype):
    options = {"alpha": 0.5 - 2j if dtype == "complex128" else -3, "order": order}
    for each, n, source in zip(every_option("trsm"), itertools.cycle([21, 40, 60, 81, 100]), itertools.cycle("FCC")):
        sizes = (n, 23) if each["left"] else (23, n)
        checked(device, "trsm", sample("trsm", dtype, sizes, 2, **each), sizes, **each, **options, source=source)
        explained = vs.trsm(device, dtype, *sizes, **each, **options, algorithm="panels").explain()
        assert "gemm" in explained and "gemm.cu" not in explained


def test_a_large_solve_with_an_alpha_of_zero_ignores_the_triangle(device, short_blocks):
    inputs = {"a": np.full((1, 50, 50), np.nan, np.float32), "b": np.ones((1, 50, 30), np.float32)}
    assert not run(device, vs.trsm(device, "float32", 50, 30, alpha=0, algorithm="panels"), inputs)["b"].any()


@pytest.mark.parametrize(("operation", "dtype"), [("trsm", "float64"), ("potrs", "complex64"), ("getrs", "float32")])
def test_a_solve_just_large_enough_for_blocks(gpu, operation, dtype):
    checked(gpu, operation, sample(operation, dtype, (4100, 1030), 1), (4100, 1030), order="C")


def test_each_kernel_solves_with_hard_triangles(device, kernel):
    checked(device, "trsm", inputs_of("trsm", "float32", (100, 2))[1], (100, 2))


def test_each_kernel_keeps_a_right_hand_side_that_is_not_finite_to_itself(device, kernel):
    inputs = sample("trsm", "float32", (100, 3), 1)
    inputs["b"][0, 70, 1] = np.inf
    x = run(device, vs.trsm(device, "float32", 100, 3, algorithm="panels"), inputs)["b"][0]
    assert np.isfinite(x[:, ::2]).all() and np.isfinite(x[:70]).all() and not np.isfinite(x[70:, 1]).any()


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_each_kernel_passes_on_a_solution_whose_bits_are_all_zeros_or_all_ones(device, kernel, dtype):
    """Either could pass for a number that has not been published yet."""
    inputs = sample("trsm", dtype, (150, 2), 1)
    inputs["b"][0] = [0, np.frombuffer(b"\xff" * 16, dtype)[0]]
    x = run(device, vs.trsm(device, dtype, 150, 2, algorithm="panels"), inputs)["b"][0]
    assert not x[:, 0].any() and np.isnan(x[:, 1]).all()


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", ["potrf", "potrs", "trsm", "getrs", "getrf", "geqrf", "orgqr", "ormqr"])
def test_hard_matrices_of_several_blocks(device, operation):
    for sizes in [square(operation, 200), *[(200, 1)] * (operation in ("potrs", "trsm", "getrs"))]:
        check_hard_matrices(device, operation, sizes, "panels")


class SummingInOrder(SimulatedDevice):
    """Its products add their terms one after another, as cuBLAS's do, so that rounding errors pile up as on a GPU."""

    def algorithms(self, problem):
        return sorted(super().algorithms(problem), key=lambda algorithm: algorithm.name != "tiled")


@pytest.mark.slow
def test_q_of_a_constant_matrix_is_orthogonal():
    device, inputs = SummingInOrder(computes=True), {"a": np.full((1, 600, 600), -0.1, np.float32)}
    plan = vs.qr(device, "float32", 600, 600, algorithm="panels")
    assert lapacks_ratio("qr", plan.algorithm, inputs, run(device, plan, inputs), False) <= LIMIT


@pytest.mark.parametrize("operation", ["potrf", "trsm", "getrf", "qr"])
def test_hard_matrices_past_the_widest_blocks(gpu, operation):
    worst = worst_of_sizes(gpu, operation, "float32", [square(operation, 1100)], skipped=("batched", "blocked64"))
    assert "panels" in worst and max(worst.values())[0] <= LIMIT, worst


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("in_turn", [True, False])
def test_reflectors_are_applied_in_turn_or_in_blocks(device, dtype, in_turn, monkeypatch):
    monkeypatch.setattr("vendorsolve.tuning.blocks.MOST_REFLECTED", in_turn << 40)
    layouts = itertools.cycle([{}, {"order": "C"}, {"source": "C"}])
    requests = [("orgqr", sizes, {}) for sizes in ((530, 5, 3), (7, 7, 7), (600, 1, 1))]
    requests += [("ormqr", (530, 2, 3) if each["left"] else (2, 530, 3), each) for each in every_option("ormqr")]
    for (operation, sizes, options), layout in zip(requests, layouts, strict=False):
        checked(device, operation, sample(operation, dtype, sizes, 2, **options), sizes, **options, **layout)
        assert (
            "reflect.cu" in getattr(vs, operation)(device, dtype, *sizes, **options, algorithm="panels").explain()
        ) == in_turn


@pytest.fixture(params=["one panel", "several"])
def cholesky_panels(request, monkeypatch):
    """In short tiles and in tall ones, whatever the card."""
    is_one = request.param == "one panel"
    monkeypatch.setattr("vendorsolve.tuning.blocks.IDLE_ELEMENTS", 1 << 30 if is_one else 0)
    monkeypatch.setattr("vendorsolve.tuning.blocks.cholesky_width", lambda a, _: a.rows if is_one else 96)


@pytest.mark.parametrize("source", [None, "C"])
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("clean", [True, False])
def test_choleskys_other_triangle_is_kept_or_zeroed(device, cholesky_panels, clean, lower, source):
    check_other_triangle(device, sample("potrf", "float32", (270,), 2), "panels", clean, lower, source)


def test_cholesky_reports_the_first_bad_minor_of_each_matrix(device, cholesky_panels):
    inputs, failing = sample("potrf", "float32", (300,), 6), [0, 1, 64, 65, 195, 300]
    for matrix, order in zip(inputs["a"][1:], failing[1:], strict=True):
        matrix[order - 1, order - 1] = np.nan if order == 65 else -1
    outputs = run(device, plan := vs.potrf(device, "float32", 300, batch=6, algorithm="panels"), inputs)
    assert outputs["info"].tolist() == failing
    assert_right("potrf", plan, {"a": inputs["a"][:1]}, {"a": outputs["a"][:1]})


@pytest.mark.parametrize("wave", [32, 64])
def test_cholesky_takes_narrow_steps_where_shared_memory_is_short(cholesky_panels, wave):
    other = SimulatedDevice(Limits(wave=wave, shared_bytes=64 << 10, registers=65536), computes=True)
    checked(other, "potrf", sample("potrf", "complex128", (205,), 2), (205,))
    assert {dict(module.macros)["STEP"] for module in other.driver.modules if "cholesky" in module.name} == {16}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n", "batch"), [(1030, 1), (530, 20), (2100, 2)])
def test_cholesky_of_more_tiles_than_run_at_once(gpu, dtype, n, batch):
    inputs, plan = sample("potrf", dtype, (n,), 1), vs.potrf(gpu, dtype, n, batch=batch, algorithm="panels")
    outputs = run(gpu, plan, {"a": inputs["a"].repeat(batch, 0)})
    assert_right("potrf", plan, inputs, {"a": outputs["a"][-1:], "info": outputs["info"]})
    assert (outputs["a"] == outputs["a"][0]).all()


def test_lu_of_several_blocks_has_lapacks_pivots_and_info(device):
    inputs = sample("getrf", "float64", (210, 210), 2)
    inputs["a"][1, :, [130, 200]] = 0
    outputs = run(device, vs.getrf(device, "float64", 210, 210, batch=2, algorithm="panels"), inputs)
    assert outputs["info"].tolist() == [0, 131]
    assert (outputs["ipiv"][0] == scipy.linalg.lu_factor(inputs["a"][0])[1] + 1).all()


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("algorithm", "m", "n"), [("panels", 150, 140), ("tree", 1100, 70), ("tree", 2500, 5)])
def test_reflectors_and_signs_are_lapacks(device, algorithm, m, n, dtype):
    inputs = sample("geqrf", dtype, (m, n), 2)
    outputs = checked(device, "geqrf", inputs, (m, n), algorithm)
    packed, tau = np.linalg.qr(inputs["a"], "raw")
    np.testing.assert_allclose(outputs["a"], packed.swapaxes(1, 2), atol=1e-11)
    np.testing.assert_allclose(outputs["tau"], tau, atol=1e-11)
    if algorithm == "tree":
        outputs = checked(device, "qr", inputs, (m, n), algorithm, source="C")
        for name, expected in zip("qr", np.linalg.qr(inputs["a"]), strict=True):
            np.testing.assert_allclose(outputs[name], expected, atol=1e-11)


@pytest.mark.parametrize("operation", ["geqrf", "qr"])
def test_the_tree_is_accurate_at_any_rank(device, operation):
    a = np.array(list(families("float32", 1030, 7, "general").values()), "float32")
    checked(device, operation, {"a": a}, (1030, 7), "tree")


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("options", [{"order": "C"}, {"source": "C", "values": True, "residuals": True}])
def test_the_tree_solves_least_squares_at_any_rank(device, dtype, options, monkeypatch):
    """Short pieces make three levels, each with padding."""
    monkeypatch.setattr("vendorsolve.tuning.blocks.TREE_LEAF", 40)
    monkeypatch.setattr("vendorsolve.tuning.shapes.is_very_tall", lambda a: a.rows > 40)
    inputs = sample("lstsq", dtype, (701, 7, 11), 3, is_of_full_rank=True)
    inputs["a"][1, :, 3], inputs["a"][2] = inputs["a"][1, :, 0], 1
    outputs = checked(device, "lstsq", inputs, (701, 7, 11), "tree", **options)
    expected = np.linalg.lstsq(inputs["a"][0], inputs["b"][0])[0]
    assert outputs["rank"].tolist() == [7, 6, 1]
    np.testing.assert_allclose(outputs["x"][0], expected, atol=LIMIT * np.finfo(dtype).eps)


def test_a_tree_of_three_levels(device, monkeypatch):
    monkeypatch.setattr("vendorsolve.tuning.blocks.TREE_LEAF", 40)
    checked(device, "qr", sample("qr", "float32", (1001, 7), 2), (1001, 7), "tree")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("m", [257, 513, 1025, 2048])
@pytest.mark.parametrize("operation", ["getrf", "geqrf"])
def test_panels_of_each_height(gpu, operation, m, dtype):
    checked(gpu, operation, sample(operation, dtype, (m, 200), 2), (m, 200))


@pytest.mark.parametrize("operation", SIZES)
def test_results_repeat_bit_for_bit(gpu, operation):
    for sizes in SIZES[operation]:
        inputs = sample(operation, "float32", sizes, 150)
        first, second = (checked(gpu, operation, inputs, sizes) for _ in range(2))
        assert all(first[name].tobytes() == second[name].tobytes() for name in first)


@pytest.mark.slow
@pytest.mark.parametrize("operation", SIZES)
def test_wavefronts_of_64_with_64_kib_of_shared_memory(operation):
    other = SimulatedDevice(Limits(wave=64, shared_bytes=64 << 10, registers=65536), computes=True)
    for sizes in SIZES[operation][-2:]:
        checked(other, operation, sample(operation, "complex64", sizes, 1), sizes)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kibibytes", [64, 99, 227])
@pytest.mark.parametrize("operation", SIZES)
def test_steps_and_kernels_do_not_grow_with_the_order(operation, kibibytes, dtype):
    device = SimulatedDevice(Limits(wave=32, shared_bytes=kibibytes << 10, registers=65536))
    for n in (161, 300, 511, 777, 1024, 1500, 2047):
        plan = getattr(vs, operation)(device, dtype, *square(operation, n), batch=2, algorithm="panels")
        assert len(walk(plan.steps)) < 250
    assert len(device.driver.modules) <= 16
