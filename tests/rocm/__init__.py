"""Stand-ins for ROCm's shared libraries, on host memory and SciPy's OpenBLAS.

They are real files under a ROCM_PATH, which the real loader and the real hip-python open. Each routine does what AMD's
manual says, and refuses what it forbids. So they show that the calls are as documented, and nothing about a GPU.
"""

import atexit
import ctypes
import os
import shutil
import subprocess
import tempfile
import traceback
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import vendorsolve as vs
from codegen.render import c_type
from vendorsolve import raw
from vendorsolve.runtime import libraries
from vendorsolve.runtime.routines import Family

from . import dense, recurrent, runtime, sparse
from .machine import Refusal, machine

# The file, the routines, and the status of a refusal.
LIBRARIES = {
    "hip": ("amdhip64", runtime, raw.hip.hipErrorInvalidValue),
    "hiprtc": ("hiprtc", runtime, 3),
    "rocblas": ("rocblas", dense, raw.rocblas.rocblas_status_invalid_value),
    "rocsolver": ("rocsolver", dense, raw.rocblas.rocblas_status_invalid_value),
    "hipsparse": ("hipsparse", sparse, raw.hipsparse.HIPSPARSE_STATUS_INVALID_VALUE),
    "miopen": ("MIOpen", recurrent, raw.miopen.miopenStatusBadParm),
}
_callbacks = []


def routines_of(library):
    """Each symbol's name here, its dtype, and its parameters' names and kinds."""
    found = {symbol: (symbol, None, names) for symbol, names in runtime.FOR_HIP_PYTHON.get(library, {}).items()}
    for family in vars(getattr(raw, library)).values() if library != "hiprtc" else ():
        for dtype, routine in family.routines.items() if isinstance(family, Family) else ():
            parameters = {name: kind for name, kind, _ in routine.parameters}
            found[routine.symbol] = family.name, dtype and np.dtype(dtype), parameters
    return found


def callback(library, name, dtype, parameters):
    _, module, refused = LIBRARIES[library]

    def called(*values):
        arguments = dict(zip(parameters, values, strict=True))
        machine.log.append((library, name, arguments))
        try:
            return getattr(module, name)(*([dtype] if dtype else []), **arguments) or 0
        except Refusal:  # any other exception fails the test, whatever becomes of the status
            traceback.print_exc()  # pytest shows it beside the error that the status becomes
            return refused

    kinds = (kind if c_type(kind) != "void *" else "uint64" for kind in parameters.values())
    return ctypes.CFUNCTYPE(ctypes.c_int, *(np.ctypeslib.as_ctypes_type(kind) for kind in kinds))(called)


def build(library, folder):
    """A library whose symbols each jump to a Python function."""
    routines = routines_of(library)
    lines = ["#include <stdint.h>", f"void *targets[{len(routines)}];"]
    for slot, (symbol, (_, _, parameters)) in enumerate(routines.items()):
        declared = ", ".join(f"{c_type(kind)} p{i}" for i, kind in enumerate(parameters.values())) or "void"
        passed = ", ".join(f"p{i}" for i in range(len(parameters)))
        lines.append(f"int {symbol}({declared}) {{ return ((int (*)({declared}))targets[{slot}])({passed}); }}")
    path = folder / f"lib{LIBRARIES[library][0]}.so"
    command = ["cc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-xc", "-", "-o", path]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    targets = (ctypes.c_void_p * len(routines)).in_dll(ctypes.CDLL(str(path)), "targets")
    for slot, described in enumerate(routines.values()):
        _callbacks.append(callback(library, *described))
        targets[slot] = ctypes.cast(_callbacks[-1], ctypes.c_void_p)


@cache
def device():
    """The second of two GPUs, so that every run must move its thread there and back."""
    pytest.importorskip("rocm.bindings.hip")
    from vendorsolve.backends.hip import compiler

    if os.path.isabs(libraries.find_amd("amdhip64")):
        pytest.skip("the real ROCm is installed, and a process holds one runtime")
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    (root / "lib").mkdir()
    with mock.patch.dict(os.environ, ROCM_PATH=str(root)):
        for library in LIBRARIES:
            build(library, root / "lib")
            libraries.load(library)
        compiler.version()
        return vs.device("hip:1")


def is_fake(device):
    return device.kind == "hip" and device.driver.model == runtime.MODEL
