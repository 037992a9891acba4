"""Plans that differ only in their batch count share their steps."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.accuracy import square
from vendorsolve.ops.families import MOST_FAMILIES
from vendorsolve.planning.batches import narrow_class, wide_class

from ..running import assert_right, plans, run, sample
from ..simulator import SimulatedDevice
from .test_conformance import SIZES, middling


@given(st.integers(2, 2**40), st.sampled_from([1, 4]))
def test_classes_hold_their_counts(batch, per_octave):
    most, (least, widest) = narrow_class(batch, per_octave), wide_class(batch)
    assert least <= batch <= most <= widest and most < batch * (1 + 1 / per_octave) + 1
    assert narrow_class(most, per_octave) == most and wide_class(widest) == (least, widest)


@pytest.mark.parametrize("operation", [*SIZES, "gtsv"])
def test_a_batch_that_does_not_fill_its_class_touches_no_more(device, operation):
    sizes = middling(operation) if operation in SIZES else (40, 2)
    inputs = sample(operation, "float32", sizes, 17)
    for plan in plans(device, operation, "float32", sizes, batch=17):
        assert_right(operation, plan, inputs, run(device, plan, inputs))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(
    ("operation", "algorithm", "sizes"),
    [
        ("getrf", "panels", (200, 200)), ("potrf", "panels", (70,)), ("getrs", "panels", (70, 2)),
        ("trsm", "panels", (70, 9)), ("qr", "panels", (70, 70)), ("qr", "tree", (1030, 5)),
        ("gesvd", "tree", (1030, 5)), ("syevd", "resident", (70,)), ("gesvd", "resident", (70, 66)),
        ("gtsv", "partitioned", (3000, 1)), ("geqrf", "thin", (1030, 5)),
    ],
)  # fmt: skip
@pytest.mark.parametrize("device", ["simulated", "cuda"], indirect=True)
def test_nor_does_that_of_a_medium_algorithm(device, operation, algorithm, sizes):
    inputs = sample(operation, "float32", sizes, 9)
    plan = getattr(vs, operation)(device, "float32", *sizes, batch=9, algorithm=algorithm)
    assert plan.steps is getattr(vs, operation)(device, "float32", *sizes, batch=10, algorithm=algorithm).steps
    assert_right(operation, plan, inputs, run(device, plan, inputs))


def test_four_thousand_counts_take_three_lists_of_steps(stand_in):
    plans = [vs.getrf(stand_in, "float32", 6, 6, batch=batch) for batch in range(2, 4097, 7)]
    assert len({id(plan.steps) for plan in plans}) == 3


@pytest.mark.parametrize("batch", [33, 64, 65])
def test_the_grid_is_that_of_the_runs_own_count(stand_in, batch):
    vs.potrf(stand_in, "float32", 3, batch=batch)(1 << 20, 1 << 30)
    assert stand_in.driver.calls("launch_kernel")[0]["gridDimX"] == -(-batch // 32)


def test_a_shared_plan_is_described_and_checked_by_its_own_count(cpu):
    vs.potrf(cpu, "float64", 2, batch=8)
    plan, memory = vs.potrf(cpu, "float64", 2, batch=5), np.tile([4.0, 0, 0, 4], 6)
    assert [buffer.shape for buffer in plan.buffers] == [(5, 2, 2), (5,)] and "batch=5" in repr(plan)
    assert pickle.loads(pickle.dumps(plan)).buffers == plan.buffers
    with pytest.raises(vs.ArgumentError, match=r"a \(160 bytes .* overlaps info \(20 bytes"):
        plan(memory.ctypes.data, memory.ctypes.data + 156)
    plan.bind(info=memory.ctypes.data + 160)(memory.ctypes.data)  # where the class's sixth matrix would lie
    assert memory[:20].tolist() == [2, 0, 0, 2] * 5 and memory[23] == 4


def test_a_layout_that_only_this_count_fits_is_still_taken(cpu):
    assert vs.potrf(cpu, "float32", 2, batch=5, lda=10, stride_a=2).buffers[0].shape == (5, 2, 2)
    with pytest.raises(vs.ArgumentError, match="stride_a"):
        vs.potrf(cpu, "float32", 2, batch=6, lda=10, stride_a=2)


def test_an_argument_that_equals_a_sound_one_is_still_checked(cpu):
    vs.potrf(cpu, "float32", 1, batch=5, lower=True)
    for sizes, lower in ((True, True), (1.0, True), (1, 1)):
        with pytest.raises(vs.ArgumentError):
            vs.potrf(cpu, "float32", sizes, batch=5, lower=lower)


@pytest.mark.parametrize("operation", ["getrf", "syevd", "qr"])
def test_the_choice_does_not_depend_on_what_was_planned_before(operation):
    requests = [(n, batch) for n in (16, 40, 150) for batch in (2, 9, 17, 200, 300, 5000)]

    def chosen(order):
        device = SimulatedDevice()
        plans = {(n, b): getattr(vs, operation)(device, "float32", *square(operation, n), batch=b) for n, b in order}
        return {request: (plan.algorithm, plan.workspace_bytes) for request, plan in plans.items()}

    assert chosen(requests) == chosen(requests[::-1])


def test_a_device_keeps_a_bounded_number_of_families(stand_in):
    for lda in range(3, MOST_FAMILIES + 20):
        vs.potrf(stand_in, "float32", 3, batch=2, lda=lda)
    assert 0 < len(stand_in.families) <= MOST_FAMILIES
