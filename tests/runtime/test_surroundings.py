"""Other contexts, threads and settings than the usual ones."""

import ctypes
import os
import subprocess
import sys
import threading
from itertools import islice

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.backends.cuda import compiler, releases
from vendorsolve.backends.cuda.device import MULTIPROCESSORS_AT
from vendorsolve.backends.cuda.driver import CudaDriver
from vendorsolve.commands.warm import limits_of
from vendorsolve.runtime.steps import Call, walk
from vendorsolve.tuning.cards import HOPPER
from vendorsolve.tuning.phases import MOST_TRAFFIC, phases
from vendorsolve.verify.staging import Staged

from ..running import assert_right, run, sample
from ..simulator import SimulatedDevice, store

GREEN, PARTITION = 0x7000, 0x7100


def in_fresh_process(function, **environment):
    code = f"from {__name__} import *; {function.__name__}()"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment, timeout=200
    )
    assert (done.returncode, done.stdout.strip()) == (0, "done"), done.stderr


def partitioned(multiprocessors, ordinal=0):
    """A simulated card, whose thread is in a green context."""
    device = SimulatedDevice(computes=True)
    driver = device.driver
    driver.on_ctx_get_current = lambda pctx: store(pctx, GREEN, ctypes.c_uint64)
    driver.on_ctx_get_device = lambda device: store(device, ordinal)
    driver.on_stream_get_green_ctx = lambda hStream, phCtx: store(phCtx, PARTITION, ctypes.c_uint64)
    driver.on_green_ctx_get_dev_resource = lambda resource, **_: store(resource + MULTIPROCESSORS_AT, multiprocessors)
    return device


@pytest.mark.parametrize(("ordinal", "stream", "moves"), [(0, None, False), (0, 0x5000, True), (1, None, True)])
def test_a_default_stream_is_its_green_contexts(ordinal, stream, moves):
    device = partitioned(8, ordinal)
    with Staged(device, vs.inverse(device, "float32", 3), sample("inverse", "float32", (3,), 1)) as staged:
        device.driver.log.clear()
        staged.plan(*staged.addresses, stream=stream)
    assert bool(device.driver.calls("ctx_push_current")) == moves


def test_a_stream_with_few_multiprocessors_gets_narrower_launches():
    device, inputs = partitioned(2), sample("syevd", "float32", (150,), 1)
    plan = vs.syevd(device, "float32", 150)
    assert_right("syevd", plan, inputs, run(device, plan, inputs))
    assert {launch["gridDimX"] for launch in device.driver.calls("launch_cooperative_kernel")} == {2}


def green_context(torch):
    try:
        return torch.cuda.green_contexts.GreenContext.create(num_sms=16, device_id=0)
    except (AttributeError, RuntimeError) as error:
        pytest.skip(f"PyTorch has no green contexts: {error}")


def solve_in_a_green_context():
    import torch

    a, identity = torch.randn(512, 512, device="cuda"), torch.eye(512, device="cuda")
    a = a + a.T + 100 * identity
    expected, context, tall = (
        torch.linalg.eigvalsh(a.double()),
        green_context(torch),
        torch.randn(1 << 20, 4, device="cuda"),
    )
    vs.torch.install()

    def check():
        for scale in (1, 2, 3):
            written = torch.zeros_like(a)
            torch.cuda._sleep(50_000_000)
            written += scale * a
            assert (torch.linalg.inv_ex(written)[0] @ written - identity).abs().max() < 1e-4
        for w in (vs.linalg.eigh(a)[0], torch.linalg.eigh(a)[0], vs.linalg.svd(a)[1].flip(0)):
            assert (w / expected - 1).abs().max() < 1e-5
        assert (torch.matmul(*vs.linalg.qr(tall)) - tall).abs().max() < 1e-3

    torch.cuda.synchronize()
    context.set_context()
    check()
    context.pop_context()
    with torch.cuda.stream(context.Stream()):
        check()
    check()
    assert not any(calls.passed_on for calls in vs.torch.calls().values())
    print("done")


def test_a_green_context(gpu):
    green_context(pytest.importorskip("torch"))
    in_fresh_process(solve_in_a_green_context)


@pytest.mark.parametrize("operation", ["syevd", "gesvd"])
def test_a_reduction_leaves_room_for_a_collective(operation):
    plan = getattr(vs, operation)(SimulatedDevice(limits_of(HOPPER)), "float32", *[1024] * (1 + (operation == "gesvd")))
    launches = [step for step in walk(plan.steps) if isinstance(step, Call) and "cooperative" in step.family.name]
    assert 64 < max(step.arguments[1] * step.arguments[2] for step in launches) <= HOPPER.multiprocessors - 16


@pytest.mark.parametrize(("n", "batch"), [(16384, 1), (2048, 30)])
def test_no_launch_is_long_enough_for_a_watchdog(n, batch):
    for phase in phases(n, n, batch, np.dtype("float64"), limits_of(HOPPER), is_bidiagonal=True):
        assert (phase.end - phase.start - 4) * batch * 8 * (n - phase.start) ** 2 <= MOST_TRAFFIC


@pytest.mark.parametrize("is_bidiagonal", [False, True])
@pytest.mark.parametrize(("m", "n"), [(16385, 16385), (1 << 27, 1 << 27), (1 << 30, 8192)])
def test_a_huge_matrix_has_few_launches(m, n, is_bidiagonal):
    every = phases(m if is_bidiagonal else n, n, 1, np.dtype("float64"), limits_of(HOPPER), is_bidiagonal)
    assert list(islice(every, 200))[-1].end == n


def solve_after_the_main_thread():
    def work():
        threading.main_thread().join()
        device, inputs = vs.device(os.environ["DEVICE"]), sample("syevd", "float32", (100,))
        plan = vs.syevd(device, "float32", 100, batch=3)
        assert_right("syevd", plan, inputs, run(device, plan, inputs))
        print("done")

    threading.Thread(target=work).start()


def test_a_thread_may_outlive_the_main_one(hardware):
    in_fresh_process(solve_after_the_main_thread, DEVICE=hardware.kind)


def factor_with_tf32_forced():
    gpu = vs.device("cuda")
    for operation, sizes in (("qr", (1024, 1024)), ("gemm", (512, 512, 512)), ("syevd", (512,))):
        plan, inputs = getattr(vs, operation)(gpu, "float32", *sizes), sample(operation, "float32", sizes, 1)
        assert_right(operation, plan, inputs, run(gpu, plan, inputs))
    print("done")


def test_the_override_of_tf32_costs_no_accuracy(gpu):
    in_fresh_process(factor_with_tf32_forced, NVIDIA_TF32_OVERRIDE="1")


def count_threads_after_a_wider_limit():
    import threadpoolctl

    a = sample("inverse", "float64", (60,), 200)["a"]
    vs.linalg.inv(a)
    before = len(os.listdir("/proc/self/task"))
    with threadpoolctl.threadpool_limits(2):
        with_blas = len(os.listdir("/proc/self/task"))
        vs.linalg.inv(a)
        assert len(os.listdir("/proc/self/task")) == with_blas + 1 and before == 1
    print("done")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="strands need two cores")
def test_the_limit_of_threads_can_be_raised():
    in_fresh_process(count_threads_after_a_wider_limit, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def test_what_the_driver_assembles_is_cached(gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("VENDORSOLVE_CACHE", str(tmp_path))
    as_ptx = (f"--gpu-architecture=compute_{gpu.driver.architecture}", *compiler.options(gpu.driver.architecture)[1:])
    monkeypatch.setattr(compiler, "options", lambda *_: as_ptx)
    inputs = sample("inverse", "float32", (3,), 1)
    for _ in range(2):
        fresh = type(gpu)(CudaDriver(0))
        plan = vs.inverse(fresh, "float32", 3)
        assert_right("inverse", plan, inputs, run(fresh, plan, inputs))
        monkeypatch.setattr(CudaDriver, "_assemble", lambda *_: pytest.fail("it was assembled again"))
    assert any(b"\x7fELF" in path.read_bytes()[:100] for path in tmp_path.iterdir())


def test_a_cudnn_without_code_for_the_card_is_refused():
    releases.require_usable("cudnn", (9, 10, 2), (12, 9), 70)
    with pytest.raises(vs.UnsupportedError, match=r"cuDNN 9\.11 has no code for sm_70.*\[v100\]"):
        releases.require_usable("cudnn", (9, 11, 0), (12, 9), 70)


def test_a_runtime_that_cannot_capture_cooperation_gets_none(fake_rocm, monkeypatch):
    monkeypatch.setattr(fake_rocm.driver, "captures_cooperation", False)
    monkeypatch.setattr(fake_rocm.driver, "limits", fake_rocm.driver.limits._replace(together=8))
    for capturable in (False, True):
        plan = vs.syevd(fake_rocm, "float32", 300, vectors=False, algorithm="resident", capturable=capturable)
        assert plan.capturable == capturable != ("ooperative" in plan.explain())
