"""`vendorsolve warm` compiles what plans will launch."""

import logging
import os
import threading

import pytest

import vendorsolve as vs
from vendorsolve import cli, kernels
from vendorsolve.backends.cuda import compiler
from vendorsolve.backends.cuda.driver import CudaDriver
from vendorsolve.backends.gpu.driver import GpuDriver
from vendorsolve.commands.survey import Survey
from vendorsolve.commands.warm import CARDS, limits_of
from vendorsolve.kernels import disk_cache

from ..ops.test_conformance import every_option, middling
from ..simulator import SimulatedDevice

MODULE = kernels.Module("sparse/sparse", (("WAVE", 1),))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDORSOLVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("operation", "architecture", "dtype", "max_order"),
    [
        ("getrf", 90, "float32", 300),
        ("potrs", 75, "complex64", 40),
        ("qr", 89, "float64", 40),
        ("gesvd", 90, "complex128", 40),
    ],
)
def test_the_survey_finds_every_kernel_that_plans_launch(operation, architecture, dtype, max_order):
    card = CARDS[architecture]
    device = SimulatedDevice(limits_of(card), card=card)
    shapes = [(1, 1), (3, 2), (5, 31), (23, 23), (40, 9), (max_order - 1, max_order - 1)]
    for sizes in shapes:
        for batch, options in zip((1, 3, 50, 700), [*every_option(operation)] * 4, strict=False):
            getattr(vs, operation)(
                device, dtype, *sizes[: len(middling(operation))], batch=batch, source="C", **options
            )
    assert device.driver.modules <= Survey(limits_of(card), card).modules(operation, dtype, max_order)


@pytest.mark.slow
@pytest.mark.usefixtures("nvrtc")
def test_warming_needs_no_gpu(capsys, monkeypatch):
    assert cli.main(["warm", "potrf", "--dtypes", "float32", "--max-order", "2", "--architecture", "SM_80"]) == 0
    assert f"compiling [{'#' * 30}]" in capsys.readouterr().err
    monkeypatch.setattr(compiler, "compile_module", lambda module, *_: pytest.fail(f"{module} was not in the cache"))
    vs.potrf(device := SimulatedDevice(limits_of(CARDS[80])), "float32", 2, batch=100)
    [module] = device.driver.modules
    assert all(b"vs_potrf" in compiler.binary(module, 80, driver) for driver in ((13, 0), (14, 0)))


def test_a_warmed_gpu_compiles_nothing(gpu, monkeypatch):
    assert cli.main(["warm", "potrf", "--dtypes", "float32", "--max-order", "5"]) == 0
    monkeypatch.setattr(compiler, "compile_module", lambda module, *_: pytest.fail(f"{module} was not in the cache"))
    assert vs.potrf(type(gpu)(CudaDriver(0)), "float32", 5, batch=100).algorithm == "small"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["svd", "--architecture", "sm_90"], "OPERATION is 'svd'; it must be one of btsv, det, expm"),
        (["potrf", "--architecture", "sm_90 -G"], "--architecture is 'sm_90 -G'; it must be one of sm_70"),
        (["potrf", "--architecture", "sm_90", "--max-order", "0"], "--max-order is 0; it must be at least 1"),
        (["potrf", "--device", "cpu"], "give --architecture"),
    ],
)
def test_refusals(capsys, arguments, message):
    assert cli.main(["warm", *arguments]) == 1 and message in capsys.readouterr().err


def test_a_cache_that_others_can_write_to_is_refused(capsys, cache):
    cache.mkdir()
    cache.chmod(0o777)
    assert cli.main(["warm", "potrf", "--architecture", "sm_90"]) == 1 and str(cache) in capsys.readouterr().err


def test_a_warm_cache_that_cannot_be_written_to_is_still_read(monkeypatch):
    disk_cache.fetch("entry", lambda: b"binary")
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert disk_cache.fetch("entry", lambda: b"compiled again") == b"binary"


def test_a_compile_is_logged_and_a_cached_kernel_is_not(caplog):
    with caplog.at_level(logging.INFO, "vendorsolve"):
        for _ in range(2):
            kernels.cached(MODULE, ["a compiler"], lambda: b"binary")
    [record] = caplog.records
    assert "sparse/sparse.cu[WAVE=1]" in record.message and "vendorsolve warm" in record.message


def test_a_plans_kernels_compile_side_by_side(stand_in):
    driver, meeting = stand_in.driver, threading.Barrier(6, timeout=30)
    vars(driver).update(_modules={}, _loading=threading.Lock(), beside_captures=driver.current, load=bytes)
    driver.compile = lambda module: [meeting.wait()]
    driver.load_all = lambda modules: GpuDriver.load_all(driver, modules)
    vs.gesvd(stand_in, "complex128", 100, 100, algorithm="resident")
    assert sorted(driver._modules.values()) == [bytes([place]) for place in range(6)]
