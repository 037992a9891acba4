"""Compiles every kernel with the real hipRTC, which `make compile-amd` installs. The suite's process has a stand-in."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import vendorsolve as vs
from vendorsolve import kernels
from vendorsolve.backends.hip import compiler
from vendorsolve.planning.launches import Limits

from .test_compile import a_module_of_each_source

ELF = b"\x7fELF"
TARGETS = [("gfx90a:sramecc+:xnack-", 64, "complex128", 2), ("gfx1030", 32, "float32", -1)]


def main():
    for architecture, wave, dtype, size in TARGETS:
        modules = a_module_of_each_source(Limits(wave, 64 << 10, 65536), dtype, size)
        with ThreadPoolExecutor(4) as pool:
            for binary in pool.map(compiler.compile_module, modules, [architecture] * len(modules)):
                assert ELF in binary and b"vs_" in binary and architecture.partition(":")[0].encode() in binary
        print(f"{architecture}: compiled {len(modules)} kernels")
    with pytest.raises(vs.VendorError, match="WAVE"):
        compiler.compile_module(kernels.Module("sparse/sparse", ()), "gfx90a")


if __name__ == "__main__":
    main()
