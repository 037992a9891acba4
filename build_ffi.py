"""Builds `vendorsolve._ffi` and `vendorsolve.raw` from the checked-in signatures.

`pip install` calls this. Run as a script, it builds in place under `src/`, with no network.
"""

import sysconfig
import tempfile
from pathlib import Path

from cffi import FFI

from codegen import catalogue, render
from codegen.model import ROOT, load_libraries

PACKAGE = ROOT / "src" / "vendorsolve"
GENERATED = ROOT / "build" / "generated"
HAS_STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # free-threaded Python has none


def make_ffi(package: Path = Path("src/vendorsolve")) -> FFI:
    """setuptools runs in the project's root, and wants paths relative to it."""

    def files(pattern: str) -> list[str]:
        return sorted(str(package / path.relative_to(PACKAGE)) for path in PACKAGE.rglob(pattern))

    GENERATED.mkdir(parents=True, exist_ok=True)
    for library in (library for library in load_libraries() if library.structs):
        (GENERATED / f"{library.name}.h").write_text(render.layouts(library))

    ffi = FFI()
    ffi.cdef(render.cdef(*((PACKAGE / header).read_text() for header in ("runtime/runner.h", "jax/handler.h"))))
    ffi.set_source(
        "vendorsolve._ffi",
        render.thunks(load_libraries()),
        sources=files("*.c"),
        depends=files("*.h") + files("common/*.cuh"),
        include_dirs=[*(str(PACKAGE / folder) for folder in ("runtime", "jax", "include")), str(GENERATED)],
        libraries=["m"],
        extra_compile_args=["-std=gnu11", "-O2", "-pthread"],
        extra_link_args=["-pthread"],
    )
    return ffi


def write_dispatchers(site: Path) -> None:
    folder = site / "vendorsolve" / "raw"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in render.dispatchers(load_libraries()).items():
        (folder / f"{name}.py").write_text(text)
    for library in (library for library in load_libraries() if library.prefix):
        (folder / f"{library.name}.json").write_text(catalogue.table(library))


if __name__ == "__main__":
    write_dispatchers(PACKAGE.parent)
    with tempfile.TemporaryDirectory() as scratch:
        target = PACKAGE / f"_ffi{'.abi3.so' if HAS_STABLE_ABI else sysconfig.get_config_var('EXT_SUFFIX')}"
        target.unlink(missing_ok=True)
        make_ffi(PACKAGE).compile(tmpdir=scratch, target=str(target))
