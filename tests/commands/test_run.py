"""`vendorsolve run`."""

import os
import re
import signal
import site
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from vendorsolve.adapters import journal
from vendorsolve.adapters.journal import Kind, Totals
from vendorsolve.commands.calls import report

# Stands for PyTorch and our front end for it, which take seconds to import.
STAND_IN = """
import os, sys, types
setting = os.environ.get("SETTING")
front_end = sys.modules["vendorsolve.torch"] = types.ModuleType("vendorsolve.torch")
front_end.install = lambda **settings: print("installed", *settings.values(), setting, flush=True)
"""
START = sys.executable, "-m", "vendorsolve", "run"


def run(folder, *arguments, **options):
    return subprocess.run([*START, *arguments], cwd=folder, capture_output=True, text=True, **options)


def counts(done, title):
    """Taken and passed on, in the report's first line with that title."""
    found = re.search(rf"^ *{title} +(\d+) +(\d+) +\d+\.\d", done.stderr, re.M)
    assert found and done.returncode == 0, done.stderr
    return tuple(map(int, found.groups()))


@pytest.mark.parametrize("program", [["program/main.py"], ["-m", "program.main"]], ids=["script", "module"])
def test_arguments_path_and_exit_status_are_as_under_python(tmp_path, program):
    (tmp_path / "program").mkdir()
    text = "import sys\nprint(__name__, sys.argv, sys.path[0], 'torch' in sys.modules)\nsys.exit(7)\n"
    (tmp_path / "program/main.py").write_text(text, newline="\r\n")
    arguments = *program, "--calls", "-m", "--", "two words", "--help"
    ours, plain = (
        run(tmp_path, *arguments),
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True),
    )
    assert (ours.returncode, ours.stdout, ours.stderr) == (7, plain.stdout.decode(), "")


def test_an_exception_is_shown_and_the_calls_are_printed_all_the_same(tmp_path):
    (tmp_path / "main.py").write_text("1 / 0")
    done = run(tmp_path, "--calls", "main.py")
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr
    assert done.stderr.endswith("vendorsolve took nothing: no process imported PyTorch, JAX or CuPy.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py"], "there is no script 'absent.py'"),
        (["-m", "absent"], "there is no module 'absent'"),
        (["--devices", "gpu", "main.py"], "it is 'gpu'; it must be cuda, cpu"),
        (["--only", "svd,gesvd", "python"], "a name in --only is 'gesvd'; it must be one of cho_factor"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, message):
    done = run(tmp_path, *arguments)
    assert done.returncode == 2 and message in done.stderr


def test_a_framework_is_installed_into_once_the_program_has_imported_it(tmp_path):
    (tmp_path / "torch.py").write_text(STAND_IN)
    text = "import os, sys\nos.environ['SETTING'] = 'its own'\nimport torch\nprint('numpy' in sys.modules)"
    (tmp_path / "main.py").write_text(text)
    done = run(tmp_path, "--devices", "cpu,cuda", "--skip", "svd,qr", "--skip", "eig", "main.py")
    assert done.stdout == "installed ['cpu', 'cuda'] None ['svd', 'qr', 'eig'] its own\nFalse\n", done.stderr


WORKERS = """
import multiprocessing, os, subprocess, sys

def work():
    import torch
    print(sys.flavour, flush=True)

if __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()
    os.system(f"{sys.executable} -c 'import main; main.work()'")
"""


def test_workers_are_covered_and_keep_their_own_sitecustomize(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys\nsys.flavour = 'their own'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    (tmp_path / "torch.py").write_text(STAND_IN)
    (tmp_path / "main.py").write_text(WORKERS)
    done = run(tmp_path, "main.py")
    assert (done.stdout, done.stderr) == ("installed ['cuda'] None [] None\ntheir own\n" * 4, "")


@pytest.mark.parametrize("start", ["PYTHONPATH= {}", "{} -I"])
def test_a_command_whose_python_has_another_path_is_covered(tmp_path, monkeypatch, start):
    if not any(Path(folder, "vendorsolve.pth").exists() for folder in site.getsitepackages()):
        pytest.skip("vendorsolve is not installed by pip")
    (tmp_path / "torch.py").write_text(STAND_IN)
    (tmp_path / "bin").mkdir()
    code = "import sys; sys.path.insert(0, str()); import torch"
    (tmp_path / "bin/launch").write_text(f"#!/bin/sh\n{start.format(sys.executable)} -c '{code}'\nexit $1\n")
    (tmp_path / "bin/launch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    done = run(tmp_path, "launch", "5")
    assert (done.returncode, done.stdout, done.stderr) == (5, "installed ['cuda'] None [] None\n", "")


LAZY = """
import importlib.util, sys, types

spec = importlib.util.find_spec("cupyx")
spec.loader = importlib.util.LazyLoader(spec.loader)
cupyx = sys.modules["cupyx"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(cupyx)
front_end = sys.modules["vendorsolve.cupy"] = types.ModuleType("vendorsolve.cupy")
front_end.install = lambda **_: print(cupyx.state)
"""


def test_a_module_that_loads_lazily_as_cupyx_does(tmp_path):
    for name, text in {"cupy": LAZY, "cupyx": "state = 'loaded'", "main": "import cupy"}.items():
        (tmp_path / f"{name}.py").write_text(text)
    done = run(tmp_path, "main.py")
    assert (done.stdout, done.stderr) == ("loaded\n", "")


def test_a_framework_that_cannot_be_taken_still_imports(tmp_path):
    (tmp_path / "cupy.py").write_text("")
    (tmp_path / "main.py").write_text("import cupy")
    done = run(tmp_path, "main.py")
    assert done.returncode == 0 and "vendorsolve leaves cupy as it is" in done.stderr


KILLED = """
import os, signal
from vendorsolve.adapters.journal import Kind, add

kind = Kind("PyTorch", "svd", "float32 3×3")
add(kind, milliseconds=1)
if not os.fork():
    add(kind, milliseconds=2)
    os.kill(os.getpid(), signal.SIGKILL)
os.wait()
add(kind, milliseconds=4)
print(flush=True)
signal.pause()
"""


def test_the_calls_of_killed_processes_are_gathered_once_each(tmp_path):
    (tmp_path / "main.py").write_text(KILLED, encoding="utf-8")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*START, "--calls", tmp_path / "main.py"], **pipes) as process:
        process.stdout.readline()
        process.terminate()
        heading, operation, _ = process.stderr.read().splitlines()
    assert process.returncode == 128 + signal.SIGTERM and "in 2 processes" in heading
    assert operation.split() == ["PyTorch", "svd", "3", "0", "7.0"]


def test_the_report_has_the_slowest_first_with_their_commonest_shapes_and_reasons():
    first = {Kind("JAX", "lu", f"float32 {n}×{n}"): Totals(n, n, n) for n in range(1, 6)}
    second = {Kind("JAX", "svd", "float32 9×9"): Totals(1, 1, 99), Kind("JAX", "svd", "float32 9×9", "why"): Totals(2)}
    assert [" ".join(line.split()) for line in report([first, second])][1:] == [
        "JAX svd 1 2 99.0+", "float32 9×9 1 2 99.0+", "2 passed on: why", "JAX lu 15 0 15.0", "float32 5×5 5 0 5.0",
        "float32 4×4 4 0 4.0", "float32 3×3 3 0 3.0", "2 more 3 0 3.0",
    ]  # fmt: skip
    assert "no solver of JAX ran" in [*report([{Kind("JAX"): Totals()}])][-1]
    assert "every call was passed on" in [*report([{Kind("JAX", "lu", "", "why"): Totals(1)}])][-1]


def test_a_journal_is_bounded_and_counts_no_time_twice(tmp_path, monkeypatch):
    clock = iter(range(100))
    for name, value in {"FOLDER": str(tmp_path), "MOST_KINDS": 2, "_file": journal._File()}.items():
        monkeypatch.setattr(journal, name, value)
    monkeypatch.setattr(journal, "time", SimpleNamespace(perf_counter=lambda: next(clock) / 1e3))
    with journal.timing(Kind("JAX", "outer"), "cpu"):
        journal.planned()
        journal.passed_on("why")
        with journal.timing(Kind("JAX", "inner"), "cpu"):
            pass
    for shapes in "abc":
        journal.add(Kind("JAX", "inner", shapes))
    [lines] = journal.read(tmp_path)
    assert lines == {
        ("JAX", "inner", "", ""): (1, 1, 1), ("JAX", "outer", "", "why"): (1, 1, 2),
        ("JAX", "inner", "other shapes", ""): (3, 0, 0),
    }  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("first", ["", "import vendorsolve.{}"], ids=["framework first", "front end first"])
@pytest.mark.parametrize(("framework", "module"), [("torch", "torch"), ("jax", "jax.numpy")])
def test_a_programs_solvers_are_taken(tmp_path, monkeypatch, framework, module, first):
    pytest.importorskip(framework)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    text = f"{first.format(framework)}\nimport {module} as xp\nprint(xp.linalg.cholesky(4 * xp.eye(2)).sum().item())"
    (tmp_path / "main.py").write_text(text)
    done = run(tmp_path, "--devices", "cpu", "--calls", "main.py")
    assert done.stdout == "4.0\n" and counts(done, r"\w+ \w*cholesky\w*") == counts(done, "float32 2×2") == (1, 0)


ON_A_GPU = """
import cupy, jax.numpy, torch
from cupyx.scipy.linalg import expm

for xp, a in ((torch, torch.eye(40).cuda()), (jax.numpy, jax.numpy.eye(40)), (cupy, cupy.eye(40))):
    for _ in range(3):
        xp.linalg.cholesky(a).sum().item()
    xp.linalg.qr(a)
expm(a)
with torch.cuda.stream(torch.cuda.Stream()):
    b = torch.eye(4).cuda()
    torch.linalg.inv_ex(b)
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    torch.linalg.inv_ex(b)
"""


def test_calls_are_timed_on_a_gpu_in_each_framework(gpu, tmp_path):
    for name in ("cupy", "jax", "torch"):
        pytest.importorskip(name)
    (tmp_path / "main.py").write_text(ON_A_GPU)
    done = run(tmp_path, "--calls", "--skip", "qr", "main.py")
    for title in ("PyTorch linalg_cholesky_ex", "JAX cholesky", "CuPy cholesky"):
        assert counts(done, title) == (3, 0)
    assert counts(done, "CuPy qr") == (0, 1) and counts(done, "CuPy expm") == (1, 0)
    assert counts(done, "PyTorch linalg_inv_ex") == (2, 0) and "1 passed on: it is switched off" in done.stderr


RANKS = """
import numpy as np, torch, torch.distributed as dist
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.experimental import local_map

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a = torch.nn.Parameter(torch.tensor([[2.0, 1], [0, 4]]))

    def forward(self, b):
        return torch.linalg.solve(self.a, b).sum()

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(Model())
model(torch.ones(2, 1) * (1 + dist.get_rank())).backward()
inverse = np.linalg.inv([[2, 1], [0, 4]])
np.testing.assert_allclose(model.module.a.grad, -1.5 * np.outer(inverse.sum(0), inverse.sum(1)), rtol=1e-6)

torch.manual_seed(0)
whole, shards = torch.randn(6, 3, 3, dtype=torch.float64), [Shard(0)]
sharded = distribute_tensor(whole, init_device_mesh("cpu", (2,)), shards)
np.testing.assert_allclose(local_map(torch.linalg.inv, shards)(sharded).full_tensor(), np.linalg.inv(whole))
np.testing.assert_allclose(torch.linalg.svd(sharded).S.full_tensor(), np.linalg.svd(whole).S)
dist.destroy_process_group()
"""


@pytest.mark.slow
def test_two_ranks_of_ddp_and_a_sharded_batch(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "main.py").write_text(RANKS)
    launcher = "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    done = run(tmp_path, "--devices", "cpu", "--calls", *launcher, "main.py", timeout=300)
    assert counts(done, "PyTorch _linalg_solve_ex") == counts(done, "PyTorch _linalg_svd") == (2, 0)
    assert counts(done, "PyTorch linalg_inv_ex") == (2, 0) and "float64 3×3×3" in done.stderr
