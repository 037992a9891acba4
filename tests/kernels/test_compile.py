"""Every kernel compiles with NVRTC, and none depends on the H100's numbers."""

from unittest.mock import patch

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve import kernels
from vendorsolve.algorithms.own import SMALL
from vendorsolve.backends.cuda import compiler
from vendorsolve.ops.pivoted import inertia
from vendorsolve.ops.primitives import cholesky_update, permutation
from vendorsolve.planning.launches import Limits

from ..ops.test_conformance import SIZES, largest_small, middling
from ..running import sample, solved
from ..runtime.streams import GateModule
from ..simulator import HOPPER, SimulatedDevice


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "architecture", "size"),
    [
        ("float32", 90, 1),
        pytest.param("float64", 90, -1, marks=pytest.mark.exhaustive),
        ("complex64", 75, 2),
        ("complex128", 120, -2),
    ],
)
def test_every_source_compiles(nvrtc, dtype, architecture, size):
    for module in a_module_of_each_source(HOPPER, dtype, size):
        assert b"vs_" in compiler.compile_module(module, architecture)


def a_module_of_each_source(limits, dtype, size):
    stand_in = SimulatedDevice(limits)
    for operation in SMALL:
        sizes = min(SIZES[operation][size], largest_small(operation))
        getattr(vs, operation)(stand_in, dtype, *sizes, algorithm="small")
    vs.getrf(stand_in, dtype, 9, 9, source="C", algorithm="blocked")
    vs.getrf(stand_in, dtype, 300, 300, algorithm="panels")
    vs.getrf(stand_in, dtype, 9, 9, algorithm="lookahead")
    vs.geqrf(stand_in, dtype, 9, 9, algorithm="lookahead")
    vs.potrf(stand_in, dtype, 300, algorithm="panels")
    vs.getrs(stand_in, dtype, 300, 1, algorithm="panels")
    vs.trsm(stand_in, dtype, 40, 1, algorithm="panels")
    vs.trsm(stand_in, dtype, 70, 9000, algorithm="panels")
    vs.ormqr(stand_in, dtype, 300, 1, 1, algorithm="panels")
    vs.qr(stand_in, dtype, 3000, 9, algorithm="tree")
    vs.geqrf(stand_in, dtype, 200, 9, algorithm="thin")
    vs.syevd(stand_in, dtype, 300, algorithm="resident")
    vs.gesvd(stand_in, dtype, 300, 300, algorithm="resident")
    vs.syevd(stand_in, "complex64" if "complex" in dtype else "float32", 300, vectors=False, algorithm="resident")
    vs.gemm(stand_in, dtype, 9, 9, 9, algorithm="tiled")
    hopper = SimulatedDevice(HOPPER._replace(wave=limits.wave))  # for the kernels that need its room
    vs.sytrd(hopper, dtype, 1000, algorithm="streamed")
    with patch("vendorsolve.tuning.large_blocks.HANDED_OVER", {False: 0, True: 0}):
        vs.gesvd(hopper, dtype, 200, 200, algorithm="streamed")
    vs.gemm(hopper, "complex64" if "complex" in dtype else "float32", 9, 9, 9, algorithm="split")
    vs.sygvd(stand_in, dtype, 9)
    vs.geev(hopper, dtype, 40, algorithm="multishift")
    vs.geev(stand_in, "complex64" if "complex" in dtype else "float32", 9, algorithm="qr_iteration")
    vs.trsyl(stand_in, dtype, 40, 40)
    stand_in.driver.modules |= hopper.driver.modules
    vs.gbsv(stand_in, dtype, 40, size % 3 * 4 + 1, 2, 1)
    vs.btsv(stand_in, dtype, 9, 5, 1, positive_definite=True, algorithm="cyclic")
    vs.btsv(stand_in, dtype, 9, 5, 1, algorithm="banded")
    vs.gtsv(stand_in, dtype, 9, 1, periodic=True)
    vs.sytrf(stand_in, dtype, 40)
    vs.sytrs(stand_in, dtype, 9, 1, algorithm="unpacked")
    vs.geqp3(stand_in, dtype, 40, 40)
    vs.pstrf(stand_in, dtype, 40)
    inertia(stand_in, dtype, 9)
    permutation(stand_in, dtype, 9, 9)
    cholesky_update(stand_in, np.finfo(dtype).dtype, 9)
    vs.expm(stand_in, dtype, 40)
    vs.lstsq(stand_in, dtype, 9, 9, 1)
    vs.gesvd(stand_in, dtype, 9, 9, algorithm="jacobi")
    vs.gtsv(stand_in, dtype, 9, 1, algorithm="small")
    vs.spmv(stand_in, dtype, vs.Csr(2, 2, 2), algorithm="small")
    for algorithm in ("levels", "multifrontal"):
        vs.spsolve(stand_in, dtype, vs.analyse([0, 1], [0]), 1 + size % 2, algorithm=algorithm)
    vs.to_dense(stand_in, dtype, vs.Csr(2, 2, 2))
    assert {f"{module.name}.cu" for module in stand_in.driver.modules} == {
        f for f in kernels.files() if f.endswith(".cu")
    }
    return stand_in.driver.modules


def test_the_cache_key_has_the_source_the_compiler_and_the_architecture(nvrtc, monkeypatch, tmp_path):
    built = []
    monkeypatch.setenv("VENDORSOLVE_CACHE", str(tmp_path))
    monkeypatch.setattr(compiler, "compile_module", lambda *request: built.append(request[:2]) or b"binary")
    one, other = (kernels.Module("sparse/sparse", (("WAVE", n),)) for n in (1, 2))
    for request in ((one, 90), (one, 90), (other, 90), (one, 80)):
        compiler.binary(*request)
    monkeypatch.setattr(compiler, "_fingerprint", lambda: "another release")
    compiler.binary(one, 90)
    assert built == [(one, 90), (other, 90), (one, 80), (one, 90)]


def test_the_kernel_that_holds_up_streams_compiles(nvrtc):
    assert b"vs_gate" in compiler.compile_module(GateModule(), 90)


def test_a_compile_error_shows_the_log(nvrtc):
    with pytest.raises(vs.VendorError, match="WAVE"):
        compiler.compile_module(kernels.Module("sparse/sparse", ()), 90)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", SMALL)
@pytest.mark.parametrize("device", ["simulated"], indirect=True)
def test_wavefronts_of_64_with_little_shared_memory(device, operation):
    other = SimulatedDevice(Limits(wave=64, shared_bytes=42 << 10, registers=65536), computes=True)
    for sizes, batch in ((middling(operation), 9), (largest_small(operation), 2)):
        assert solved(other, operation, sample(operation, "float32", sizes, batch), sizes)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", ["getrf", "geqrf", "potrf", "getrs", "ormqr"])
@pytest.mark.parametrize("device", ["simulated"], indirect=True)
def test_matrices_that_registers_hold_and_no_tile_does(device, operation):
    other = SimulatedDevice(Limits(wave=32, shared_bytes=10 << 10, registers=65536), computes=True)
    sizes = {"potrf": (70,), "getrs": (40, 70), "ormqr": (70, 70, 9)}.get(operation, (70, 41))
    (plan, _), *_ = solved(other, operation, sample(operation, "float32", sizes, 2), sizes, source="C")
    assert "STAGED=0" in plan.explain()
    if operation == "potrf":
        (_, outputs), *_ = solved(other, operation, sample(operation, "float32", sizes, 2), clean=True)
        assert not np.triu(outputs["a"], 1).any()
