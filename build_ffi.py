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
DTYPES = {"float32": (4, 0), "float64": (8, 0), "complex64": (4, 1), "complex128": (8, 1)}
# The helpers' folder shadows the kernels'.
INCLUDED = "runtime", "jax", "analysis", "include", "backends/cpu/helpers", "kernels"
DECLARED = "runtime/runner.h", "jax/handler.h", "analysis/passes.h"
HAS_STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # free-threaded Python has none


def make_ffi(package: Path = Path("src/vendorsolve")) -> FFI:
    """setuptools runs in the project's root, and wants paths relative to it."""

    def files(pattern: str) -> list[str]:
        return sorted(str(package / path.relative_to(PACKAGE)) for path in PACKAGE.rglob(pattern))

    GENERATED.mkdir(parents=True, exist_ok=True)
    for library in (library for library in load_libraries() if library.structs):
        (GENERATED / f"{library.name}.h").write_text(render.layouts(library))

    for dtype, (real_bytes, is_complex) in DTYPES.items():
        macros = f"#define DTYPE {dtype}\n#define REAL_BYTES {real_bytes}\n#define COMPLEX {is_complex}\n"
        (GENERATED / f"{dtype}.cpp").write_text(f'{macros}#include "helpers.hpp"\n')
    helpers = [str(package.parents[1] / GENERATED.relative_to(ROOT) / f"{dtype}.cpp") for dtype in DTYPES]

    ffi = FFI()
    ffi.cdef(render.cdef(*((PACKAGE / header).read_text() for header in DECLARED)))
    ffi.set_source(
        "vendorsolve._ffi",
        render.thunks(load_libraries()),
        sources=files("*.c") + helpers,
        depends=files("*.h*")
        + files("common/*.cu*")
        + files("sparse/*.cuh")
        + files("schur/*.cu*")
        + files("structured/*.cu*"),
        include_dirs=[*(str(PACKAGE / folder) for folder in INCLUDED), str(GENERATED)],
        libraries=["m"],
        extra_compile_args=["-O2", "-Wno-unknown-pragmas", "-pthread"],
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
