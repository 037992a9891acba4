"""A `cuda` device with no GPU. The planners and the runner are the real ones.

Own kernels are compiled for the host and really run. Vendor routines only answer queries and log their calls.
"""

import ctypes
import itertools
import re
import subprocess
import tempfile
import threading
from contextlib import nullcontext
from functools import cache
from pathlib import Path

from vendorsolve import kernels, raw
from vendorsolve.backends.cpu.device import HostMemory
from vendorsolve.backends.cuda.device import CudaDevice
from vendorsolve.backends.gpu.recorder import Limits
from vendorsolve.kernels import disk_cache
from vendorsolve.runtime import libraries
from vendorsolve.runtime.routines import FLOAT_KINDS, Family

SHIM = Path(__file__).with_name("threads.h")
HOPPER = Limits(wave=32, shared_bytes=227 << 10, registers=65536)
KERNEL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
FAILURES = {
    "cuda": raw.cuda.CUDA_ERROR_OUT_OF_MEMORY,
    "cublas": raw.cublas.CUBLAS_STATUS_EXECUTION_FAILED,
    "cudnn": raw.cudnn.CUDNN_STATUS_EXECUTION_FAILED,
    "cusolver": raw.cusolver.CUSOLVER_STATUS_EXECUTION_FAILED,
    "cusparse": raw.cusparse.CUSPARSE_STATUS_EXECUTION_FAILED,
}
_launching = threading.Lock()


@cache
def compiled(module):
    entries = set(re.findall(r"^(?:KERNEL\(|HELPER\(|extern .* vs_)(\w+)", kernels.files()[f"{module.name}.cu"], re.M))
    *macros, include = module.source.splitlines()
    source = "\n".join(
        [*macros, f'#include "{SHIM}"', include, *(f"SIMULATE(vs_{entry})" for entry in sorted(entries))]
    )
    flags = ["-std=c++17", "-O1", "-w", "-U_FORTIFY_SOURCE", "-fno-gnu-unique", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.so")

        def build():
            command = ["c++", *flags, f"-I{kernels.FOLDER}", "-xc++", "-", "-o", path]
            subprocess.run(command, input=source, text=True, check=True)
            return path.read_bytes()

        key = disk_cache.digest([source, SHIM.read_text(), *flags, *kernels.files().values()])
        path.write_bytes(disk_cache.fetch(f"simulated-{key}", build))
        return ctypes.CDLL(str(path))


def simulated_kernel(module, entry):
    return ctypes.cast(compiled(module)[f"run_vs_{entry}"], ctypes.c_void_p).value


def launch(kernel, shape, parameters):
    """`shape` is the grid's three sizes, the block's threads, and its shared bytes."""
    with _launching:
        return KERNEL(kernel)((ctypes.c_uint * 5)(*shape), parameters)


def store(address, value, kind=ctypes.c_int):
    kind.from_address(address).value = value


class StandIn:
    """A library whose routines call the driver's method of the family's name, if it has one."""

    def __init__(self, name, driver):
        self.path, self.driver, self.callbacks = f"stand-in {name}", driver, {}
        families = [value for value in vars(getattr(raw, name)).values() if isinstance(value, Family)]
        self.routines = {routine.symbol: (f, routine) for f in families for routine in f.routines.values()}

    def find(self, symbol):
        if symbol in self.driver.missing:
            return None
        if symbol not in self.callbacks:
            family, routine = self.routines[symbol]
            names = [name for name, _, _ in routine.parameters]
            types = [
                ctypes.c_double
                if kind in FLOAT_KINDS
                else ctypes.c_int32
                if kind.lstrip("u") == "int32"
                else ctypes.c_int64
                for _, kind, _ in routine.parameters
            ]

            def called(*values):
                return self.driver.receive(family, dict(zip(names, values, strict=True)))

            self.callbacks[symbol] = ctypes.CFUNCTYPE(ctypes.c_int, *types)(called)
        return ctypes.cast(self.callbacks[symbol], ctypes.c_void_p).value


class Driver(HostMemory):
    index, context, total_bytes, architecture, release = 0, 1, 80 << 30, 90, (13, 0)

    def __init__(self, limits, runs_kernels):
        super().__init__()
        self.limits, self.runs_kernels = limits, runs_kernels
        self.log = []  # (family's name, arguments)
        self.modules = set()
        self.missing = set()  # symbols
        self.failing = {}  # family's name -> calls that succeed before one fails
        self.is_killed = False
        self.alive = set()  # handles, descriptors, streams and events
        self.captures = {}  # stream -> id
        self.workspace_answer, self.perturbation, self.is_busy = 1024, 0.0, False
        self._addresses = itertools.count(0x1000, 0x10)
        self.library = cache(lambda name: libraries.load(name) if name == "host" else StandIn(name, self))

    current = nullcontext

    def kernel(self, module, entry):
        self.modules.add(module)
        return simulated_kernel(module, entry) if self.runs_kernels else 1

    def wait(self, stream):
        return stream not in self.captures

    def calls(self, name):
        return [arguments for called, arguments in self.log if called == name]

    def receive(self, family, arguments):
        name, self._library = family.name, family.library
        self.log.append((name, arguments))
        if name in self.failing:
            self.failing[name] -= 1
            if self.failing[name] == -1:
                return FAILURES[family.library]
        if self.is_killed and name not in ("ctx_get_current", "ctx_push_current", "ctx_pop_current"):
            return raw.cuda.CUDA_ERROR_ILLEGAL_ADDRESS if family.library == "cuda" else FAILURES[family.library]
        if "create" in name:
            self.alive.add(arguments.setdefault("made", next(self._addresses)))
            store(next(iter(arguments.values())), arguments["made"], ctypes.c_uint64)
        elif "destroy" in name:
            self.alive.remove(next(iter(arguments.values())))
        if name.endswith("_buffer_size"):
            for key in arguments.keys() & {
                "lwork",
                "Lwork",
                "bufferSize",
                "bufferSizeInBytes",
                "workspaceInBytesOnDevice",
                "workspaceInBytesOnHost",
            }:
                store(arguments[key], self.workspace_answer, ctypes.c_int if "work" in key[1:] else ctypes.c_int64)
        return getattr(self, f"on_{name}", lambda **_: 0)(**arguments) or 0

    def on_get_property(self, type, value):
        store(value, (9 if self._library == "cudnn" else 12) if type == 0 else 0)

    def on_get_weight_space_size(self, weightSpaceSize, **_):
        store(weightSpaceSize, 4096, ctypes.c_int64)

    def on_get_dropout_states_size(self, sizeInBytes, **_):
        store(sizeInBytes, 256, ctypes.c_int64)

    def on_get_temp_space_sizes(self, workSpaceSize, reserveSpaceSize, **_):
        for answer in (workSpaceSize, reserveSpaceSize):
            store(answer, self.workspace_answer, ctypes.c_int64)

    def on_mem_host_alloc(self, pp, bytesize, Flags):
        store(pp, self.allocate(bytesize), ctypes.c_uint64)

    def on_mem_free_host(self, p):
        self.free(p)

    def on_ctx_get_current(self, pctx):
        store(pctx, 0, ctypes.c_uint64)

    def on_stream_is_capturing(self, hStream, captureStatus):
        store(captureStatus, hStream in self.captures)

    def on_stream_get_capture_info(self, hStream, id_out, **_):
        store(id_out, self.captures[hStream], ctypes.c_uint64)

    def on_event_query(self, hEvent):
        return raw.cuda.CUDA_ERROR_NOT_READY if self.is_busy else 0

    def on_xgesvdp(self, h_err_sigma, **_):
        store(h_err_sigma, self.perturbation, ctypes.c_double)

    def on_memset_d8_async(self, dstDevice, uc, N, hStream):
        if self.runs_kernels:
            ctypes.memset(dstDevice, uc & 0xFF, N)

    def on_launch_kernel(self, f, gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes, kernelParams, **_):
        if self.runs_kernels:
            return launch(f, (gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes), kernelParams)


class SimulatedDevice(CudaDevice):
    def __init__(self, limits=HOPPER, runs_kernels=False):
        super().__init__(Driver(limits, runs_kernels))

    def algorithms(self, problem):
        """Where results matter, only what the stand-ins have no part in."""
        ranked = super().algorithms(problem)
        if not self.driver.runs_kernels:
            return ranked
        return [a for a in ranked if a.is_own_kernel or a.name in ("householder", "qr_first", "direct")]
