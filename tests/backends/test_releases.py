"""Faults that only some releases of the vendors' libraries have, and releases that do not suit the machine."""

import pytest

import vendorsolve as vs
from vendorsolve.backends.cuda import compiler
from vendorsolve.raw import cusolver, cusparse
from vendorsolve.runtime.steps import Call, Repeat, walk

from ..rocm import dense
from ..running import sample, solved
from ..simulator import SimulatedDevice
from .test_cuda_decisions import called, run

PATTERN = vs.Csr(9, 9, 20)


def with_version(library, *version):
    device = SimulatedDevice()
    device.driver.versions[library] = version
    return device


@pytest.mark.parametrize(("patch", "races"), [(3, True), (4, False)])
def test_geev_runs_on_one_thread_at_a_time_where_it_races(patch, races):
    steps = walk(
        vs.geev(with_version("cusolver", 12, 0, patch), "float32", 200, batch=4, algorithm="qr_iteration").steps
    )
    assert {step.is_exclusive for step in steps if isinstance(step, Call) and step.family.name == "xgeev"} == {races}
    assert any(step.threaded for step in steps if isinstance(step, Repeat)) != races


def test_a_getrf_that_would_overflow_is_refused():
    old = with_version("cusolver", 12, 0, 4)
    assert "blocked64" in vs.algorithms(vs.getrf, old, "float32", 46_000, 46_000)
    with pytest.raises(vs.UnsupportedError, match=r"before CUDA 13\.4 Update 1, Xgetrf overflows"):
        vs.getrf(old, "float32", 50_000, 50_000)


@pytest.mark.parametrize(
    ("version", "job"),
    [((12, 0, 4), cusolver.CUSOLVER_EIG_MODE_VECTOR), ((12, 2, 6), cusolver.CUSOLVER_EIG_MODE_NOVECTOR)],
)
def test_a_doubtful_polar_iteration_computes_vectors_for_its_check(version, job):
    device = with_version("cusolver", *version)
    run(vs.gesvd(device, "float32", 300, 300, vectors=None, algorithm="polar"))
    assert [call["jobz"] for call in device.driver.calls("xgesvdp")] == [job]


def test_sparse_products_avoid_the_faulty_routines():
    old, new = with_version("cusparse", 12, 6, 2), SimulatedDevice()
    ordered = [called(vs.spmm(device, "float32", PATTERN, 3, algorithm="ordered")) for device in (old, new)]
    assert ordered == [[], ["cusparseSpMM"]]
    transposed = [called(vs.spmv(device, "float32", PATTERN, trans="T", algorithm="balanced")) for device in (old, new)]
    assert transposed == [["cusparseSpMM"], ["cusparseSpMV"]]
    for device, stored in ((old, cusparse.CUDA_R_32F), (new, cusparse.CUDA_R_16F)):
        device.driver.log.clear()
        vs.spmv(device, "float16", PATTERN, algorithm="balanced")
        vs.spmm(device, "float16", PATTERN, 3, algorithm="row_major")
        assert {call["valueType"] for call in device.driver.calls("create_csr")} == {stored}


def test_a_type_that_the_card_lacks_goes_to_the_next_algorithm(stand_in):
    stand_in.driver.on_spmv_buffer_size = lambda **_: cusparse.CUSPARSE_STATUS_ARCH_MISMATCH
    assert vs.spmv(stand_in, "bfloat16", PATTERN).algorithm == "direct"


def test_a_faulty_compiler_leaves_the_assembly_to_a_sound_driver(monkeypatch):
    monkeypatch.setattr(compiler, "call", lambda _: [80, 90])
    for release, driver, target in [((13, 0), (13, 3), "compute"), ((13, 0), (13, 0), "sm"), ((13, 3), (13, 3), "sm")]:
        monkeypatch.setattr(compiler, "release", lambda release=release: release)
        assert compiler.options.__wrapped__(90, driver)[0] == f"--gpu-architecture={target}_90"


@pytest.mark.parametrize(
    ("changes", "message"), [({"architecture": 70}, "no code for sm_70"), ({"release": (12, 8)}, "needs driver 580")]
)
def test_cuda_13_on_a_machine_that_cannot_run_it_says_what_to_uninstall(stand_in, changes, message):
    vars(stand_in.driver).update(changes)
    with pytest.raises(vs.UnsupportedError, match=rf"{message}.*pip uninstall nvidia-cublas .*vendorsolve\[cu12\]"):
        vs.geev(stand_in, "float32", 300, algorithm="qr_iteration")


@pytest.mark.parametrize("version", [(3, 26, 0), (3, 27, 0)])
def test_rocsolvers_syevj_gets_a_workspace_only_where_it_takes_one(fake_rocm, monkeypatch, version):
    fake_rocm.version("rocsolver")  # which tells the pool of its handles
    monkeypatch.setitem(dense.versions, "rocsolver", ".".join(map(str, version)).encode())
    monkeypatch.setitem(fake_rocm._versions, "rocsolver", version)
    assert "jacobi" in [plan.algorithm for plan, _ in solved(fake_rocm, "syevd", sample("syevd", "float32", (5,)))]
