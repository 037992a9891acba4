"""Compiles kernels with NVRTC, which needs no GPU."""

import os
from functools import cache
from typing import Any

from ... import kernels
from ...errors import LibraryNotFoundError, UnsupportedError, VendorError
from ...kernels import disk_cache
from ...runtime.libraries import CUDA_INSTALL, find_nvidia
from .results import checked_call


@cache
def nvrtc() -> Any:
    find_nvidia("nvrtc")
    try:
        from cuda.bindings import nvrtc
    except ImportError as error:
        raise LibraryNotFoundError(f"NVRTC needs the package cuda-bindings: {CUDA_INSTALL}") from error
    return nvrtc


def call(routine: str, *arguments: Any) -> Any:
    return checked_call(nvrtc(), routine, *arguments)


@cache
def version() -> str:
    return "{}.{}".format(*call("nvrtcVersion"))


@cache
def _fingerprint() -> str:
    """The compiler and every source. NVRTC does not tell its patch level, but its size does."""
    size = os.path.getsize(find_nvidia("nvrtc"))
    return disk_cache.digest([version(), str(size), *(text for item in kernels.files().items() for text in item)])


@cache
def options(architecture: int) -> tuple[str, ...]:
    """Machine code if NVRTC knows the GPU; else PTX, which the driver finishes."""
    older = [known for known in call("nvrtcGetSupportedArchs") if known <= architecture]
    if not older:
        raise UnsupportedError(f"NVRTC {version()} no longer compiles for sm_{architecture}; use vendorsolve[cu12]")
    target = f"sm_{architecture}" if architecture in older else f"compute_{max(older)}"
    return f"--gpu-architecture={target}", "--std=c++17", "--device-as-default-execution-space"


def compile_module(module: kernels.Module, architecture: int) -> bytes:
    names, texts = ([text.encode() for text in column] for column in zip(*kernels.files().items(), strict=True))
    flags = [flag.encode() for flag in options(architecture)]
    program = call("nvrtcCreateProgram", module.source.encode(), b"module.cu", len(names), texts, names)

    def output(kind: str) -> bytes:
        data = bytearray(call(f"nvrtcGet{kind}Size", program))
        call(f"nvrtcGet{kind}", program, data)
        return bytes(data)

    try:
        [status] = nvrtc().nvrtcCompileProgram(program, len(flags), flags)
        if status:
            raise VendorError("nvrtcCompileProgram", status.name, f"{module}\n{output('ProgramLog').decode()}")
        return output("CUBIN" if b"sm_" in flags[0] else "PTX")
    finally:
        call("nvrtcDestroyProgram", program)


def binary(module: kernels.Module, architecture: int) -> bytes:
    key = disk_cache.digest([_fingerprint(), module.source, *options(architecture)])
    return disk_cache.fetch(f"{module.name}-{key[:40]}", lambda: compile_module(module, architecture))
