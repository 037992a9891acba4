"""Sizes of zero, and sizes past the vendors' limits."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.planning import wrappers
from vendorsolve.runtime.steps import Call, walk
from vendorsolve.verify.staging import Staged

from ..running import assert_right, plans, results, run, sample, solved
from .test_conformance import SIZES, first_operand, middling


@pytest.mark.parametrize("operation", SIZES)
def test_nothing_to_do_calls_no_vendor(device, operation):
    planner, sizes = getattr(vs, operation), middling(operation)
    no_batch = planner(device, "float32", *sizes, batch=0)
    assert no_batch.steps == ()
    no_batch(*[None] * len(no_batch.buffers))

    plan = planner(device, "float32", *[0] * len(sizes), batch=3)
    assert {step.family.library for step in walk(plan.steps) if isinstance(step, Call)} <= {device.kind, "host"}
    assert run(device, plan, {}).get("info", np.zeros(3)).tolist() == [0, 0, 0]


@pytest.mark.parametrize("operation", [*SIZES, "gtsv"])
def test_any_one_size_of_zero_calls_no_vendor_by_any_algorithm(device, operation):
    planner, usual = getattr(vs, operation), middling(operation) if operation in SIZES else (13, 2)
    for position, plan in itertools.product(range(len(usual)), plans(device, operation, "float32", usual)):
        if OPERATIONS[operation].sizes[position] in ("kl", "ku", "kd") or (operation in ("gbsv", "pbsv") and position):
            continue  # there is still a matrix to factor
        sizes = (*usual[:position], 0, *usual[position + 1 :])
        sizes = (*itertools.accumulate(sizes, min),) if operation in ("orgqr", "ormqr") else sizes
        empty = planner(device, "float32", *sizes, batch=2, algorithm=plan.algorithm)
        assert {step.family.library for step in walk(empty.steps) if isinstance(step, Call)} <= {device.kind, "host"}
        assert not np.any(run(device, empty, {}).get("info", 0))


def test_beta_scales_an_empty_product(device):
    c = np.arange(8.0).reshape(2, 2, 2)
    outputs = run(device, vs.syrk(device, "float64", 2, 0, beta=3, batch=2), {"c": c})
    np.testing.assert_array_equal(outputs["c"], c * [[3, 1], [3, 3]])


def test_factors_of_an_empty_matrix_are_identities(device):
    for plan, name in [
        (vs.gesvd(device, "complex64", 3, 0, vectors="full"), "u"),
        (vs.gesvd(device, "complex64", 0, 3, vectors="full"), "vh"),
        (vs.qr(device, "complex64", 3, 0, mode="full"), "q"),
        (vs.orgqr(device, "complex64", 3, 3, 0), "a"),
    ]:
        np.testing.assert_array_equal(run(device, plan, {})[name][0], np.eye(3))


@pytest.mark.parametrize("operation", SIZES)
@pytest.mark.parametrize("budget", [1, 3000])
def test_chunks_cover_the_batch(real_device, monkeypatch, operation, budget):
    """A budget smaller than one matrix gives chunks of one."""
    monkeypatch.setattr(wrappers, "CHUNK_BYTES", budget)
    sizes = middling(operation)
    solved(real_device, operation, sample(operation, "float32", sizes, 7), sizes, order="C")


def whole_batch_plans(gpu, operation, sizes, batch):
    """One matrix at a time would take minutes."""
    every = plans(gpu, operation, "float32", sizes, batch=batch)
    whole = "small", "panels", "householder", "columns", "tiles", "banded", "cyclic", "unpacked"
    is_composed = operation in ("gbsv", "pbsv", "sqrtm")
    return [plan for plan in every if plan.algorithm in whole or "batched" in plan.algorithm or is_composed]


@pytest.mark.parametrize("operation", sorted(SIZES.keys() - {"geev"} | {"gtsv"}))
def test_more_matrices_than_a_grid_axis_takes(gpu, operation):
    sizes, batch = SIZES[operation][1] if operation in SIZES else (3, 1), 262_144 if operation == "syevd" else 70_001
    inputs = sample(operation, "float32", sizes, batch)
    for plan in whole_batch_plans(gpu, operation, sizes, batch):
        assert_right(operation, plan, inputs, run(gpu, plan, inputs))


@pytest.mark.large
def test_three_million_eigenproblems(gpu):
    few = sample("syevd", "float32", (3,), 1000)
    for plan in whole_batch_plans(gpu, "syevd", (3,), 3_000_000):
        outputs = run(gpu, plan, {"a": np.tile(few["a"], (3000, 1, 1))})
        assert (
            not outputs["info"].any()
            and np.abs(outputs["w"].reshape(3000, -1) - outputs["w"][-1000:].ravel()).max() < 1e-4
        )
        assert_right("syevd", plan, few, {name: values[-1000:] for name, values in outputs.items()})


@pytest.mark.parametrize("left", [True, False])
def test_more_right_hand_sides_than_trsm_batched_takes(gpu, left):
    sizes = (3, 530_000) if left else (530_000, 3)
    inputs = sample("trsm", "float32", sizes, 2, left=left)
    a = np.tril(inputs["a"])
    for plan, outputs in results(gpu, "trsm", inputs, sizes, left=left):
        product = a @ outputs["b"] if left else outputs["b"] @ a
        np.testing.assert_allclose(product, inputs["b"], atol=1e-5, err_msg=f"{plan}")


@pytest.mark.parametrize("operation", ["getrs", "potrs", "ormqr", "gtsv"])
def test_as_many_right_hand_sides_in_the_other_solves(gpu, operation):
    sizes = (3, 1_100_000, 3)[: 3 if operation == "ormqr" else 2]
    inputs, name = sample(operation, "float32", sizes, 2, pivot=False), "c" if operation == "ormqr" else "b"
    for plan in plans(gpu, operation, "float32", sizes, batch=2, **({"pivot": False} if operation == "gtsv" else {})):
        outputs, some = run(gpu, plan, inputs), np.linspace(0, sizes[1] - 1, 9).astype(int)
        assert_right(operation, plan, inputs | {name: inputs[name][..., some]}, {name: outputs[name][..., some]})


@pytest.mark.parametrize("operation", ["trsm", "getrs", "potrs", "ormqr"])
def test_right_hand_sides_in_several_slabs(device, operation):
    sizes = (13, 300, 5)[: len(middling(operation))]
    solved(device, operation, sample(operation, "float32", sizes, 3), sizes)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(
    ("operation", "dtype", "sizes"),
    [
        *(
            (operation, dtype, (157, 157)[: len(middling(operation))])
            for operation in ("getrf", "potrf", "geqrf")
            for dtype in ("float32", "complex64")
        ),
        # Oblong ones, whose steps share their code
        ("geqrf", "complex64", (46, 500)),
        ("getrf", "complex64", (500, 39)),
    ],
)
def test_the_largest_matrices_in_registers(device, operation, dtype, sizes):
    checked = solved(device, operation, sample(operation, dtype, sizes, 2), sizes)
    assert device.kind != "cuda" or "small" in [plan.algorithm for plan, _ in checked]


@pytest.mark.parametrize(
    ("dtype", "m", "n"), [("float32", 33, 300), ("float32", 2100, 17), ("float64", 1024, 40), ("complex128", 1000, 19)]
)
def test_lu_by_panels_of_each_shape_takes_lapacks_pivots(device, dtype, m, n):
    inputs = sample("getrf", dtype, (m, n), 2)
    inputs["a"][1, :, 16] = 0
    for plan, outputs in results(device, "getrf", inputs):
        assert outputs.pop("info").tolist() == [0, 17], plan
        assert_right("getrf", plan, inputs, outputs)
        assert (outputs["ipiv"][0] == scipy.linalg.lu_factor(inputs["a"][0])[1] + 1).all(), plan


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_sytrd_beyond_shared_memory(device, dtype):
    solved(device, "sytrd", sample("sytrd", dtype, (171,), 2), lower=False)


@pytest.mark.large
@pytest.mark.parametrize("operation", SIZES)
def test_offsets_beyond_32_bits(gpu, operation):
    """The last matrix lies more than 2**31 elements on."""
    sizes, stride, name = SIZES[operation][1], 2**30 + 8, first_operand(operation)
    inputs = sample(operation, "float32", sizes, 3)
    packed = np.ascontiguousarray(inputs[name].swapaxes(1, 2))
    far = gpu.memory.allocate(4 * (2 * stride + packed[0].size))
    try:
        for plan in plans(gpu, operation, "float32", sizes, batch=3, **{f"stride_{name}": stride}):
            with Staged(
                gpu, getattr(vs, operation)(gpu, "float32", *sizes, batch=3, algorithm=plan.algorithm), inputs
            ) as near:
                for index, matrix in enumerate(packed):
                    gpu.memory.upload(far + 4 * stride * index, matrix)
                plan(far, *near.addresses[1:], workspace=near.workspace)
                after = np.empty_like(packed)
                for index, matrix in enumerate(after):
                    gpu.memory.download(matrix, far + 4 * stride * index)
                assert_right(operation, plan, inputs, near.outputs() | {name: after.swapaxes(1, 2)})
    finally:
        gpu.memory.free(far)


@pytest.mark.large
def test_a_batch_of_more_than_two_billion_elements(gpu):
    from vendorsolve.backends.cuda.driver import call

    batch = 2**31 + 1000
    a, info = gpu.memory.allocate(4 * batch), gpu.memory.allocate(4 * batch)
    try:
        with gpu.driver.current():
            call("cuMemsetD32", a, int(np.float32(9).view(np.uint32)), batch)
            call("cuMemsetD32", info, 7, batch)
        vs.potrf(gpu, "float32", 1, batch=batch)(a, info)
        roots, reports = np.empty(2000, np.float32), np.empty(2000, np.int32)
        gpu.memory.download(roots, a + 4 * (batch - 2000))
        gpu.memory.download(reports, info + 4 * (batch - 2000))
        assert (roots == 3).all() and not reports.any()
    finally:
        gpu.memory.free(a)
        gpu.memory.free(info)
