import ctypes
import gc
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.raw import cblas
from vendorsolve.verify.staging import Staged

from ..running import assert_right, run, sample

# potrf(cpu, float32, 2, lower=False, batch=3), as format 1 stores it.
STORED_PLAN = (
    b"cvendorsolve.ops.planning\nreplan\n(I1\nVpotrf\nVcpu\nVfloat32\n(dVn\nI2\nsVlower\nI00\nsVbatch\nI3\nstR."
)


def square_root_problem():
    return np.array([[9.0]]), np.ones(1, np.int32)


def test_buffers_describe_the_call(cpu):
    plan = vs.trsm(cpu, "float32", 3, 2, batch=5, source="C", ldb=4, alpha="device")
    assert [(b.name, b.shape, b.strides, b.access) for b in plan.buffers] == [
        ("source", (5, 3, 2), (6, 2, 1), "read"),
        ("a", (5, 3, 3), (9, 1, 3), "read"),
        ("b", (5, 3, 2), (8, 1, 4), "write"),
        ("alpha", (1,), (1,), "read"),
    ]


def test_explain_shows_the_steps(cpu):
    text = vs.potrf(cpu, "float64", 4, batch=3).explain()
    assert (
        "batch=3" in text
        and "for i < batch" in text
        and "dpotrf_work(matrix_layout=102, uplo=L, n=4, a=a+128*i, lda=4)" in text
    )


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "form", [np.asarray, np.ravel, OnlyDLPack, lambda a: a.ctypes.data, lambda a: ctypes.c_void_p(a.ctypes.data)]
)
def test_a_buffer_is_an_array_or_an_address(cpu, form):
    a, info = square_root_problem()
    vs.potrf(cpu, float, 1)(form(a), form(info))
    assert (a, info) == (3, 0)


def test_the_cuda_array_interface_and_stream_protocol(stand_in):
    class Array:
        __cuda_array_interface__ = property(lambda _: {"shape": (1,), "typestr": "<f4", "data": (4096, False)})
        __dlpack_device__ = staticmethod(lambda: (2, 0))

    class Stream:
        __cuda_stream__ = staticmethod(lambda: (0, 55))

    vs.potrf(stand_in, "float32", 1, algorithm="small")(Array(), 8192, stream=Stream())
    assert stand_in.driver.calls("launch_kernel")[0]["hStream"] == 55


@pytest.mark.parametrize("offset", [1, 8, 255])
def test_the_workspace_may_start_anywhere(real_device, offset):
    plan = vs.gesvd(real_device, "float64", 9, 9, algorithm="qr_iteration")
    inputs, memory = sample("gesvd", "float64", (9, 9), 1), real_device.memory
    image = np.full(plan.workspace_bytes + 512, 7, np.uint8)
    memory.upload(block := memory.allocate(image.size), image)
    with Staged(real_device, plan, inputs) as staged:
        plan(*staged.addresses, workspace=block + offset)
        assert_right("gesvd", plan, inputs, staged.outputs())
    memory.download(image, block)
    memory.free(block)
    assert (image[:offset] == 7).all() and (image[offset + plan.workspace_bytes :] == 7).all()


def test_bind_keeps_its_buffers_alive(cpu):
    a, info = square_root_problem()
    bound, watched = vs.potrf(cpu, float, 1).bind(info=info), weakref.ref(info)
    del info
    gc.collect()
    bound(a)
    assert [buffer.name for buffer in bound.buffers] == ["a"] and (a, watched()) == (3, 0)
    with pytest.raises(vs.UnsupportedError, match="does not pickle"):
        pickle.dumps(bound)
    with pytest.raises(vs.ArgumentError, match="info cannot be bound"):
        bound.bind(info=a)


def test_a_bound_stream_is_only_the_default(stand_in):
    plan = vs.potrf(stand_in, "float32", 1, algorithm="small").bind(stream=5, a=64, info=128)
    for stream in (None, 6, 0):
        plan(stream=stream)
    assert [launch["hStream"] for launch in stand_in.driver.calls("launch_kernel")] == [5, 6, 0]


def test_c_runs_a_plan(cpu):
    a, info = square_root_problem()
    plan = vs.potrf(cpu, float, 1)
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(plan.c_entry.function)
    assert function(plan.c_entry.plan, (ctypes.c_void_p * 2)(a.ctypes.data, None), None, None) != 0
    assert function(plan.c_entry.plan, (ctypes.c_void_p * 2)(a.ctypes.data, info.ctypes.data), None, None) == 0
    assert (a, info) == (3, 0)


def test_a_pickle_replans(real_device):
    plan = vs.trsm(real_device, np.complex64, np.int64(3), 3, alpha=np.complex64(2j), lower=False, batch=3)
    copy, inputs = pickle.loads(pickle.dumps(plan)), sample("trsm", "complex64", (3, 3))
    assert copy.buffers == plan.buffers and b"numpy" not in pickle.dumps(plan)
    assert_right("trsm", copy, inputs, run(real_device, copy, inputs), alpha=2j, lower=False)


def test_stored_formats(cpu):
    plan, inputs = pickle.loads(STORED_PLAN), sample("potrf", "float32", (2,))
    assert_right("potrf", plan, inputs, run(cpu, plan, inputs), lower=False)
    with pytest.raises(vs.UnsupportedError, match="has format 9; this release reads format 1"):
        pickle.loads(STORED_PLAN.replace(b"(I1", b"(I9"))


def test_more_threads_than_openblas_takes(cpu):
    plan, usual = vs.getrf(cpu, "float64", 60, 60, batch=16), cblas.get_num_threads()
    inputs = sample("getrf", "float64", (60, 60), 16)
    with ThreadPoolExecutor(80) as pool:
        for outputs in list(pool.map(lambda _: run(cpu, plan, inputs), range(80)))[::16]:
            assert_right("getrf", plan, inputs, outputs)
    assert cblas.get_num_threads() == usual


def python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, timeout=60).stdout


def test_importing_loads_no_vendor():
    maps = python("import vendorsolve, sys; print(*sys.modules); print(open('/proc/self/maps').read())")
    assert not any(name in maps for name in ("libcuda", "libcusolver", "scipy_openblas32", "cuda.bindings"))


def test_openblas_is_loaded_locally_so_that_scipy_keeps_its_own():
    code = "import ctypes, vendorsolve as vs; vs.device('cpu'); print(hasattr(ctypes.CDLL(None), 'scipy_cblas_dgemm'))"
    assert python(code) == "False\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="strands need two cores")
def test_strands_work_after_a_fork():
    code = """
import os, numpy as np, vendorsolve as vs
plan = vs.potrf(vs.device("cpu"), float, 1, batch=9999)
assert "threads" in plan.explain()
a, info = np.full(9999, 16.0), np.empty(9999, np.int32)
plan(a, info)
if not os.fork():
    plan(a, info)
    print(a.max(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(code) == "2.0\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="a second thread needs a second core")
@pytest.mark.parametrize("limit", [1, 2])
def test_threadpoolctl_bounds_the_threads(limit):
    pytest.importorskip("threadpoolctl")
    code = f"""
import os, numpy as np, threadpoolctl, vendorsolve as vs
plan = vs.potrf(vs.device("cpu"), float, 1, batch=99999)
with threadpoolctl.threadpool_limits({limit}):  # which may start OpenBLAS's own
    before = len(os.listdir("/proc/self/task"))
    plan(np.ones(99999), np.empty(99999, np.int32))
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert int(python(code)) == limit - 1


def test_an_array_that_exports_a_copy_or_a_mask_is_refused(cpu, stand_in):
    a, info = square_root_problem()
    copying = OnlyDLPack(a)
    copying.__dlpack__ = lambda **options: a.copy().__dlpack__(**options)
    with pytest.raises(vs.ArgumentError, match=r"a is a OnlyDLPack .* makes a copy"):
        vs.potrf(cpu, float, 1)(copying, info)
    masked = SimpleNamespace(__cuda_array_interface__={"shape": (1,), "typestr": "<f8", "data": (64, False), "mask": a})
    with pytest.raises(vs.ArgumentError, match="it has a mask"):
        vs.potrf(stand_in, float, 1)(masked, 128)
