"""A `cuda` device with no GPU. The planners and the runner are the real ones.

Every call of a vendor's library is logged. If the device `computes`, own kernels are compiled for the host and really
run, and vendors.py stands in for the dense routines.
"""

import ctypes
import itertools
import subprocess
import tempfile
import threading
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from vendorsolve import kernels, raw
from vendorsolve.backends.cpu.device import HostMemory
from vendorsolve.backends.cuda.device import CudaDevice
from vendorsolve.kernels import disk_cache
from vendorsolve.planning.launches import Limits
from vendorsolve.runtime import libraries
from vendorsolve.runtime.routines import FLOAT_KINDS, Family
from vendorsolve.tuning import cards

from .vendors import Vendors

SHIM = Path(__file__).with_name("threads.h")
# A real one has 132 multiprocessors, which would be slow here.
HOPPER = Limits(wave=32, shared_bytes=227 << 10, registers=65536, together=8, has_warpgroups=True)
KERNEL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
FAILURES = {
    "cuda": raw.cuda.CUDA_ERROR_OUT_OF_MEMORY,
    "cublas": raw.cublas.CUBLAS_STATUS_EXECUTION_FAILED,
    "cudnn": raw.cudnn.CUDNN_STATUS_EXECUTION_FAILED,
    "cusolver": raw.cusolver.CUSOLVER_STATUS_EXECUTION_FAILED,
    "cusparse": raw.cusparse.CUSPARSE_STATUS_EXECUTION_FAILED,
}
VERSIONS = {
    "cublas": (13, 9, 0),
    "cudnn": (9, 0, 0),
    "cusolver": (12, 9, 0),
    "cusparse": (12, 9, 0),
}  # with no known fault
_launching = threading.Lock()


@cache
def compiled(module, entries):
    macros, include, rest = module.source.partition("#include")
    launchers = "".join(f"SIMULATE(vs_{entry})\n" for entry in sorted(entries))
    waits = '"common/sync.cuh"' in kernels.with_includes(f"{module.name}.cu")
    macros += f"#define BLOCKS_WAIT {int(waits)}\n"
    source = f'{macros}#include "{SHIM}"\n{include}{rest}{launchers}'
    flags = ["-std=c++17", "-O1", "-w", "-U_FORTIFY_SOURCE", "-fno-gnu-unique", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.so")

        def build():
            command = ["c++", *flags, f"-I{kernels.FOLDER}", "-xc++", "-", "-o", path]
            subprocess.run(command, input=source, text=True, check=True)
            return path.read_bytes()

        key = disk_cache.digest([source, SHIM.read_text(), *flags, kernels.with_includes(f"{module.name}.cu")])
        path.write_bytes(disk_cache.fetch(f"simulated-{key}", build))
        return ctypes.CDLL(str(path))


def simulated_kernel(module, entry):
    # Each of a small module's two kernels takes as long to compile as a whole other module.
    entries = (entry,) if module.name.startswith("small/") else tuple(kernels.entries(module.name))
    return ctypes.cast(compiled(module, entries)[f"run_vs_{entry}"], ctypes.c_void_p).value


def launch(kernel, shape, parameters, is_cooperative=False):
    """`shape` is the grid's three sizes, the block's threads, and its shared bytes."""
    with _launching:
        return KERNEL(kernel)((ctypes.c_uint * 6)(*shape, is_cooperative), parameters)


def store(address, value, kind=ctypes.c_int):
    kind.from_address(address).value = value


class StandIn:
    """A library whose routines call the driver's method of the family's name, if it has one."""

    def __init__(self, name, driver):
        self.path, self.driver, self.callbacks = f"stand-in {name}", driver, {}
        families = [value for value in vars(getattr(raw, name)).values() if isinstance(value, Family)]
        self.routines = {
            routine.symbol: (family, np.dtype(dtype) if dtype else None, routine)
            for family in families
            for dtype, routine in family.routines.items()
        }

    def find(self, symbol):
        if symbol in self.driver.missing:
            return None
        if symbol not in self.callbacks:
            family, dtype, routine = self.routines[symbol]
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
                return self.driver.receive(family, dtype, dict(zip(names, values, strict=True)))

            self.callbacks[symbol] = ctypes.CFUNCTYPE(ctypes.c_int, *types)(called)
        return ctypes.cast(self.callbacks[symbol], ctypes.c_void_p).value


class Memory(HostMemory):
    def _block_of(self, address):
        return next((block for start, block in list(self._blocks.items()) if 0 <= address - start < len(block)), None)

    def holds(self, address):
        return self._block_of(address) is not None

    def array(self, address, dtype, shape, strides):
        """Device memory. NumPy refuses an array that does not lie within one allocation. Strides count elements."""
        if 0 in shape:
            return np.empty(shape, dtype)
        block = self._block_of(address)
        return np.ndarray(
            shape, dtype, block, address - block.ctypes.data, [s * np.dtype(dtype).itemsize for s in strides]
        )


class Driver(Memory):
    index, context, total_bytes, architecture, release = 0, 1, 80 << 30, 90, (13, 0)
    captures_cooperation = True

    def __init__(self, limits, computes, card):
        super().__init__()
        self.limits, self.computes, self.card = limits, computes, card
        self.vendors, self.versions, self.free_bytes = Vendors(self), dict(VERSIONS), self.total_bytes
        self.tokens = {}  # a user object -> the function to call when it dies, and that function's argument
        self.graphs = {}  # a capture's id -> its tokens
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

    def describe(self):
        return f"simulated {self.card}"

    def copy(self, to, source, size):
        ctypes.memmove(to, source, size)

    def load_all(self, modules):
        self.modules.update(modules)

    def kernel(self, module, entry):
        self.modules.add(module)
        return simulated_kernel(module, entry) if self.computes else 1

    def wait(self, stream):
        return stream not in self.captures

    def calls(self, name):
        return [arguments for called, arguments in self.log if called == name]

    def destroy_graph(self, stream):
        """Ends the stream's capture, and its graph."""
        for destroy, argument in self.graphs.pop(self.captures.pop(stream)):
            ctypes.CFUNCTYPE(None, ctypes.c_void_p)(destroy)(argument)

    def receive(self, family, dtype, arguments):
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
        if self.computes and family.library != "cudnn" and not name.startswith("sp"):
            self.vendors.call(name, dtype, arguments)
        return getattr(self, f"on_{name}", lambda **_: 0)(**arguments) or 0

    def on_get_property(self, type, value):
        store(value, self.versions[self._library][type])

    def on_mem_get_info(self, free, total):
        store(free, self.free_bytes, ctypes.c_uint64)
        store(total, self.total_bytes, ctypes.c_uint64)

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

    def on_stream_get_capture_info(self, hStream, id_out, graph_out, **_):
        store(id_out or graph_out, self.captures[hStream], ctypes.c_uint64)

    def on_user_object_create(self, made, ptr, destroy, **_):
        self.alive.remove(made)  # its graph frees it
        self.tokens[made] = destroy, ptr

    def on_graph_retain_user_object(self, graph, object, **_):
        self.graphs.setdefault(graph, []).append(self.tokens.pop(object))

    def on_memcpy_to_host_async(self, dstHost, srcDevice, ByteCount, hStream):
        ctypes.memmove(dstHost, srcDevice if self.computes else bytes(ByteCount), ByteCount)

    def on_event_query(self, hEvent):
        return raw.cuda.CUDA_ERROR_NOT_READY if self.is_busy else 0

    def on_xgesvdp(self, h_err_sigma, **_):
        store(h_err_sigma, self.perturbation, ctypes.c_double)

    def on_memset_d8_async(self, dstDevice, uc, N, hStream):
        if self.computes:
            ctypes.memset(dstDevice, uc & 0xFF, N)

    def on_launch_kernel(self, f, gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes, kernelParams, **_):
        if self.computes:
            return launch(f, (gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes), kernelParams)

    def on_launch_cooperative_kernel(
        self, f, gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes, kernelParams, **_
    ):
        if gridDimX * gridDimY * gridDimZ > self.limits.together:
            return raw.cuda.CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
        if self.computes:
            return launch(f, (gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes), kernelParams, True)


class SimulatedDevice(CudaDevice):
    def __init__(self, limits=HOPPER, computes=False, card=cards.HOPPER):
        super().__init__(Driver(limits, computes, card))

    def algorithms(self, problem):
        """Where results matter, it leaves out cuSPARSE's products, which have no stand-in."""
        ranked = super().algorithms(problem)
        if not (self.driver.computes and problem.operation in ("spmv", "spmm")):
            return ranked
        return [algorithm for algorithm in ranked if algorithm.name in ("small", "direct")]
