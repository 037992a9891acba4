"""`vendorsolve run`."""

import subprocess
import sys

import pytest

# Stands for PyTorch and our front end for it, which take seconds to import.
FRAMEWORK = "import os\nsetting = os.environ.get('SETTING')\n"
WITH_STAND_IN = """
import sys, types
front_end = sys.modules["vendorsolve.torch"] = types.ModuleType("vendorsolve.torch")
front_end.install = lambda devices: print("installed on", *devices, "with", sys.modules["torch"].setting)
from vendorsolve.cli import main
sys.exit(main())
"""


def run(folder, *arguments, start=("-m", "vendorsolve")):
    return subprocess.run([sys.executable, *start, "run", *arguments], cwd=folder, capture_output=True, text=True)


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
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr and "passed on" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py"], "there is no script 'absent.py'"),
        (["-m", "absent"], "there is no module 'absent'"),
        (["--devices", "gpu", "main.py"], "it is 'gpu'; it must be cuda, cpu"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, message):
    done = run(tmp_path, *arguments)
    assert done.returncode == 2 and message in done.stderr


def test_a_framework_is_installed_into_once_the_program_has_imported_it(tmp_path):
    (tmp_path / "torch.py").write_text(FRAMEWORK)
    (tmp_path / "main.py").write_text("import os\nos.environ['SETTING'] = 'its setting'\nimport torch\nprint('ready')")
    done = run(tmp_path, "--devices", "cpu,cuda", "main.py", start=("-c", WITH_STAND_IN))
    assert done.stdout == "installed on cpu cuda with its setting\nready\n", done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("first", ["", "import vendorsolve.{}"], ids=["framework first", "front end first"])
@pytest.mark.parametrize(("framework", "module"), [("torch", "torch"), ("jax", "jax.numpy")])
def test_a_programs_solvers_are_taken(tmp_path, monkeypatch, framework, module, first):
    pytest.importorskip(framework)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    text = f"{first.format(framework)}\nimport {module} as xp\nprint(xp.linalg.cholesky(4 * xp.eye(2)).sum().item())"
    (tmp_path / "main.py").write_text(text)
    done = run(tmp_path, "--devices", "cpu", "--calls", "main.py")
    name, operation, *counts = done.stderr.splitlines()[-1].split()
    assert (done.stdout, name, counts) == ("4.0\n", framework, ["1", "0"]) and "cholesky" in operation
