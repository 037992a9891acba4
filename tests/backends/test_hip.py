"""What is particular to the hip backend, against the stand-ins for ROCm. The conformance suite runs on them too."""

import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
import scipy.io

import vendorsolve as vs
from vendorsolve.backends.hip.device import HipDevice
from vendorsolve.backends.hip.driver import HipDriver
from vendorsolve.raw import miopen, rocblas
from vendorsolve.runtime.steps import Call, walk
from vendorsolve.verify.staging import Staged

from ..ops.test_conformance import middling
from ..ops.test_rnn import DEEP, RAGGED, SIZES
from ..ops.test_values import batch_of, spectra, unitary
from ..rocm import dense, recurrent, runtime
from ..rocm.machine import machine
from ..running import OWN_KERNELS, assert_right, results, run, sample, valid_indices
from ..test_programs import ROOT


def routines(plan):
    return [step.routine.symbol for step in walk(plan.steps) if isinstance(step, Call)]


@pytest.mark.parametrize("hidden", ["pass", "sys.modules['rocm'] = None"], ids=["no ROCm", "no hip-python"])
def test_without_rocm_the_error_says_what_to_install(fake_rocm, tmp_path, hidden):
    code = f"import sys; {hidden}; import vendorsolve as vs; print(vs.device().kind != 'hip'); vs.device('hip:0')"
    environment = os.environ | {"ROCM_PATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert done.stdout == "True\n"
    assert re.search(r'LibraryNotFoundError: libamdhip64.*pip install "vendorsolve\[rocm\]".*ROCM_PATH', done.stderr)


def test_the_device_is_described_through_hip_python(fake_rocm):
    assert dict(fake_rocm.components()) == {
        "GPU": "stand-in, gfx90a:sramecc+:xnack-, 65536 MiB, HIP 6.2",
        "rocblas": "4.2.1",
        "rocsolver": "3.26.0",
        "hipsparse": "3.1.1",
        "miopen": "3.2.0",
        "hiprtc": "0.0",
    }
    with pytest.raises(vs.ArgumentError, match="hip:2; this process sees 2 AMD GPUs"):
        vs.device("hip:2")


def test_an_unknown_major_version_is_refused_by_name(fake_rocm, monkeypatch):
    monkeypatch.setitem(dense.versions, "rocblas", b"9.0.0")
    with pytest.raises(vs.UnsupportedError, match=r"librocblas\.so has major version 9, not one of \(4, 5\)"):
        vs.trsm(HipDevice(HipDriver(0)), "float32", 2, 2)
    monkeypatch.setattr(runtime, "version", 50700000)
    with pytest.raises(vs.UnsupportedError, match=r"libamdhip64\.so has major version 5"):
        HipDriver(0)


def test_hip_pythons_pointers_and_streams_are_taken_as_they_are(fake_rocm, monkeypatch):
    from rocm.bindings import hip

    monkeypatch.setenv("VENDORSOLVE_CHECK", "1")
    plan, value = vs.potrf(fake_rocm, "float64", 1), np.array([9.0])
    elsewhere = hip.hipMalloc(8)[1]
    with fake_rocm.driver.current():
        a, info, work = (hip.hipMalloc(size)[1] for size in (8, 4, plan.workspace_bytes))
        stream = hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking)[1]
    fake_rocm.memory.upload(int(a), value)
    machine.log.clear()
    plan(a, info, workspace=work, stream=stream)
    fake_rocm.memory.download(value, int(a))
    assert value == 3 and machine.device == 0
    assert {given["stream"] for _, _, given in machine.log if "stream" in given} == {int(stream)}
    for wrong, message in [
        (elsewhere, "a is on hip:0"),
        (value.ctypes.data, "not GPU memory"),
        (info, "a has 4 bytes"),
    ]:
        with pytest.raises(vs.ArgumentError, match=message):
            plan(wrong, info, workspace=work)


@pytest.mark.parametrize("operation", ["getrf", "potrs", "gesvd", "gtsv"])
def test_own_kernels_are_chosen_only_when_asked_for(fake_rocm, monkeypatch, operation):
    sizes, planner = (13, 1) if operation == "gtsv" else middling(operation), getattr(vs, operation)
    assert vs.algorithms(planner, fake_rocm, "float32", *sizes)[-1] in OWN_KERNELS
    assert planner(fake_rocm, "float32", *sizes).algorithm != "small"
    named = planner(fake_rocm, "float32", *sizes, batch=9, algorithm="small")
    monkeypatch.setenv("VENDORSOLVE_KERNELS", "1")
    assert planner(fake_rocm, "float32", *sizes).algorithm == "small" and "WAVE=64" in named.explain()
    inputs = sample(operation, "float32", sizes, 9)
    assert_right(operation, named, inputs, run(fake_rocm, named, inputs))


def test_an_own_kernel_is_no_fallback(fake_rocm, monkeypatch):
    monkeypatch.setitem(fake_rocm.library("rocsolver")._addresses, "rocsolver_sgesdd_strided_batched", None)
    assert vs.algorithms(vs.gesvd, fake_rocm, "float32", 5, 5) == ["qr_iteration", "jacobi", "small", "resident"]
    with pytest.raises(vs.UnsupportedError, match="small: it is chosen only by algorithm= or VENDORSOLVE_KERNELS=1"):
        vs.gesvd(fake_rocm, "float32", 5, 5, capturable=True)


@pytest.mark.parametrize("vectors", ["thin", None])
def test_an_svd_through_the_normal_matrix_reports_what_it_loses(fake_rocm, monkeypatch, vectors):
    monkeypatch.setattr(dense, "squares", True)
    values = np.array([np.linspace(2, 1, 12), spectra("float64", 12)[0]])
    inputs = batch_of("float64", *(unitary("float64", 12, 1) * values[:, None] @ unitary("float64", 12, 2)))
    reports = {
        plan.algorithm: got["info"].tolist() for plan, got in results(fake_rocm, "gesvd", inputs, vectors=vectors)
    }
    assert reports == {"qr_iteration": [0, 0], "divide_conquer": [0, 13], "jacobi": [0, 13]}


def test_the_example_runs_with_only_the_devices_name_changed(fake_rocm, monkeypatch, tmp_path, capsys):
    scipy.io.mmwrite(tmp_path / "a.mtx", np.array([[1.0, 2], [3, 1]]))
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["solve.py", "--device", fake_rocm.name, str(tmp_path / "a.mtx")])
    with fake_rocm.driver.current():  # which puts the thread back afterwards
        runpy.run_path(str(ROOT / "examples" / "solve.py"))["main"]()
    error, limit = re.search(r"residual +(\S+) .* is (\S+)\)", capsys.readouterr().out).groups()
    assert float(error) <= float(limit)


def test_sizes_beyond_an_int_and_batches_beyond_a_grid(fake_rocm):
    assert "rocsolver_sgetrf_strided_batched_64" in routines(vs.getrf(fake_rocm, "float32", 50_000, 50_000))
    assert "rocblas_strsm_strided_batched_64" in routines(vs.trsm(fake_rocm, "float32", 2, 2**31))
    assert "batch_count=35001" in vs.trsm(fake_rocm, "float32", 2, 2, batch=70_001).explain()
    with pytest.raises(vs.UnsupportedError, match="takes at most 2147483647"):
        vs.potrf(fake_rocm, "float32", 50_000)
    with pytest.raises(vs.UnsupportedError, match="HIP takes at most 4294967295"):
        vs.potrf(fake_rocm, "float32", 1, batch=2**32, algorithm="small")


def test_a_lent_handle_never_points_to_a_plans_workspace(fake_rocm):
    run(fake_rocm, vs.potrf(fake_rocm, "float32", 3), sample("potrf", "float32", (3,), 1))
    with fake_rocm.handle("rocsolver") as handle:
        assert machine.objects[handle].workspace is None
        rocblas.set_pointer_mode(handle, rocblas.rocblas_pointer_mode_device)
    assert not machine.objects[handle].scalars_on_device


def test_release_frees_every_handle_stream_and_event(fake_rocm):
    fake_rocm.release()
    before = set(machine.objects)
    run(fake_rocm, vs.orgqr(fake_rocm, "float32", 5, 4, 3, batch=6), sample("orgqr", "float32", (5, 4, 3), 6))
    assert sum(machine.objects[name].kind == "rocblas" for name in machine.objects.keys() - before) == 6
    fake_rocm.release()
    assert {machine.objects[name].kind for name in machine.objects.keys() - before} <= {"module", "function"}


def test_spmm_is_preprocessed_in_each_run_unless_it_is_bound(fake_rocm):
    plan = vs.spmm(fake_rocm, "float32", vs.Csr(3, 3, 3), 2)
    assert plan.blocks_host and "hipsparseSpMM_preprocess" in routines(plan)
    assert not plan.bind(**valid_indices(fake_rocm, 3, 3)).blocks_host
    assert vs.spmm(fake_rocm, "float32", vs.Csr(3, 3, 3), 2, capturable=True).algorithm == "direct"


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (lambda d: vs.geev(d, "float32", 3), "no algorithm for geev on hip:. .small: it is chosen only by"),
        (lambda d: vs.csrlsvqr(d, "float32", vs.Csr(3, 3, 3)), "ROCm has no routine for csrlsvqr"),
        (lambda d: vs.rnn(d, "float64", cell="gru", **SIZES), "dtype is float64; MIOpen's networks take"),
        (lambda d: vs.rnn(d, "float32", cell="lstm", **SIZES, proj_size=2), "MIOpen has no projection"),
        (lambda d: vs.rnn(d, "float32", cell="gru", **SIZES, **DEEP, dropout=0.5), "never advances its state"),
        (lambda d: vs.rnn(d, "float32", cell="gru", **SIZES | {"max_length": 16385}), "is 65540; MIOpen takes at most"),
    ],
)
def test_what_rocm_lacks_is_refused_at_plan_time(fake_rocm, plan, message):
    with pytest.raises(vs.UnsupportedError, match=message):
        plan(fake_rocm)


@pytest.mark.parametrize(("cell", "order"), [("lstm", [0, 1, 3, 2]), ("gru", [1, 0, 2]), ("tanh", [0])])
def test_weights_go_where_miopen_numbers_their_gates(fake_rocm, cell, order):
    layout = vs.rnn(fake_rocm, "float32", cell=cell, **SIZES, **DEEP).weight_layout
    parameters = vs.unpack_weights(layout, np.arange(layout.size, dtype=np.float32))
    assert sorted(np.concatenate([values.ravel() for values in parameters.values()])) == list(range(layout.size))
    assert parameters["weight_ih_l1_reverse"].shape == (8 * len(order), 16)
    assert parameters["weight_ih_l0"][::8, 0].tolist() == [40 * place for place in order]
    assert np.argsort(parameters["bias_hh_l1"][::8]).tolist() == order


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize(("dtype", "cell", "batch_first"), [("float32", "lstm", False), ("float16", "gru", True)])
def test_miopens_calls_and_sizes(fake_rocm, dtype, cell, batch_first, accumulate):
    net = vs.rnn(fake_rocm, dtype, cell=cell, **SIZES, **DEEP, batch_first=batch_first, accumulate=accumulate)
    layout = miopen.miopenRNNDataBatchMajorPadded if batch_first else miopen.miopenRNNDataSeqMajorPadded
    for plan, calls in [
        (net.forward, ["forward"]),
        (net.forward_training, ["forward"]),
        (net.backward, ["backward_data", "backward_weights"]),
    ]:
        given = {"lengths": np.array(RAGGED, np.int32)} | ({"dweights": 1} if plan is net.backward else {})
        with Staged(fake_rocm, plan, given) as staged:
            for descriptors in (["set_rnn_data"] * 2, []):
                machine.log.clear()
                staged.run()
                assert [name for name, _ in machine.calls("miopen")] == ["set_stream", *descriptors, *calls]
            x = machine.objects[machine.calls("miopen")[-1][1]["xDesc"]]
            assert (x.lengths, x.layout) == (RAGGED, layout)
            outputs = staged.outputs()
        assert not outputs["dx" if plan is net.backward else "y"].any()  # the padding's zeros; nothing else is written
    assert (outputs["dweights"] == (1 + 2 * recurrent.GRADIENT if accumulate else recurrent.GRADIENT)).all()
