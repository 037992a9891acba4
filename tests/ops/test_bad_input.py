"""Each mistake gets an error that names the argument, the value and the limit, and touches no buffer."""

import ctypes
import re
import sys

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.runtime import libraries
from vendorsolve.verify.staging import Staged

from ..running import sample
from .test_conformance import SIZES, STRUCTURED, first_operand, middling


def refused(message, kind=vs.ArgumentError):
    return pytest.raises(kind, match=re.escape(message))


@pytest.mark.parametrize("operation", SIZES)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": -1}, "n is -1; it must be at least 0"),
        ({"n": 2.0}, "n is 2.0; it must be an integer"),
        ({"n": True}, "n is True; it must be an integer"),
        ({"n": 2**64}, "n is 18446744073709551616; it must be at most"),
        ({"batch": -2}, "batch is -2; it must be at least 0"),
        ({"batch": 2**55}, "bytes; the limit is 72057594037927936"),
        ({"dtype": np.float16}, "dtype is float16; it must be one of float32, float64, complex64, complex128"),
        ({"dtype": ">f4"}, "dtype is >f4"),
        ({"dtype": None}, "dtype is None"),
        ({"device": "cpu"}, "device is 'cpu'; it must be what vendorsolve.device() returns"),
        ({"lda": 3}, "lda is 3; it must be at least 4, the length of a column of a"),
        ({"stride_a": -16}, "stride_a is -16; it must be at least 0"),
        ({"order": "c"}, "order is 'c'; it must be one of 'F', 'C'"),
        ({"source": True}, "source is True"),
        ({"capturable": "yes"}, "capturable is 'yes'; it must be True or False"),
        ({"algorithm": "fastest"}, "algorithm is 'fastest'; it must be one of"),
    ],
)
def test_every_planner_checks_its_arguments(cpu, operation, changes, message):
    planner = getattr(vs, operation)
    size_names = planner.__wrapped__.__code__.co_varnames[2 : 2 + len(middling(operation))]
    if operation in STRUCTURED:  # whose first size, or first buffer, has another name
        renamed = {
            "n": size_names[0],
            "lda": f"ld{first_operand(operation)}",
            "stride_a": f"stride_{first_operand(operation)}",
        }
        [(name, value)] = changes.items()
        changes, message = {renamed.get(name, name): value}, message.replace(name, renamed.get(name, name), 1)
        message = message.partition("at least 4")[0]
    with refused(message):
        planner(**{"device": cpu, "dtype": "float32", **dict.fromkeys(size_names, 4), **changes})


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (lambda d: vs.getrf(d, float, 4, 4, batch=2, stride_a=15), "stride_a is 15; it must be at least 16"),
        (lambda d: vs.getrf(d, float, 4, 4, batch=2, stride_info=0), "stride_info is 0; it must be at least 1"),
        (lambda d: vs.trsm(d, float, 4, 2, batch=2, stride_b=0), "the members of b, which is written, overlap"),
        (lambda d: vs.getrf(d, float, 2, 5, order="C", lda=4), "at least 5, the length of a row of a"),
        (lambda d: vs.getrs(d, float, 4, 1, trans="H"), "trans is 'H'; it must be one of 'N', 'T', 'C'"),
        (lambda d: vs.potrf(d, float, 4, lower="U"), "lower is 'U'; it must be True or False"),
        (lambda d: vs.trsm(d, float, 4, 4, alpha=1j), "alpha is 1j; it must be a real number"),
        (lambda d: vs.trsm(d, "float32", 4, 4, alpha=1e300), "alpha is 1e+300; it must be at most 3.40282e+38"),
        (lambda d: vs.syrk(d, complex, 4, 4, conjugate=True, beta=1j), "beta is 1j; it must be a real number"),
        (lambda d: vs.syrk(d, complex, 4, 4, trans="C"), "trans is 'C'; it must be 'N' or 'T'"),
        (lambda d: vs.orgqr(d, float, 3, 4, 2), "n is 4; it must be at most 3, which is m"),
        (lambda d: vs.ormqr(d, float, 5, 2, 3, left=False), "k is 3; it must be at most 2, the order of Q"),
        (lambda d: vs.gesvd(d, float, 4, 4, vectors=True), "vectors is True; it must be one of 'thin', 'full', None"),
        (lambda d: vs.syevd(d, float, 4, tol=np.nan), "tol is nan"),
        (lambda d: vs.syevd(d, float, 4, max_sweeps=0), "max_sweeps is 0; it must be at least 1"),
        (lambda d: vs.algorithms(print, d), "it must be a planner of vendorsolve"),
        (lambda d: vs.device("gpu"), "the device's name is 'gpu'"),
        (lambda d: setattr(d, "memory_limit", -1), "memory_limit is -1"),
    ],
)
def test_options_are_checked(cpu, plan, message):
    with refused(message):
        plan(cpu)


def test_bad_addresses_enqueue_nothing(real_device):
    plan = vs.gesvd(real_device, "float64", 9, 9, algorithm="qr_iteration")
    with Staged(real_device, plan, sample("gesvd", "float64", (9, 9), 1)) as staged:
        good = dict(zip(("a", "s", "u", "vh", "info"), staged.addresses, strict=True))
        for changes, message in [
            ({"u": None}, "u is None or null; the plan needs 648 bytes there"),
            ({"info": 0}, "info is None or null"),
            ({"s": good["s"] + 4}, "it must be aligned to 8 bytes"),
            ({"s": -8}, "s is -8; an address must be from 0 to 2**64 - 1"),
            ({"s": 2**64}, "an address must be from 0 to 2**64 - 1"),
            ({"s": 1.5}, "s is a float; it must be an address or an array"),
            ({"vh": good["u"] + 8}, "a buffer that is written must overlap no other"),
            ({"workspace": None}, f"workspace is None or null; the plan needs {plan.workspace_bytes} bytes"),
            ({"workspace": good["a"]}, "overlaps workspace"),
            ({"stream": "default"}, "stream is a str"),
            ({"stream": -1}, "stream is -1"),
        ]:
            given = {**good, "workspace": staged.workspace, "stream": None, **changes}
            with refused(message):
                plan(*(given[name] for name in good), workspace=given["workspace"], stream=given["stream"])
        with refused("2 buffers were given; the plan takes 5: a, s, u, vh, info"):
            plan(*staged.addresses[:2])
        assert all(np.array_equal(staged.image_now(buffer), staged.images[buffer.name]) for buffer in plan.buffers)


def test_bad_arrays_are_refused(cpu):
    plan = vs.syevd(cpu, "float64", 3, batch=2, order="C")
    good = {"a": np.ones((2, 3, 3)), "w": np.ones((2, 3)), "info": np.ones(2, np.int32)}
    work = np.empty(plan.workspace_bytes, np.uint8)
    for changes, message in [
        ({"a": np.ones((2, 3, 3), np.float32)}, "a has dtype float32; the plan takes float64"),
        ({"a": np.ones((1, 3, 3))}, "a has shape (1, 3, 3)"),
        (
            {"a": np.ones((2, 3, 3)).swapaxes(1, 2)},
            "strides (9, 1, 3); the plan takes shape (2, 3, 3) and strides (9, 3, 1)",
        ),
        ({"a": np.ones(17)}, "a has 136 bytes; the plan needs 144"),
        ({"w": np.frombuffer(bytes(48))}, "w is read-only"),
        ({"w": [1.0] * 6}, "w is a list"),
        ({"workspace": work[:-1]}, f"the plan needs {plan.workspace_bytes}"),
    ]:
        given = {**good, "workspace": work, **changes}
        with refused(message):
            plan(*(given[name] for name in good), workspace=given["workspace"])
    assert all((values == 1).all() for values in good.values())


def test_a_host_array_is_refused_by_a_gpu_plan(stand_in):
    with refused("a is on cpu; the plan runs on cuda:0"):
        vs.potrf(stand_in, "float32", 1)(np.ones(1, np.float32), 64)
    assert not stand_in.driver.calls("launch_kernel")


def test_the_cpu_has_no_graphs(cpu):
    with refused("the cpu has no graphs", vs.UnsupportedError):
        vs.potrf(cpu, float, 3, capturable=True)


def test_a_missing_library_comes_with_its_remedy(monkeypatch):
    def absent(path, mode):
        raise OSError("no such file")

    monkeypatch.setattr(ctypes, "CDLL", absent)
    with refused("libcuda.so.1 cannot be loaded (no such file): install NVIDIA's driver", vs.LibraryNotFoundError):
        libraries.load.__wrapped__("cuda")
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", None)
    with refused(
        'libcusolver needs the package cuda-pathfinder: pip install "vendorsolve[cu13]"', vs.LibraryNotFoundError
    ):
        libraries.load.__wrapped__("cusolver")
