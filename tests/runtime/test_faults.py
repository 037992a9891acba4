"""A failure at each call that a plan makes, a killed context, a full card, and the ends of processes."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.verify.staging import Staged

from ..conftest import open_device
from ..ops.test_conformance import SIZES, middling
from ..ops.test_rnn import SIZES as NETWORK
from ..running import assert_right, in_process, run, sample
from ..simulator import SimulatedDevice

STREAM = 5
FREEING = ("destroy", "sp_destroy", "event_destroy", "stream_destroy", "mem_free_host")
# A failed query reads as "busy", the mode is only a courtesy to captures, and gesvdp has a fallback.
FORGIVEN = {"event_query", "thread_exchange_stream_capture_mode", "xgesvdp"}
PATTERN = vs.Csr(9, 9, 20)
REQUESTS = {
    **{operation: (middling(operation), {"batch": 3, "source": "C"}) for operation in SIZES},
    "gtsv": ((600, 1), {"batch": 3, "pivot": False}),
    "spmv": ((PATTERN,), {"alpha": "device"}),
    "spmm": ((PATTERN, 3), {}),
    "to_dense": ((PATTERN,), {}),
    "from_dense": ((PATTERN,), {}),
    "csrlsvqr": ((PATTERN,), {}),
    "rnn": ((), {"cell": "lstm", **NETWORK}),
}


def make(device, operation, algorithm):
    sizes, options = REQUESTS[operation]
    made = getattr(vs, operation)(device, "float32", *sizes, **options, algorithm=algorithm)
    return made if operation != "rnn" else made.backward if algorithm == "standard" else made.forward


def run_anywhere(plan):
    addresses = [None if buffer.on_host else (position + 1) << 40 for position, buffer in enumerate(plan.buffers)]
    plan(*addresses, workspace=1 << 50, stream=STREAM)


def each_call(driver, action):
    """Each routine that the action calls, and how many of its calls come first."""
    driver.log.clear()
    action()
    counts = Counter(name for name, _ in driver.log if not name.startswith(FREEING))
    return [(name, skipped) for name, count in counts.items() for skipped in sorted({0, count // 2, count - 1})]


def assert_joined(driver):
    """Every side stream that got work has an event, recorded after that, for which the caller's stream waits."""
    recorded, unjoined = {}, set()
    for name, arguments in driver.log:
        stream = arguments.get("hStream", arguments.get("streamId", STREAM))
        if name == "event_record":
            recorded[arguments["hEvent"]] = stream
        elif name == "stream_wait_event":
            unjoined -= {recorded.get(arguments["hEvent"])} if stream == STREAM else set()
        elif name != "stream_is_capturing":
            unjoined |= {stream} - {STREAM}
    assert not unjoined


def assert_nothing_is_left(device):
    device.driver.failing.clear()
    gc.collect(0)
    device.release()
    if device.driver.alive:
        gc.collect()
        device.release()
    assert not device.driver.alive and device.memory_held == 0


def every_algorithm(operation):
    sizes, options = REQUESTS[operation]
    return vs.algorithms(getattr(vs, operation), SimulatedDevice(), "float32", *sizes, **options)


@pytest.mark.parametrize("operation", REQUESTS)
def test_each_call_of_a_run_fails_in_turn(stand_in, operation):
    driver = stand_in.driver
    for algorithm in every_algorithm(operation):
        plan = make(stand_in, operation, algorithm)
        run_anywhere(plan)
        for name, skipped in each_call(driver, lambda plan=plan: run_anywhere(plan)):
            driver.log.clear()
            driver.failing = {name: skipped}
            try:
                run_anywhere(plan)
            except vs.VendorError as error:
                assert error.routine.startswith("cu") and error.status.endswith(("EXECUTION_FAILED", "OUT_OF_MEMORY"))
                assert "killed" not in str(error)
            else:  # threads take their turns in no fixed order, so the call that was to fail may not have come
                assert name in FORGIVEN or driver.failing[name] >= 0, (plan, name, skipped)
            if name not in ("event_record", "stream_wait_event"):  # which are the join
                assert_joined(driver)
            assert len(driver.calls("ctx_push_current")) - len(driver.calls("ctx_pop_current")) == (
                name == "ctx_push_current" and driver.failing[name] < 0
            )
            driver.failing = {}
            run_anywhere(plan)
    del plan
    assert_nothing_is_left(stand_in)


@pytest.mark.parametrize("operation", REQUESTS)
def test_each_call_of_planning_fails_in_turn(operation):
    for algorithm in every_algorithm(operation):
        first = SimulatedDevice()
        for name, skipped in each_call(first.driver, lambda d=first, a=algorithm: make(d, operation, a)):
            device = SimulatedDevice()
            device.driver.failing = {name: skipped}
            try:
                make(device, operation, algorithm)
            except vs.VendorError as error:
                assert error.status.endswith(("EXECUTION_FAILED", "OUT_OF_MEMORY"))
            else:  # a side strand does without its handle
                assert name in FORGIVEN or (name.endswith(("create", "_priority", "_current")) and skipped), (
                    algorithm,
                    name,
                    skipped,
                )
            device.driver.failing = {}
            run_anywhere(make(device, operation, algorithm))
            assert_nothing_is_left(device)


def test_a_killed_context_is_named(stand_in):
    plan = vs.potrf(stand_in, "float32", 300)
    stand_in.driver.is_killed = True
    for action in (lambda: run_anywhere(plan), lambda: vs.geev(stand_in, "float32", 300, algorithm="qr_iteration")):
        with pytest.raises(vs.VendorError, match="CUDA_ERROR_ILLEGAL_ADDRESS has killed the context of cuda:0"):
            action()


def fault_then_run():
    gpu = vs.device("cuda:0")
    with Staged(gpu, vs.potrf(gpu, "float32", 300), sample("potrf", "float32", (300,), 1)) as staged:
        vs.potrf(gpu, "float32", 2)(256, 512)
        with pytest.raises(vs.VendorError):
            gpu.wait(None)
        with pytest.raises(vs.VendorError) as caught:
            staged.run()
        print(caught.value, flush=True)


@pytest.mark.stress
def test_a_real_fault_is_named(gpu):
    assert "CUDA_ERROR_ILLEGAL_ADDRESS has killed the context of cuda:0" in in_process(fault_then_run).stdout


@pytest.mark.stress
def test_planning_on_a_full_card_raises_and_recovers(gpu):
    inputs, hoard = sample("getrf", "float32", (300, 300), 2), []
    run(gpu, vs.getrf(gpu, "float32", 300, 300, batch=2, algorithm="blocked"), inputs)
    gpu.release()
    try:
        for bits in range(37, 19, -1):
            with pytest.raises(vs.VendorError, match="OUT_OF_MEMORY"):
                while True:
                    hoard.append(gpu.memory.allocate(1 << bits))
        with pytest.raises(vs.VendorError, match="cusolverDnCreate failed with CUSOLVER_STATUS") as caught:
            vs.getrf(gpu, "float32", 300, 300, batch=2, algorithm="blocked")
    finally:
        for address in hoard:
            gpu.memory.free(address)
    assert "out of memory" in str(caught.value)
    plan = vs.getrf(gpu, "float32", 300, 300, batch=2, algorithm="blocked")
    assert_right("getrf", plan, inputs, run(gpu, plan, inputs))


def leave_work_behind(name):
    """Ends with live plans, work in flight, idle strand threads, and a daemon thread that is still running one."""
    device = vs.device(name)
    stages = [Staged(device, vs.qr(device, float, 200, 200, batch=8), sample("qr", float, (200, 200), 8)) for _ in "ab"]
    globals()["kept"] = stages
    threading.Thread(target=lambda: [stages[1].run() for _ in range(10**6)], daemon=True).start()
    stages[0].run()


def test_a_process_exits_cleanly(hardware):
    done = in_process(leave_work_behind, hardware.name)
    assert (done.returncode, done.stderr) == (0, "")


def solve_elsewhere(plan, name, inputs):
    return run(vs.device(name), plan, inputs)


def test_a_spawned_worker_runs_a_pickled_plan(hardware):
    plan, inputs = vs.getrf(hardware, "float32", 13, 6, batch=3), sample("getrf", "float32", (13, 6))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_right("getrf", plan, inputs, pool.submit(solve_elsewhere, plan, hardware.name, inputs).result())


def fork_then_start(name):
    def child():
        plan = vs.potrf(vs.device(name), "float32", 1)
        print(run(vs.device(name), plan, {"a": np.full((1, 1, 1), 9)})["a"].item())

    vs.linalg.inv(np.tile(np.eye(40), (99, 1, 1)))  # on strands
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()


def test_a_child_forked_after_a_cpu_run_starts_any_device(hardware):
    assert in_process(fork_then_start, hardware.name).stdout == "3.0\n"


def test_a_full_card_says_so(stand_in):
    stand_in.driver.failing, stand_in.driver.free_bytes = {"create": 0}, 3 << 20
    with pytest.raises(vs.VendorError, match="cuda:0 is out of memory, with 3 of 81920 MiB free"):
        vs.geev(stand_in, "float32", 300, algorithm="qr_iteration")


def fork_after_opening(name):
    device = SimulatedDevice() if name == "simulated" else vs.device(name)
    plan = vs.potrf(device, "float32", 300, algorithm="blocked")
    if name == "simulated":
        device.driver.failing = {"ctx_get_current": 0}

    def child():
        with pytest.raises(vs.VendorError) as caught:
            run_anywhere(plan)
        print(caught.value)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()


@pytest.mark.parametrize("name", ["simulated", "cuda"])
def test_a_child_forked_after_the_gpu_was_opened_is_told_to_spawn(request, name):
    open_device(name, request.config)
    assert "use spawn" in in_process(fork_after_opening, name).stdout


def interrupt_a_batch(name):
    """Prints whether the first and the last matrix were solved, and then a later run's answer."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    device, batch, n = vs.device(name), 600, 200
    inputs = {"a": np.broadcast_to(sample("geev", "float32", (n,), 1)["a"], (batch, n, n))}
    plan = vs.geev(device, "float32", n, right=False, batch=batch, algorithm="qr_iteration")
    # Loading the vendor's kernels could outlast the timer.
    run(device, vs.geev(device, "float32", n, right=False, algorithm="qr_iteration"), {"a": inputs["a"][:1]})
    with Staged(device, plan, inputs) as staged:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            staged.run()
        print(*staged.outputs()["info"][[0, -1]] == 0)
    print(run(device, vs.potrf(device, "float32", 1), {"a": np.full((1, 1, 1), 9)})["a"].item())


def test_ctrl_c_ends_a_long_batch_between_matrices(hardware):
    assert in_process(interrupt_a_batch, hardware.name).stdout == "True False\n3.0\n"
