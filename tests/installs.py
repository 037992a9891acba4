"""Installs the project as users do, into fresh environments outside the checkout: `make test-installs`.

The wheel is built here and installed under the first Python that is named, which may be newer, with its latest JAX.
The second Python is free-threaded, and builds from a git URL.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOLVE = "import vendorsolve.linalg as la; x = la.solve([[2, 1], [1, 3]], [4, 7]); assert abs(x - [1, 2]).max() < 1e-14"
JAX_TESTS = *ROOT.glob("tests/adapters/test_jax*.py"), "tests/test_docs.py::test_samples_run"
JAX_LIBRARIES = "diffrax", "lineax", "numpyro", "optimistix"
SHIPPED = {
    "py.typed",
    "vendorsolve.pth",
    "commands/startup/sitecustomize.py",
    "include/vendorsolve.h",
    "kernels/small/getrf.cu",
    "backends/cpu/host.h",
    "backends/cpu/helpers/multifrontal.hpp",
    "raw/rocsolver.py",
    "raw/rocsolver.json",
    "tuning/hopper.json",
}


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True)


def solving_environment(python, folder, *requirements):
    run(
        python, "-m", "venv", folder, cwd=folder.parent
    )  # with its own pip, since an old one misreads a free-threaded ABI
    inside = folder / "bin" / "python"
    run(inside, "-m", "pip", "install", "-q", "--no-compile", *requirements, cwd=folder)
    run(inside, "-c", SOLVE, cwd=folder)
    return inside


def main(python, free_threaded):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        git = "git", f"--git-dir={folder}/repository.git", f"--work-tree={ROOT}"
        run("git", "init", "-q", "--bare", "repository.git", cwd=folder)
        run(*git, "add", "-A", cwd=ROOT)
        run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "The checkout", cwd=ROOT)
        solving_environment(free_threaded, folder / "from_git", f"git+file://{folder}/repository.git")

        run("git", "clone", "-q", "repository.git", "clone", cwd=folder)
        built = subprocess.run([sys.executable, "-m", "build", "clone"], cwd=folder, capture_output=True, text=True)
        assert built.returncode == 0, built.stdout + built.stderr
        [wheel] = folder.glob("clone/dist/*-cp311-abi3-*.whl")  # which `build` makes from the sdist
        names = {name.removeprefix("vendorsolve/") for name in zipfile.ZipFile(wheel).namelist()}
        assert names >= SHIPPED and not any("tests" in name for name in names)

        tools = "hypothesis", "jinja2", "pytest", "pytest-xdist"
        inside = solving_environment(python, folder / "from_wheel", f"{wheel}[jax,sparse]", *JAX_LIBRARIES, *tools)
        run(inside, "-c", "import jax; print('JAX', jax.__version__)", cwd=folder)
        run(inside, "-m", "codegen", "prove", "xla", cwd=ROOT)
        for tests in (JAX_TESTS, ("-m", "slow", "tests/adapters/test_libraries.py")):
            run(inside, "-m", "pytest", "-q", "-n", "2", "-k", "not cuda", *tests, cwd=ROOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
