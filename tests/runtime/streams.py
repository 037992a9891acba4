"""CUDA streams, graphs, and a kernel that holds a stream up."""

import ctypes
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from vendorsolve.backends.cuda.driver import bindings, call


@contextmanager
def new_stream(gpu):
    with gpu.driver.current():
        stream = call("cuStreamCreate", bindings().CUstream_flags.CU_STREAM_NON_BLOCKING)
        yield stream
        call("cuStreamSynchronize", stream)
        call("cuStreamDestroy", stream)


def capture_mode():
    """The strictest that the process allows. A thread of JAX's polls its streams, which spoils a global capture."""
    bridge = sys.modules.get("jax._src.xla_bridge")
    return "thread_local" if bridge and bridge.backends_are_initialized() else "global"


@contextmanager
def captured(stream, enqueue):
    """Yields the function that replays what `enqueue` did, on a stream."""
    mode = getattr(bindings().CUstreamCaptureMode, f"CU_STREAM_CAPTURE_MODE_{capture_mode().upper()}")
    call("cuStreamBeginCapture", stream, mode)
    try:
        enqueue()
    finally:
        graph = call("cuStreamEndCapture", stream)
    executable = call("cuGraphInstantiate", graph, 0)
    yield lambda on=stream: call("cuGraphLaunch", executable, on)
    call("cuGraphExecDestroy", executable)
    call("cuGraphDestroy", graph)


class GateModule(NamedTuple):
    name: str = "gate"
    source: str = Path(__file__).with_name("gate.cu").read_text()


@contextmanager
def held_up(gpu, stream, cycles):
    """Yields the function that tells whether the kernel in front has ended."""
    kernel = gpu.driver.kernel(GateModule(), "gate")
    address = int(call("cuMemHostAlloc", 8, 0))
    flags = (ctypes.c_int * 2).from_address(address)
    flags[:] = 0, 0
    call(
        "cuLaunchKernel",
        kernel,
        1,
        1,
        1,
        1,
        1,
        1,
        0,
        stream,
        ((address, cycles), (ctypes.c_void_p, ctypes.c_longlong)),
        0,
    )
    try:
        yield lambda: bool(flags[1])
    finally:
        flags[0] = 1
        call("cuStreamSynchronize", stream)
        call("cuMemFreeHost", address)
