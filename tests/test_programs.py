"""What a newcomer runs first."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import vendorsolve as vs
from vendorsolve import cli
from vendorsolve._ffi import lib
from vendorsolve.ops.operation import OPERATIONS

from .conftest import open_device

ROOT = Path(__file__).parent.parent


def solve(device, tmp_path, matrix=None, program="solve.py"):
    arguments = ["--device", device.name]
    if matrix is not None:
        scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
        arguments.append(tmp_path / "a.mtx")
    return subprocess.run([sys.executable, ROOT / "examples" / program, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("matrix", "method"),
    [
        (None, "LU"),
        (scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (50, 50)), "sparse Cholesky"),
        (scipy.sparse.coo_array([[0, 2j, 0], [1, 0, 0], [1, 1, 1]]), "sparse LU"),
        (np.array([[1, 2j], [-2j, 1]]), "LU"),
        (np.diag([1e-200, 1, 1e200]), "Cholesky"),
    ],
    ids=["own", "definite", "sparse", "indefinite", "badly scaled"],
)
def test_the_example_solves(hardware, tmp_path, matrix, method):
    done = solve(hardware, tmp_path, matrix)
    assert done.returncode == 0, done.stderr
    error, limit = re.search(r"residual +(\S+) .* is (\S+)\)", done.stdout).groups()
    assert float(error) <= float(limit) and method in done.stdout and hardware.name in done.stdout


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((3, 3)), "the matrix is singular: pivot 2 of 3 is zero"),
        (np.arange(1.0, 10).reshape(3, 3) / 10, "the matrix is singular"),
        (np.ones((2, 3)), "the matrix is 2 × 3; it must be square"),
        (scipy.sparse.coo_array([[1, 0], [1, 0]]), "the matrix is structurally singular"),
    ],
    ids=["singular", "nearly singular", "wide", "sparse"],
)
def test_the_example_explains_what_it_cannot_solve(hardware, tmp_path, matrix, message):
    done = solve(hardware, tmp_path, matrix)
    assert done.returncode == 1 and done.stderr.startswith(message)


@pytest.mark.parametrize(
    ("matrix", "method"),
    [(None, "gradients, "), (np.array([[1, 2j], [0, 1]]), "normal equations"), (-np.eye(3), "normal equations")],
    ids=["own", "complex", "negative"],
)
def test_the_iterative_example_converges(hardware, tmp_path, matrix, method):
    done = solve(hardware, tmp_path, matrix, "iterate.py")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) <= 2e-8 and method in done.stdout


@pytest.mark.parametrize("program", ["solve.py", "iterate.py"])
def test_the_examples_print_in_an_ascii_locale(cpu, tmp_path, monkeypatch, program):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = solve(cpu, tmp_path, np.eye(3), program)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("kind", [pytest.param("cpu", marks=pytest.mark.slow), "cuda"])
def test_the_newton_example_converges(request, kind):
    pytest.importorskip("torch")
    done = solve(open_device(kind, request.config), None, program="newton.py")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) < 1e-10


def test_the_training_example_learns(gpu):
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / "train_rnn.py"], text=True)
    first, *_, last = map(float, re.findall(r"loss (\S+)", printed))
    assert last < first / 10


@pytest.mark.parametrize("program", ["from_c.py", "from_numba.py"])
def test_a_plan_runs_with_no_python(program):
    if "numba" in program:
        pytest.importorskip("numba")
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / program], text=True)
    assert printed.startswith("status 0,") and float(printed.split()[-1]) < 1e-12


def test_the_public_header_has_the_runners_statuses():
    header = Path(vs.get_include(), "vendorsolve.h").read_text().replace("ROUTINE", "VENDOR")
    published = dict(re.findall(r"VENDORSOLVE_(\w+) (?:= |\(\(void \*\))(\d+)", header))
    assert len(published) == 8 and all(getattr(lib, f"VS_{name}") == int(value) for name, value in published.items())


def test_check_runs_every_operation(hardware, capsys):
    assert cli.main(["check", "--device", hardware.name]) == 0
    assert capsys.readouterr().out.count(" ok\n") == len(OPERATIONS) - {"cpu": 2, "cuda": 0, "hip": 5}[hardware.kind]


def test_check_fails_on_a_missing_device(capsys):
    assert cli.main(["check", "--device", "cuda:99"]) == 1
    assert "FAILED" in capsys.readouterr().out


@pytest.mark.parametrize("matrix", [None, np.array([[4, 1j, 0], [1, 4, 1], [0, 2, 4]])], ids=["own", "complex"])
def test_the_preconditioned_example_converges_quickly(gpu, tmp_path, matrix):
    done = solve(gpu, tmp_path, matrix, "precondition.py")
    assert done.returncode == 0, done.stderr
    iterations, residual = re.search(r"(\d+) iterations\nresidual +(\S+)", done.stdout).groups()
    assert int(iterations) < 100 and float(residual) < 2e-8


def test_the_preconditioned_example_explains_what_it_cannot_do(hardware, tmp_path):
    done = solve(hardware, tmp_path, np.array([[0.0, 1], [1, 0]]), "precondition.py")
    assert done.returncode == 1 and ("no pivot in row 0" if hardware.kind == "cuda" else "NVIDIA") in done.stderr
