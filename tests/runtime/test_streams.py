"""What plans do to the caller's stream, context and graphs, on a GPU."""

import gc
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest

import vendorsolve as vs
from benchmarks import accuracy
from vendorsolve.backends.cuda.driver import bindings, call
from vendorsolve.ops.sparse import poisson_sizes
from vendorsolve.verify import sparse
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.staging import Staged

from ..ops.test_conformance import SIZES, STRUCTURED, middling
from ..running import assert_right, plans, run, sample, solved
from .streams import captured, held_up, new_stream

BRIEF, ENDLESS = 30_000_000, 4_000_000_000  # cycles
SHAPES = pytest.mark.parametrize(("n", "batch"), [(16, 1), (16, 3), (200, 2)])


def square(operation, n):
    return accuracy.square(operation, n) if operation in STRUCTURED else (n,) * len(middling(operation))


@SHAPES
@pytest.mark.parametrize("operation", SIZES)
def test_blocks_host_is_true(gpu, operation, n, batch):
    sizes = square(operation, n)
    inputs = sample(operation, "float32", sizes, batch)
    wrong = []
    for plan in plans(gpu, operation, "float32", sizes, batch=batch, source="C"):
        with new_stream(gpu) as stream, Staged(gpu, plan, inputs) as staged:
            staged.run(stream)  # the first run may load a vendor's kernels, which waits
            call("cuStreamSynchronize", stream)
            staged.load(inputs)
            with held_up(gpu, stream, BRIEF if plan.blocks_host else ENDLESS) as has_passed:
                staged.run(stream)
                wrong += [plan] if has_passed() != plan.blocks_host else []
            assert_right(operation, plan, inputs, staged.outputs())
    assert not wrong


@SHAPES
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("operation", SIZES)
def test_capturable_plans_replay_on_new_data(gpu, operation, dtype, n, batch):
    planner, sizes = getattr(vs, operation), square(operation, n)
    names = vs.algorithms(planner, gpu, dtype, *sizes, batch=batch, capturable=True)
    assert {plan.algorithm for plan in plans(gpu, operation, dtype, sizes, batch=batch) if plan.capturable} == set(
        names
    )
    for name in names:
        gpu.release()
        plan = planner(gpu, dtype, *sizes, batch=batch, algorithm=name, capturable=True)
        with (
            new_stream(gpu) as stream,
            Staged(gpu, plan, {}) as staged,
            captured(stream, lambda: staged.run(stream)) as replay,
        ):
            for seed in (1, 2):
                staged.load(inputs := sample(operation, dtype, sizes, batch, seed))
                replay()
                call("cuStreamSynchronize", stream)
                assert_right(operation, plan, inputs, staged.outputs())
    gpu.release()


@pytest.mark.parametrize("n", [512, 513, 600, 1024, 1025, 2100])
@pytest.mark.parametrize("operation", SIZES)
def test_every_plan_that_says_so_is_capturable_at_large_sizes(gpu, operation, n):
    sizes, batch = square(operation, n), 6 if n == 600 else 2
    options = [{"vectors": True}, {"vectors": False}] if operation == "syevd" else [{}]
    for plan in (p for each in options for p in plans(gpu, operation, "float32", sizes, batch=batch, **each)):
        if plan.capturable:
            with (
                new_stream(gpu) as stream,
                Staged(gpu, plan, {}) as staged,
                captured(stream, partial(staged.run, stream)),
            ):
                pass  # ending a capture that was invalidated raises
        else:
            with pytest.raises(vs.UnsupportedError, match="blocks the host"):
                getattr(vs, operation)(gpu, "float32", *sizes, batch=batch, algorithm=plan.algorithm, capturable=True)


def test_destroyed_graphs_do_not_exhaust_the_pool(gpu):
    inputs = sample("potrf", "float32", (300,), 1)
    plan = vs.potrf(gpu, "float32", 300, source="F", algorithm="blocked")
    with new_stream(gpu) as stream, Staged(gpu, plan, inputs) as staged:
        for _ in range(60):
            with captured(stream, partial(staged.run, stream)) as replay:
                replay()
        call("cuStreamSynchronize", stream)
        assert_right("potrf", plan, inputs, staged.outputs())
    solved(gpu, "potrf", inputs)


def sparse_and_banded_requests():
    """A planner's name, its sizes and options, and two sets of inputs."""
    for operation in ("spmv", "spmm", "to_dense", "from_dense"):
        inputs = sparse.inputs(operation, np.dtype(float), 9, 3)
        doubled = {name: 2 * values if values.dtype.kind == "f" else values for name, values in inputs.items()}
        yield operation, poisson_sizes(operation, 9, 3), {}, (inputs, doubled)
    yield (
        "gtsv",
        (600, 1),
        {"batch": 3, "pivot": False},
        [sample("gtsv", float, (600, 1), 3, s, pivot=False) for s in (1, 2)],
    )


@pytest.mark.parametrize("request_", list(sparse_and_banded_requests()), ids=lambda request: request[0])
def test_sparse_plans_neither_block_nor_break_a_capture(gpu, request_):
    operation, sizes, options, (first, second) = request_

    def assert_solved(inputs):
        if operation == "gtsv":
            assert_right(operation, plan, inputs, staged.outputs())
        else:
            assert sparse.residual(operation, inputs, staged.outputs()) <= LIMIT, plan

    for plan, binds in itertools.product(plans(gpu, operation, "float64", sizes, **options, capturable=True), (0, 1)):
        with new_stream(gpu) as stream, Staged(gpu, plan, first) as staged:
            named = dict(zip((buffer.name for buffer in plan.buffers), staged.addresses, strict=True))
            ready = plan.bind(**named) if binds else plan
            enqueue = partial(ready, *[] if binds else named.values(), workspace=staged.workspace, stream=stream)
            with captured(stream, enqueue) as replay:
                staged.load(second)
                replay()
                call("cuStreamSynchronize", stream)
                assert_solved(second)
            gpu.release()
            enqueue()
            call("cuStreamSynchronize", stream)
            staged.load(first)
            with held_up(gpu, stream, ENDLESS) as has_passed:
                enqueue()
                assert not has_passed(), plan
            assert_solved(first)


def test_a_blocking_plan_refuses_a_capture_and_leaves_it_whole(gpu):
    with pytest.raises(vs.UnsupportedError, match="cannot be captured"):
        vs.geev(gpu, "float64", 200, capturable=True, algorithm="qr_iteration")

    def enqueue():
        with pytest.raises(vs.UnsupportedError, match="capturable=True"):
            staged.run(stream)

    with (
        new_stream(gpu) as stream,
        Staged(gpu, vs.geev(gpu, "float64", 8, algorithm="qr_iteration"), {}) as staged,
        captured(stream, enqueue) as replay,
    ):
        replay()


def test_replays_are_safe_beside_eager_runs(gpu):
    """The second capture finds the first's handles pinned, and so makes its own."""
    plan = vs.getrf(gpu, "float64", 300, 300, batch=2, source="F", algorithm="blocked", capturable=True)
    inputs = [sample("getrf", "float64", (300, 300), 2, seed) for seed in range(3)]
    with ExitStack() as stack:
        stack.callback(gpu.release)
        stages = [stack.enter_context(Staged(gpu, plan, values)) for values in inputs]
        streams = [stack.enter_context(new_stream(gpu)) for _ in stages]
        replays = [stack.enter_context(captured(streams[0], lambda s=s: s.run(streams[0]))) for s in stages[:2]]
        for _ in range(10):
            replays[0](streams[1])
            replays[1](streams[2])
            stages[2].run(streams[0])
        call("cuCtxSynchronize")
        for values, staged in zip(inputs, stages, strict=True):
            assert_right("getrf", plan, values, staged.outputs())


@pytest.mark.parametrize("handles", [1, 20])
@pytest.mark.parametrize("operation", ["getrf", "gesvd"])
def test_many_threads_and_streams_share_one_plan(gpu, operation, handles):
    plan = getattr(vs, operation)(gpu, "float64", 200, 200, batch=3, source="F")

    def work(seed):
        inputs = sample(operation, "float64", (200, 200), 3, seed)
        with Staged(gpu, plan, inputs) as staged:
            with new_stream(gpu) as stream:
                for _ in range(3):
                    staged.run(stream)
            assert_right(operation, plan, inputs, staged.outputs())
        return gpu.memory_held

    usual, gpu.memory_limit = gpu.memory_limit, handles * (96 << 20)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert max(pool.map(work, range(4))) <= gpu.memory_limit
    finally:
        gpu.memory_limit = usual


def test_a_thread_with_no_context_keeps_none(gpu):
    inputs = sample("potrf", "float32", (300,), 1)

    def work():
        plan = vs.potrf(gpu, "float32", 300)
        with Staged(gpu, plan, inputs) as staged:
            staged.run()
            assert_right("potrf", plan, inputs, staged.outputs())
        return int(call("cuCtxGetCurrent"))

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == 0


def test_a_thread_in_another_context_is_put_back(gpu):
    inputs = sample("potrf", "float32", (300,), 1)
    parameters = [None] * (bindings().CUDA_VERSION >= 13000)
    other = call("cuCtxCreate", *parameters, 0, call("cuDeviceGet", gpu.index))
    try:
        solved(gpu, "potrf", inputs)
        assert int(call("cuCtxGetCurrent")) == int(other)
    finally:
        call("cuCtxDestroy", other)


def test_collecting_plans_does_not_break_a_capture(gpu):
    inputs = sparse.inputs("spmv", np.dtype(float), 200, 1)
    with Staged(gpu, vs.spmv(gpu, float, *poisson_sizes("spmv", 200, 1)), inputs) as staged, new_stream(gpu) as stream:
        doomed = [
            staged.plan.bind(rows=staged.addresses[1], cols=staged.addresses[2]),
            vs.geev(gpu, float, 300, algorithm="qr_iteration"),
        ]
        run(gpu, doomed[1], sample("geev", float, (300,), 1))  # which pins host memory

        def enqueue():
            staged.run(stream)
            doomed.clear()
            gc.collect()

        with captured(stream, enqueue) as replay:
            replay()
            call("cuStreamSynchronize", stream)
        assert sparse.residual("spmv", inputs, staged.outputs()) <= LIMIT
    gpu.release()


def test_cuda_pythons_pointers_buffers_and_streams(gpu):
    core = pytest.importorskip("cuda.core")
    with gpu.driver.current():
        owner = core.Device(gpu.index)
        owner.set_current()
        stream = owner.create_stream()
        a, info = owner.memory_resource.allocate(4, stream=stream), call("cuMemAlloc", 4)
        assert isinstance(info, bindings().CUdeviceptr)
        stream.sync()
        gpu.memory.upload(int(a.handle), np.array([16], np.float32))
        vs.potrf(gpu, "float32", 1)(a, info, stream=stream)
        stream.sync()
        gpu.memory.download(root := np.empty(1, np.float32), int(a.handle))
        assert root == 4
        with pytest.raises(vs.ArgumentError, match="a has 4 bytes; the plan needs 16"):
            vs.potrf(gpu, "float32", 2)(a, info)
        call("cuMemFree", info)


def test_checking_asks_the_driver_about_addresses(gpu, monkeypatch):
    monkeypatch.setenv("VENDORSOLVE_CHECK", "1")
    plan, host = vs.potrf(gpu, "float32", 3, batch=100), np.zeros(900, np.float32)
    with Staged(gpu, plan, {}) as staged:
        a, info = staged.addresses
        staged.run()
        with pytest.raises(vs.ArgumentError, match="not GPU memory"):
            plan(host.ctypes.data, info)
        with pytest.raises(vs.ArgumentError, match="to the end of its allocation; the plan needs 3600"):
            plan(a + 2000, info)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_arrays_of_other_libraries(gpu, library):
    xp = pytest.importorskip(library)
    place = {"device": "cuda"} if library == "torch" else {}
    a, info = xp.asarray([[[4.0, 0], [2, 5]]], dtype=xp.float32, **place), xp.ones(1, dtype=xp.int32, **place)
    with pytest.raises(vs.ArgumentError, match="strides"):
        vs.potrf(gpu, "float32", 2)(a, info)
    vs.potrf(gpu, "float32", 2, order="C")(a, info)
    assert a.tolist() == [[[2, 0], [1, 2]]] and info.tolist() == [0]
