"""Finds the C compiler and the headers."""

import importlib.util
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .model import ROOT, CodegenError, Library


def run_compiler(source: str, include_dirs: Sequence[Path], *options: str) -> str:
    """Pass C source through the compiler, and return what it prints."""
    command = [*shlex.split(os.environ.get("CC", "cc")), *options, *(f"-I{d}" for d in include_dirs), "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CodegenError(done.stderr.strip())
    return done.stdout


def compiler_include_dir() -> Path:
    """Where `stddef.h` is. The libclang wheel has no copy, and without one reads `size_t` as `int`."""
    return Path(run_compiler("", [], "-print-file-name=include").strip())


def macros(library: Library, include_dirs: Sequence[Path]) -> dict[str, str]:
    lines = run_compiler(library.includes, include_dirs, "-E", "-dM").splitlines()
    return {name: value for _, name, value in (f"{line} ".split(" ", 2) for line in lines)}


def header_version(library: Library, include_dirs: Sequence[Path]) -> str:
    values = macros(library, include_dirs)
    return ".".join(values[name].strip('" ') for name in library.version)


def find_include_dirs(prefixes: Sequence[Path]) -> list[Path]:
    """The include folders in and under `prefixes`, then OpenBLAS's, jaxlib's and the project's own."""
    found = []
    for prefix in prefixes:
        if not prefix.is_dir():
            raise CodegenError(f"{prefix} is not a folder")
        found += [prefix, *prefix.glob("include"), *prefix.glob("targets/*/include")]
    for spec in map(importlib.util.find_spec, ("scipy_openblas32", "jaxlib")):
        if spec and spec.origin:
            found.append(Path(spec.origin).parent / "include")
    return [*found, ROOT / "src" / "vendorsolve" / "backends" / "cpu"]
