"""The pool, strands and frames, judged by the calls that the driver sees."""

import gc
import threading
from contextlib import ExitStack

import pytest

import vendorsolve as vs
from vendorsolve.runtime.builder import MAX_DEPTH
from vendorsolve.runtime.plan import Plan
from vendorsolve.runtime.program import Program
from vendorsolve.runtime.steps import STREAM

from ..backends.test_cuda_decisions import run
from ..running import valid_indices

HANDLE = 96 << 20


def blocked(device, batch=1):
    return vs.potrf(device, "float64", 500, batch=batch, algorithm="blocked")


def handles_used(device):
    return [arguments["handle"] for arguments in device.driver.calls("xpotrf")]


def test_a_warm_run_makes_nothing(stand_in):
    plan = blocked(stand_in, 20)
    stand_in.driver.log.clear()
    run(plan)
    assert not [name for name, _ in stand_in.driver.log if "create" in name or "synchronize" in name]


def test_a_stream_keeps_its_handle(stand_in):
    plan, stand_in.driver.is_busy = blocked(stand_in), True
    for stream in (5, 6, 5, 6):
        run(plan, stream)
    first, second, *again = handles_used(stand_in)
    assert first != second and again == [first, second]


def test_a_full_pool_orders_reuse_with_an_event(stand_in):
    plan, stand_in.driver.is_busy, stand_in.memory_limit = blocked(stand_in), True, HANDLE
    run(plan, 5)
    [recorded] = stand_in.driver.calls("event_record")
    run(plan, 6)
    assert len(set(handles_used(stand_in))) == 1 and stand_in.memory_held == HANDLE
    assert {"hStream": 6, "hEvent": recorded["hEvent"], "Flags": 0} in stand_in.driver.calls("stream_wait_event")


@pytest.mark.parametrize("room", [1, 3, 100])
def test_strands_shrink_to_the_limit(stand_in, room):
    stand_in.memory_limit = room * HANDLE
    run(blocked(stand_in, 20))
    assert len(set(handles_used(stand_in))) == min(room, 8) == stand_in.memory_held // HANDLE
    assert len({arguments["A"] for arguments in stand_in.driver.calls("xpotrf")}) == 20
    assert len({arguments["bufferOnDevice"] for arguments in stand_in.driver.calls("xpotrf")}) == min(room, 8)


@pytest.mark.parametrize(("operation", "routine"), [("potrf", "xpotrf"), ("geev", "xgeev")])
def test_an_error_halfway_joins_the_strands(stand_in, operation, routine):
    plan = (
        blocked(stand_in, 20)
        if operation == "potrf"
        else vs.geev(stand_in, "float64", 200, batch=20, algorithm="qr_iteration")
    )
    stand_in.driver.failing[routine] = 5
    stand_in.driver.log.clear()
    with pytest.raises(vs.VendorError, match="CUSOLVER_STATUS_EXECUTION_FAILED"):
        run(plan, 5)
    driver = stand_in.driver
    joined = {arguments["hEvent"] for arguments in driver.calls("stream_wait_event") if arguments["hStream"] == 5}
    sides = {arguments["streamId"] for arguments in driver.calls("set_stream")} - {5}
    assert len(sides) > 1 and sides | {5} == {
        args["hStream"] for args in driver.calls("event_record") if args["hEvent"] in joined
    }
    assert len(driver.calls("ctx_push_current")) == len(driver.calls("ctx_pop_current"))
    stand_in.release()
    assert stand_in.memory_held == 0


def test_a_capture_pins_its_handle_until_release(stand_in):
    plan, stand_in.memory_limit = blocked(stand_in), HANDLE
    stand_in.driver.captures[5] = 1
    run(plan, 5)
    with pytest.raises(vs.UnsupportedError, match="raise memory_limit, or call release"):
        run(plan, 6)
    stand_in.memory_limit = 2 * HANDLE
    run(plan, 6)
    assert len(set(handles_used(stand_in))) == 2
    stand_in.release()
    assert stand_in.memory_held == 0


def test_idle_handles_of_another_library_keep_no_graph_from_its_own(stand_in):
    """Freeing one would break the capture, so the limit is then on what the graphs hold."""
    driver, stand_in.memory_limit = stand_in.driver, 2 * HANDLE
    product = vs.gemm(stand_in, "float32", 9, 9, 9)
    blocked(stand_in, 20)
    driver.log.clear()
    for stream in (5, 6, 7):  # each pins a cuBLAS handle, of two thirds the size
        driver.captures[stream] = stream
        run(product, stream)
        vs.potrf(stand_in, "float64", 500 + stream, algorithm="blocked")  # it borrows a handle, to ask for a size
    assert len({call["handle"] for call in driver.calls("gemm")}) == 3 and not driver.calls("destroy")
    driver.captures[8] = 8
    with pytest.raises(vs.UnsupportedError, match="beside those that live graphs hold"):
        run(product, 8)


def test_a_dropped_plan_frees_its_descriptors_unless_a_graph_has_them(stand_in):
    def alive():
        gc.collect()
        return len(stand_in.driver.calls("create_params")) - len(stand_in.driver.calls("destroy_params"))

    run(blocked(stand_in))
    assert alive() == 0
    stand_in.driver.captures[5] = 1
    run(blocked(stand_in), 5)
    assert alive() == 1
    stand_in.release()
    assert alive() == 0


def test_a_borrowed_handle_is_on_its_stream_and_comes_back_reset(stand_in):
    with stand_in.handle("cublas", 9) as handle:
        assert stand_in.driver.calls("set_stream") == [{"handle": handle, "streamId": 9}]
        with stand_in.handle("cublas", 9) as other:
            assert other != handle
    assert stand_in.driver.calls("set_math_mode")[-1] == {"handle": handle, "mode": 0}
    with pytest.raises(vs.ArgumentError, match="library is 'cufft'"), stand_in.handle("cufft"):
        pass


def test_pinned_host_scratch_is_not_freed_by_garbage_collection(stand_in):
    run(vs.geev(stand_in, "float64", 500, algorithm="qr_iteration"))
    gc.collect()
    assert len(stand_in.driver.calls("mem_host_alloc")) == 1 and not stand_in.driver.calls("mem_free_host")
    plan = vs.geev(stand_in, "float64", 500, algorithm="qr_iteration")
    assert len(stand_in.driver.calls("mem_free_host")) == len(stand_in.driver.calls("mem_host_alloc")) == 1
    run(plan)
    del plan
    stand_in.release()
    assert len(stand_in.driver.calls("mem_free_host")) == 2


ASKING = {
    "cusolver": lambda device, n: vs.geev(device, "float32", n, right=False, algorithm="qr_iteration"),
    "cusparse": lambda device, n: vs.spmv(device, "float32", vs.Csr(n, n, 99), algorithm="balanced"),
    "cudnn": lambda device, n: vs.rnn(
        device, "float32", cell="gru", input_size=n, hidden_size=8, batch=4, max_length=6, num_layers=2, dropout=0.5
    ),
}


@pytest.mark.parametrize("library", ASKING)
def test_planning_meets_no_stream_of_an_earlier_run(stand_in, library):
    """The caller may have destroyed it."""
    driver, asked_on = stand_in.driver, set()
    with stand_in.handle(library, 77) as handle:
        stream = 77
    driver.log.clear()
    ASKING[library](stand_in, 40)
    for name, arguments in driver.log:
        if name == "set_stream" and arguments["handle"] == handle:
            stream = arguments["streamId"]
        elif "size" in name and arguments.get("handle") == handle:
            asked_on.add(stream)
    assert asked_on and asked_on <= driver.alive


def test_a_handle_that_cannot_take_its_own_stream_is_given_back(stand_in):
    stand_in.memory_limit, stand_in.driver.failing["set_stream"] = HANDLE, 0
    with pytest.raises(vs.VendorError, match="SetStream"):
        ASKING["cusolver"](stand_in, 40)
    run(ASKING["cusolver"](stand_in, 40))
    assert stand_in.memory_held == HANDLE


def test_a_plans_questions_share_one_object_and_leave_nothing_held(stand_in, monkeypatch):
    monkeypatch.setenv("VENDORSOLVE_KERNELS", "0")
    driver, stand_in.memory_limit = stand_in.driver, HANDLE
    request = stand_in, "float32", 4000, 300
    assert "qr_first" in vs.algorithms(vs.gesvd, *request)
    stand_in.forget_answers()
    driver.log.clear()
    plan = vs.gesvd(*request, algorithm="qr_first")
    objects = [call["params"] for name, call in driver.log if name.endswith("_buffer_size") and "params" in call]
    assert len(objects) > 1 and len(set(objects)) == 1 and objects[0] not in driver.alive
    run(plan)  # it needs cuBLAS too, and so passes the limit, by that one handle
    run(plan, 5)
    assert stand_in.memory_held == HANDLE + stand_in.kinds["cublas"].size


def test_a_pattern_is_analysed_with_room_for_one_handle(stand_in):
    stand_in.memory_limit = 2 << 20
    vs.spmv(stand_in, "float32", vs.Csr(9, 9, 20), algorithm="balanced").bind(**valid_indices(stand_in, 9, 20))
    assert len(stand_in.driver.calls("spmv_preprocess")) == 1 == len(stand_in.driver.calls("create"))


def test_a_destroyed_graph_gives_back_its_handle_and_its_descriptors(stand_in):
    driver, stand_in.memory_limit = stand_in.driver, HANDLE
    for capture in range(1, 30):
        driver.captures[5] = capture
        run(blocked(stand_in), 5)
        driver.destroy_graph(5)
    run(blocked(stand_in), 6)
    gc.collect()
    assert len(set(handles_used(stand_in))) == 1
    assert len(driver.calls("create_params")) == len(driver.calls("destroy_params"))


def test_threads_that_each_hold_a_borrowed_handle_do_not_wait_for_each_other(stand_in):
    plan, stand_in.memory_limit, together = blocked(stand_in), 2 * HANDLE, threading.Barrier(2)

    def work():
        with stand_in.handle("cusolver"):
            together.wait()
            run(plan)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(20)
    assert len(handles_used(stand_in)) == 2 and stand_in.memory_held <= stand_in.memory_limit


def test_repeats_nest_to_the_runners_limit_and_are_refused_beyond(stand_in):
    steps = stand_in.recorder(False)
    with ExitStack() as stack:
        address = STREAM
        for _ in range(MAX_DEPTH):
            depth = stack.enter_context(steps.repeat(2))
            address = address.stepping(depth, 1 << depth)
        steps.clear(address, 1)
        with pytest.raises(vs.UnsupportedError, match=f"the runner takes at most {MAX_DEPTH}"):
            stack.enter_context(steps.repeat(2))
    Plan(Program(stand_in.pool, steps, [], False), None)()
    assert sorted(call["dstDevice"] for call in stand_in.driver.calls("memset_d8_async")) == [
        *range(0, 2 << MAX_DEPTH, 2)
    ]


@pytest.mark.parametrize(("limit", "streams"), [(HANDLE, 1), (4 * HANDLE, 2)])
def test_groups_side_by_side_have_their_own_scratch_and_are_joined(stand_in, limit, streams):
    stand_in.memory_limit, steps = limit, stand_in.recorder(False)

    def clear(size):
        steps.clear(steps.scratch(size), size)

    steps.side_by_side(lambda: clear(1024), lambda: clear(512))
    clear(256)
    assert steps.workspace_bytes == 1024 + 512
    Plan(Program(stand_in.pool, steps, [], False), None)(workspace=1 << 20, stream=5)
    first, second, after = stand_in.driver.calls("memset_d8_async")
    assert [call["dstDevice"] - (1 << 20) for call in (first, second, after)] == [0, 1024, 0]
    sides = {first["hStream"], second["hStream"]}
    assert len(sides) == streams and after["hStream"] == 5
    awaited = {call["hEvent"] for call in stand_in.driver.calls("stream_wait_event") if call["hStream"] == 5}
    assert sides - {5} <= {
        call["hStream"] for call in stand_in.driver.calls("event_record") if call["hEvent"] in awaited
    }
