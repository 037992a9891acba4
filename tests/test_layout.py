"""Imports point one way, and the public paths stay where they were."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import vendorsolve as vs

SOURCE = Path(vs.__file__).parent
# A part may import only those on earlier lines.
LAYERS = [
    ["_ffi", "errors"], ["runtime"], ["raw", "kernels", "analysis"], ["planning"], ["tuning"], ["algorithms"],
    ["backends"], ["devices", "verify"], ["ops"], ["adapters"], ["linalg", "jax", "torch", "cupy", "conventions"],
    ["commands"], ["cli"], ["__main__"],
]  # fmt: skip
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
PACKAGE_ITSELF = LEVELS["ops"]  # `vendorsolve` exports the planners


def imported(path):
    package = ".".join(path.relative_to(SOURCE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    upward = []
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "__init__.py"}:
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for name in imported(path):
            package, other, *_ = *name.split("."), None
            if package == "vendorsolve" and other != part and LEVELS.get(other, PACKAGE_ITSELF) >= LEVELS[part]:
                upward.append(f"{path.relative_to(SOURCE)} imports {name}")
    assert not upward


def test_no_backend_imports_another():
    kinds = {"cpu", "cuda", "hip"}
    for path in (SOURCE / "backends").glob("*/*.py"):
        others = tuple(f"vendorsolve.backends.{kind}." for kind in kinds - {path.parent.name})
        assert not [name for name in imported(path) if name.startswith(others)], path


@pytest.mark.parametrize("first", ["vendorsolve", "vendorsolve.algorithms.own", "vendorsolve.backends.cuda.device"])
def test_algorithms_is_the_function_whatever_is_imported_first(first):
    code = f"import {first}, vendorsolve as vs; print(vs.algorithms(vs.potrf, vs.device('cpu'), float, 2))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).startswith("['")


def test_importing_loads_no_backend_and_no_kernel():
    code = "import sys, vendorsolve; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in loaded if name.startswith(("vendorsolve.backends", "vendorsolve.kernels"))]
