"""Many threads, runs and plans. `make stress` prints how far memory moved."""

import gc
import mmap
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.backends.cuda.driver import call
from vendorsolve.ops.sparse import poisson_sizes
from vendorsolve.verify import sparse
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.staging import Staged

from ..running import assert_right, plans, sample
from .streams import captured, held_up, new_stream
from .test_streams import ENDLESS, square

MIB = 1 << 20
FLAT = 8 * MIB  # a leak of 100 bytes in each run, 1 KiB in each plan or 10 KiB in each thread is more


def own_stream(device):
    return new_stream(device) if device.kind == "cuda" else nullcontext()


def memory_in_use(device):
    """Of the host, and of the device but for the pool's handles, which have their own limit."""
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    if device.kind != "cuda":
        return np.array([resident, 0])
    device.wait(None)
    with device.driver.current():
        free, total = call("cuMemGetInfo")
    return np.array([resident, total - free - device.memory_held])


def assert_flat(device, what, act, count):
    for index in range(max(count // 10, 100)):
        act(index)
    before = memory_in_use(device)
    for index in range(count):
        act(index)
    growth = memory_in_use(device) - before
    print(f"\n{device.name}, {count} {what}: host {growth[0] / MIB:+.2f} MiB, device {growth[1] / MIB:+.2f} MiB")
    assert growth.max() < FLAT and device.memory_held <= device.memory_limit


def mixed_plans(device, n, batch):
    """Own kernels, batched routines, strands on streams and strands on threads."""
    for operation in ("getrf", "potrs", "qr", "syevd", "gesvd"):
        sizes = square(operation, n)
        for plan in plans(device, operation, "float64", sizes, batch=batch, source="C"):
            yield operation, sizes, plan


@pytest.mark.stress
def test_sixteen_threads_on_sixteen_streams_match_a_serial_run(hardware):
    every, start = list(mixed_plans(hardware, 32, 6)), threading.Barrier(16)

    def work(seed, rounds):
        with ExitStack() as stack:
            inputs = [sample(operation, "float64", sizes, 6, seed) for operation, sizes, _ in every]
            stages = [
                stack.enter_context(Staged(hardware, p, given)) for (*_, p), given in zip(every, inputs, strict=True)
            ]
            if rounds > 1:
                start.wait()
            with own_stream(hardware) as stream:
                for staged in (stages[seed:] + stages[:seed]) * rounds:
                    staged.run(stream)
            return inputs, [staged.outputs() for staged in stages]

    serial = [work(seed, 1) for seed in range(16)]
    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(work, range(16), [5] * 16))
    for (inputs, alone), (_, shared) in zip(serial, together, strict=True):
        for (operation, _, plan), given, first, second in zip(every, inputs, alone, shared, strict=True):
            assert_right(operation, plan, given, second)
            for name in first.keys() - ({"a"} if operation in ("qr", "gesvd") else set()):
                assert first[name].tobytes() == second[name].tobytes(), (plan, name)


@contextmanager
def a_few_staged(device):
    """With no handle, with one, with descriptors, and on strands."""
    with ExitStack() as stack:
        stages = [
            stack.enter_context(Staged(device, plan, sample("potrf", "float64", (8,), 2)))
            for plan in plans(device, "potrf", "float64", (8,), batch=2, source="C")
        ]
        inputs = sparse.inputs("spmm", np.dtype(float), 4, 2)
        yield [
            *stages,
            stack.enter_context(Staged(device, vs.spmm(device, float, *poisson_sizes("spmm", 4, 2)), inputs)),
        ]
        device.wait(None)


@pytest.mark.stress
def test_a_hundred_thousand_runs(hardware):
    with a_few_staged(hardware) as stages:
        assert_flat(hardware, "runs", lambda index: stages[index % len(stages)].run(), 100_000)


@pytest.mark.stress
def test_ten_thousand_plans(hardware):
    with a_few_staged(hardware) as stages:
        rows, cols = stages[-1].addresses[1:3]
        makers = [
            lambda batch: vs.potrf(hardware, float, 8, batch=batch),
            lambda batch: vs.gesvd(hardware, float, 200, 200, batch=batch),
            lambda batch: vs.qr(hardware, float, 300, 200, batch=batch),
            lambda batch: vs.spmm(hardware, float, *poisson_sizes("spmm", 4, batch)).bind(rows=rows, cols=cols),
        ]
        if hardware.kind == "cuda":
            sizes = {"input_size": 4, "hidden_size": 4, "max_length": 3}
            makers.append(lambda batch: vs.rnn(hardware, "float32", cell="gru", **sizes, batch=batch % 3))
        assert_flat(hardware, "plans", lambda index: makers[index % len(makers)](index + 1), 10_000)


@pytest.mark.stress
def test_a_thousand_short_lived_threads_and_streams(hardware):
    with a_few_staged(hardware) as stages:

        def live():
            with own_stream(hardware) as stream:
                for staged in stages:
                    staged.run(stream)

        def one_thread(_):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(live).result()

        assert_flat(hardware, "threads", one_thread, 1000)


@pytest.mark.parametrize("holder", ["stream", "graph"])
@pytest.mark.parametrize(
    ("operation", "algorithm"),
    [("getrf", "blocked64"), ("potrf", "small"), ("geqrf", "blocked"), ("syevd", "batched"), ("spmv", "balanced")],
)
def test_a_plan_may_be_dropped_while_its_work_waits(gpu, operation, algorithm, holder):
    is_sparse = operation == "spmv"
    sizes = poisson_sizes(operation, 200, 1) if is_sparse else square(operation, 32)
    inputs = sparse.inputs(operation, np.dtype(float), 200, 1) if is_sparse else sample(operation, float, sizes, 3)
    options = {"algorithm": algorithm} | ({} if is_sparse else {"batch": 3, "source": "C"})
    planner = getattr(vs, operation)
    with Staged(gpu, planner(gpu, float, *sizes, **options), inputs) as staged, new_stream(gpu) as stream:
        named = dict(zip((buffer.name for buffer in staged.plan.buffers), staged.addresses, strict=True))
        gpu.families.clear()  # or it would share its steps with the staged plan
        doomed = [planner(gpu, float, *sizes, **options).bind(stream, **named, workspace=staged.workspace)]
        doomed[0]()  # the first run may load a vendor's kernels, which waits
        gpu.wait(int(stream))
        staged.load(inputs)

        def drop():
            gpu.families.clear()  # which would keep the steps for other batches
            program = weakref.ref(doomed.pop()._program)
            assert program() is None
            return [np.full(size, 0xFF, np.uint8) for size in range(16, 4096, 16)]  # over whatever was freed

        if holder == "stream":
            with held_up(gpu, stream, ENDLESS) as has_passed:
                doomed[0]()
                assert drop() and not has_passed()
        else:
            with captured(stream, lambda: doomed[0]()) as replay:
                assert drop()
                gpu.pool.free_deferred()
                replay()
                gpu.wait(int(stream))
        if is_sparse:
            assert sparse.residual(operation, inputs, staged.outputs()) <= LIMIT
        else:
            assert_right(operation, staged.plan, inputs, staged.outputs())
    gpu.release()
