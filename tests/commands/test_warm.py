"""`vendorsolve warm` compiles what plans will launch."""

import logging
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve import cli, kernels, linalg
from vendorsolve.adapters.names import FUNCTIONS
from vendorsolve.adapters.recipe import Portion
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


def test_every_array_function_has_a_name():
    plain = {name for name in linalg.__all__ if name.islower() and not name.endswith("_ex")} - {"each", "clear_cache"}
    assert FUNCTIONS.keys() == plain


def call_array_function(name, device):
    """Plans it for that device."""
    a = np.tile(np.eye(5, dtype=np.float32), (3, 1, 1))
    given = {
        "cho_solve": ((a, True), a), "lu_solve": ((a, np.zeros((3, 5), np.int32)), a), "solve_sylvester": (a, a, a),
        "solve_banded": ((2, 2), a, a), "solve_tridiagonal": (a[0], a[0], a[0], a[0, 0]),
        "solve_block_tridiagonal": (a[1:], a, a[1:], a[..., :1]),
    }.get(name, (a, a) if name.startswith("solve") or name == "lstsq" else (a,))  # fmt: skip
    with patch("vendorsolve.adapters.recipe.open_device", lambda _: device), patch.object(Portion, "follow") as follow:
        follow.side_effect = StopIteration
        with pytest.raises(StopIteration):
            getattr(linalg, name)(*given)
    linalg.clear_cache()


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, operations in FUNCTIONS.items() if operations])
def test_an_array_functions_name_covers_its_kernels(name):
    call_array_function(name, device := SimulatedDevice(limits_of(CARDS[90])))
    survey = Survey(limits_of(CARDS[90]), CARDS[90])
    assert set() < device.driver.modules <= set().union(*(survey.modules(op, "float32", 5) for op in FUNCTIONS[name]))


def test_warming_like_a_script_needs_no_gpu(tmp_path, monkeypatch, capsys):
    script, compiled = tmp_path / "script.py", set()
    script.write_text("import sys, numpy, vendorsolve as vs\nvs.linalg.inv([numpy.eye(5, dtype=sys.argv[1])] * 3)")
    monkeypatch.setattr(compiler, "options", lambda *_: ())
    monkeypatch.setattr(compiler, "binary", lambda module, *_: compiled.add(module))
    assert cli.main(["warm", "--architecture", "sm_90", "--like", str(script), "float32"]) == 0
    call_array_function("inv", device := SimulatedDevice(limits_of(CARDS[90])))
    assert set() < device.driver.modules <= compiled
    assert {module.name for module in compiled if module.name.startswith("small/")} == {"small/direct"}
    script.write_text("raise SystemExit(3)")
    assert cli.main(["warm", "--architecture", "sm_90", "--like", str(script)]) == 1
    assert "ended with status 3" in capsys.readouterr().err


def test_warming_like_a_script_on_a_gpu(gpu, tmp_path, cache):
    pytest.importorskip("cupy")
    (script := tmp_path / "script.py").write_text("import cupy\ncupy.linalg.inv(cupy.eye(5))")
    assert cli.main(["warm", "--like", str(script)]) == 0 and any(cache.glob("small-*"))


@pytest.mark.parametrize(
    ("visible", "chosen", "expected"),
    [(None, ["--device", "cuda:1"], "1"), ("3,GPU-5", ["--device", "cuda:1"], "GPU-5"), ("3,5", [], "3,5")],
)
def test_a_script_is_warmed_on_the_chosen_card(tmp_path, monkeypatch, capfd, visible, chosen, expected):
    (script := tmp_path / "script.py").write_text("import os\nprint(os.environ['CUDA_VISIBLE_DEVICES'])")
    second = SimulatedDevice()
    second.index, second.driver.compile = 1, None
    monkeypatch.setattr("vendorsolve.commands.warm.open_device", lambda name: second)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert cli.main(["warm", *chosen, "--like", str(script)]) == 0
    assert capfd.readouterr().out.splitlines()[0] == expected


def test_ranks_on_one_empty_cache_compile_once(cache):
    meeting, builds = threading.Barrier(4, timeout=30), []

    def build():
        builds.append(time.sleep(0.1))
        return b"binary"

    def rank(_):
        meeting.wait()
        return disk_cache.fetch("entry", build)

    with ThreadPoolExecutor(4) as pool:  # each opens the lock for itself, as a process does
        assert list(pool.map(rank, range(4))) == [b"binary"] * 4
    assert len(builds) == 1 and [path.name for path in cache.iterdir()] == ["entry"]


def test_a_rank_that_is_stuck_or_has_failed_holds_up_no_other(monkeypatch):
    with pytest.raises(ZeroDivisionError):
        disk_cache.fetch("failed", lambda: 1 / 0)
    assert disk_cache.fetch("failed", lambda: b"binary") == b"binary"
    monkeypatch.setattr(disk_cache, "LONGEST_WAIT", 0.05)
    assert disk_cache.fetch("stuck", lambda: disk_cache.fetch("stuck", lambda: b"binary")) == b"binary"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_of_a_compile(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    for _ in range(2):
        kernels.cached(kernels.Module.of("common/copies", np.dtype("complex64"), 32), ["a compiler"], lambda: b"binary")
    assert capsys.readouterr().err.count("compiling common/copies for complex64") == is_terminal


def test_a_warmed_gpu_compiles_nothing(gpu, monkeypatch):
    assert cli.main(["warm", "potrf", "--dtypes", "float32", "--max-order", "5"]) == 0
    monkeypatch.setattr(compiler, "compile_module", lambda module, *_: pytest.fail(f"{module} was not in the cache"))
    assert vs.potrf(type(gpu)(CudaDriver(0)), "float32", 5, batch=100).algorithm == "small"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spsolve", "--architecture", "sm_90"], "OPERATION is 'spsolve'; it must be one of btsv, cho_factor"),
        (["--architecture", "sm_90", "--like", "absent.py"], "there is no script 'absent.py'"),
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
