"""Compiles kernels with hipRTC, which needs no GPU."""

import ctypes
import os
from functools import cache
from typing import Any

from ... import kernels
from ...errors import VendorError
from ...runtime import libraries
from ..gpu.results import checked_call
from .bindings import bindings


def call(routine: str, *arguments: Any) -> Any:
    return checked_call(bindings("hiprtc"), routine, *arguments)


@cache
def version() -> str:
    return "{}.{}".format(*call("hiprtcVersion"))


@cache
def _fingerprint() -> str:
    """hipRTC gives one version for many releases, but its file has the release in its name."""
    path = os.path.realpath(libraries.load("hiprtc").path)
    return f"hipRTC {version()} {os.path.basename(path)} {os.path.isfile(path) and os.path.getsize(path)}"


def options(architecture: str) -> tuple[str, ...]:
    return f"--offload-arch={architecture}", "-std=c++17", "-Wno-cuda-compat"


def compile_module(module: kernels.Module, architecture: str) -> bytes:
    flags = [flag.encode() for flag in options(architecture)]
    program = call("hiprtcCreateProgram", *kernels.program(module))

    def output(kind: str) -> bytes:
        size = call(f"hiprtcGet{kind}Size", program)
        data = ctypes.create_string_buffer(size + 1)
        call(f"hiprtcGet{kind}", program, ctypes.c_void_p(ctypes.addressof(data)))
        return data.raw[:size]

    try:
        [status] = bindings("hiprtc").hiprtcCompileProgram(program, len(flags), flags)
        if status:
            raise VendorError("hiprtcCompileProgram", status.name, f"{module}\n{output('ProgramLog').decode()}")
        return output("Code")
    finally:
        call("hiprtcDestroyProgram", program.createRef())


def binary(module: kernels.Module, architecture: str) -> bytes:
    identity = _fingerprint(), *options(architecture)
    return kernels.cached(module, identity, lambda: compile_module(module, architecture))
