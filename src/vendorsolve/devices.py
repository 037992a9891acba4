"""Devices by name."""

import re
import threading

from .backends.device import Device
from .errors import ArgumentError, LibraryNotFoundError, UnsupportedError

_opened: dict[str, Device] = {}
_opening = threading.Lock()


def device(name: str | None = None) -> Device:
    """The device called `name`: "cpu", or "cuda:0" and so on. By default the first GPU, else the CPU.

    One name always gives the same object, and so the same handle pool.
    """
    if name is None:
        try:
            return device("cuda:0" if count_cuda_devices() else "cpu")
        except LibraryNotFoundError:
            return device("cpu")
    match = re.fullmatch(r"cpu|(cuda|hip)(?::([0-9]{1,6}))?", name) if isinstance(name, str) else None
    if not match:
        raise ArgumentError(f'the device\'s name is {name!r}; it must be "cpu" or like "cuda:0"')
    kind, index = match[1] or "cpu", int(match[2] or 0)
    key = f"{kind}:{index}"
    with _opening:
        if key not in _opened:
            _opened[key] = _open(kind, index)
        return _opened[key]


def count_cuda_devices() -> int:
    from .backends.cuda.driver import count_devices

    return count_devices()


def _open(kind: str, index: int) -> Device:
    # Backends are imported here so that `import vendorsolve` stays quick and starts no GPU.
    if kind == "cpu":
        from .backends.cpu.device import CpuDevice

        return CpuDevice()
    if kind == "cuda":
        from .backends.cuda.device import CudaDevice
        from .backends.cuda.driver import Driver

        return CudaDevice(Driver(index))
    raise UnsupportedError(f"this release has no {kind} backend; its devices are cpu and cuda")
