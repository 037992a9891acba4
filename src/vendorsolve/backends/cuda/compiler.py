"""Compiles kernels with NVRTC, which needs no GPU."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ... import kernels
from ...errors import LibraryNotFoundError, UnsupportedError, VendorError
from ...runtime.libraries import CUDA_INSTALL, SWITCH_TO_CUDA_12, find_nvidia
from ...tuning.cards import HOPPER, Card
from ..gpu.results import checked_call
from . import releases

HOPPER_ARCHITECTURE = 90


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
def release() -> releases.Version:
    return tuple(call("nvrtcVersion"))


def version() -> str:
    return "{}.{}".format(*release())


@cache
def _fingerprint() -> str:
    """NVRTC does not tell its patch level, but its size does."""
    return f"NVRTC {version()} {os.path.getsize(find_nvidia('nvrtc'))}"


def has_warpgroups(architecture: int, card: Card) -> bool:
    """An H800 or H20 has them too, but is slow at their products in double precision."""
    return architecture == HOPPER_ARCHITECTURE and card.float64_slowdown <= HOPPER.float64_slowdown


def _options_for(module: kernels.Module, architecture: int, driver: releases.Version) -> tuple[str, ...]:
    """Instructions that later architectures lack need a target with "a" after it."""
    target, *others = options(architecture, driver)
    is_specific = architecture == HOPPER_ARCHITECTURE and "SM90_ALL" in kernels.included(module.source)
    return target + "a" * is_specific, *others


@cache
def options(architecture: int, driver: releases.Version = ()) -> tuple[str, ...]:
    """Machine code; or PTX, for the driver to finish, if NVRTC does not know the GPU or has a fault that it lacks."""
    older = [known for known in call("nvrtcGetSupportedArchs") if known <= architecture]
    if not older:
        raise UnsupportedError(f"NVRTC {version()} no longer compiles for sm_{architecture}: {SWITCH_TO_CUDA_12}")
    driver_is_safer = releases.is_faulty_compiler(release()) and driver >= releases.COMPILER_KEEPS_REGISTERS
    target = f"sm_{architecture}" if architecture in older and not driver_is_safer else f"compute_{max(older)}"
    return f"--gpu-architecture={target}", "--std=c++17", "--device-as-default-execution-space"


def compile_module(module: kernels.Module, architecture: int, driver: releases.Version = ()) -> bytes:
    flags = [flag.encode() for flag in _options_for(module, architecture, driver)]
    program = call("nvrtcCreateProgram", *kernels.program(module))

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


def binary(
    module: kernels.Module, architecture: int, driver: releases.Version = (),
    finish: Callable[[bytes], bytes] | None = None,
) -> bytes:  # fmt: skip
    """`finish` has the driver turn PTX into machine code. That is cached too, or each new container would do it."""
    identity = _fingerprint(), *_options_for(module, architecture, driver)
    build = partial(kernels.cached, module, identity, partial(compile_module, module, architecture, driver))
    if not finish or "sm_" in identity[1]:
        return build()
    return kernels.cached(module, (*identity, f"sm_{architecture} by {driver}"), lambda: finish(build()))
