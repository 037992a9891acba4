"""The HIP runtime and hipRTC. Work is done at once, and kernels run in the simulator."""

import ctypes
import re
import threading

import numpy as np

from vendorsolve import kernels, raw

from ..simulator import launch, simulated_kernel
from .machine import demand, machine, store

MODEL, ARCHITECTURE, DEVICES = "stand-in", "gfx90a:sramecc+:xnack-", 2
PROCESSORS = 4
version = 60241134
captures = {}  # stream -> id


def parameters(text):
    """Pointers and sizes, but for names that end in a dot, which are int."""
    return {name.rstrip("."): "int32" if name.endswith(".") else "pointer" for name in text.split()}


FOR_HIP_PYTHON = {
    "hip": {
        "hipDeviceSynchronize": parameters(""),
        "hipFree": parameters("address"),
        "hipGetDeviceCount": parameters("count"),
        "hipGetDevicePropertiesR0600": parameters("properties device."),
        "hipMalloc": parameters("address size"),
        "hipMemGetAddressRange": parameters("start size address"),
        "hipMemcpyDtoH": parameters("to source size"),
        "hipMemcpyHtoD": parameters("to source size"),
        "hipModuleGetFunction": parameters("function module name"),
        "hipModuleLoadData": parameters("module image"),
        "hipPointerGetAttributes": parameters("attributes address"),
        "hipRuntimeGetVersion": parameters("number"),
    },
    "hiprtc": {
        "hiprtcCompileProgram": parameters("program count. options"),
        "hiprtcCreateProgram": parameters("program source name count. texts names"),
        "hiprtcDestroyProgram": parameters("program"),
        "hiprtcGetCode": parameters("program code"),
        "hiprtcGetCodeSize": parameters("program size"),
        "hiprtcVersion": parameters("major minor"),
    },
}


def hipGetDeviceCount(count):
    store(count, DEVICES, ctypes.c_int)


def hipRuntimeGetVersion(number):
    store(number, version, ctypes.c_int)


def get_device(deviceId):
    store(deviceId, machine.device, ctypes.c_int)


def set_device(deviceId):
    demand(0 <= deviceId < DEVICES, "no such device")
    machine.devices[threading.get_ident()] = deviceId


def hipGetDevicePropertiesR0600(properties, device):
    """hip-python knows the structure's layout. It cannot set text, so that is placed by trial."""
    from rocm.bindings.hip import hipDeviceProp_t

    ctypes.memset(properties, 0, hipDeviceProp_t().c_sizeof())
    fields = hipDeviceProp_t.fromObj(properties)
    for name, text in (("name", MODEL), ("gcnArchName", ARCHITECTURE)):
        for at in range(properties, properties + fields.c_sizeof()):
            if not ctypes.c_uint8.from_address(at).value:
                store(at, ord("?"), ctypes.c_uint8)
                if getattr(fields, name):
                    ctypes.memmove(at, text.encode(), len(text))
                    break
                store(at, 0, ctypes.c_uint8)
    fields.totalGlobalMem, fields.warpSize, fields.sharedMemPerBlock, fields.regsPerBlock = 64 << 30, 64, 65536, 65536
    fields.multiProcessorCount, fields.cooperativeLaunch = PROCESSORS, 1


def mem_get_info(free, total):
    store(free, 1 << 30)
    store(total, 64 << 30)


def hipMalloc(address, size):
    store(address, machine.allocate(size))


def hipFree(address):
    demand(machine.blocks.pop(address, None), "it is no allocation")


def hipMemcpyHtoD(to, source, size):
    machine.array(to, np.uint8, (size,))
    ctypes.memmove(to, source, size)


def hipMemcpyDtoH(to, source, size):
    machine.array(source, np.uint8, (size,))
    ctypes.memmove(to, source, size)


def memcpy_to_host_async(dst, src, sizeBytes, stream):
    on_stream(stream)
    hipMemcpyDtoH(dst, src, sizeBytes)


def memset_d8_async(dest, value, count, stream):
    on_stream(stream)
    machine.array(dest, np.uint8, (count,))[:] = value


def hipPointerGetAttributes(attributes, address):
    from rocm.bindings.hip import hipMemoryType, hipPointerAttribute_t

    fields, start = hipPointerAttribute_t.fromObj(attributes), machine.block_of(address)
    fields.type = hipMemoryType.hipMemoryTypeDevice if start else hipMemoryType.hipMemoryTypeUnregistered
    fields.device, fields.isManaged = machine.blocks[start][0] if start else -2, 0


def hipMemGetAddressRange(start, size, address):
    store(start, machine.block_of(address))
    store(size, len(machine.blocks[machine.block_of(address)][1]))


def on_stream(stream):
    if stream:
        machine.here(stream, "stream")


def stream_create(stream, flags):
    machine.create(stream, "stream")


def stream_destroy(stream):
    machine.destroy(stream, "stream")


def stream_is_capturing(stream, pCaptureStatus):
    on_stream(stream)
    store(pCaptureStatus, stream in captures, ctypes.c_int)


def stream_get_capture_info(stream, pCaptureStatus, pId):
    stream_is_capturing(stream, pCaptureStatus)
    store(pId, captures[stream])


def thread_exchange_stream_capture_mode(mode):
    demand(ctypes.c_int.from_address(mode).value in list(raw.hip.hipStreamCaptureMode), "no such mode")
    store(mode, raw.hip.hipStreamCaptureModeGlobal, ctypes.c_int)


def stream_synchronize(stream):
    demand(stream not in captures, "the stream is being captured")
    on_stream(stream)


def hipDeviceSynchronize():
    demand(not captures, "a stream is being captured")


def event_create(event, flags):
    machine.create(event, "event")


def event_destroy(event):
    machine.destroy(event, "event")


def event_query(event):
    machine.find(event, "event")


def event_record(event, stream, flags=0):
    machine.here(event, "event")
    on_stream(stream)


event_synchronize, stream_wait_event = event_query, event_record


def hiprtcVersion(major, minor):
    store(major, 0, ctypes.c_int)
    store(minor, 0, ctypes.c_int)


def strings(address, count):
    return [text.decode() for text in (ctypes.c_char_p * count).from_address(address)]


def hiprtcCreateProgram(program, source, name, count, texts, names):
    demand(dict(zip(strings(names, count), strings(texts, count), strict=True)) == kernels.files(), "headers differ")
    machine.create(program, "program", code=ctypes.string_at(source) + b"\0")


def hiprtcCompileProgram(program, count, options):
    demand(f"--offload-arch={ARCHITECTURE}" in strings(options, count), "it is for another GPU")


def hiprtcGetCodeSize(program, size):
    store(size, len(machine.find(program, "program").code))


def hiprtcGetCode(program, code):
    text = machine.find(program, "program").code
    ctypes.memmove(code, text, len(text))


def hiprtcDestroyProgram(program):
    machine.destroy(ctypes.c_uint64.from_address(program).value, "program")


def hipModuleLoadData(module, image):
    """The image is the source, which names a module."""
    source = ctypes.string_at(image).decode()
    macros = tuple((name, int(value)) for name, value in re.findall(r"#define (\w+) (\S+)", source))
    machine.create(module, "module", module=kernels.Module(re.search(r'"([\w/]+)\.cu"', source)[1], macros))


def hipModuleGetFunction(function, module, name):
    entry = ctypes.string_at(name).decode().removeprefix("vs_")
    machine.create(function, "function", address=simulated_kernel(machine.here(module, "module").module, entry))


def launch_kernel(f, gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes, stream, kernelParams, extra, **_):
    on_stream(stream)
    demand(gridDimX * blockDimX < 2**32 and sharedMemBytes <= 65536 and not extra, "the launch is too large")
    shape = gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes
    return launch(machine.here(f, "function").address, shape, kernelParams)


def launch_cooperative_kernel(f, gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes, stream, kernelParams, **_):
    on_stream(stream)
    demand(gridDimX * gridDimY * gridDimZ <= PROCESSORS and sharedMemBytes <= 65536, "the launch is too large")
    shape = gridDimX, gridDimY, gridDimZ, blockDimX, sharedMemBytes
    return launch(machine.here(f, "function").address, shape, kernelParams, is_cooperative=True)
