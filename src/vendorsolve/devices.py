"""Devices by name."""

import re
import threading
from importlib import import_module

from .errors import LibraryNotFoundError, refuse
from .planning.device import Device

GPU_KINDS = ("cuda", "hip")

_opened: dict[str, Device] = {}
_opening = threading.Lock()


def device(name: str | None = None) -> Device:
    """The device called `name`: "cpu", "cuda:0", "hip:0" and so on. By default the first GPU, else the CPU.

    One name always gives the same object, and so the same handle pool.
    """
    if name is None:
        return device(next((kind for kind in GPU_KINDS if _is_present(kind)), "cpu"))
    match = re.fullmatch(r"cpu|(cuda|hip)(?::([0-9]{1,6}))?", name) if isinstance(name, str) else None
    if not match:
        raise refuse("the device's name", name, '"cpu" or like "cuda:0" or "hip:0"')
    kind, index = match[1] or "cpu", int(match[2] or 0)
    key = f"{kind}:{index}"
    with _opening:
        if key not in _opened:
            _opened[key] = _open(kind, index)
        return _opened[key]


def count_devices(kind: str) -> int:
    """Raises `LibraryNotFoundError` where the vendor's driver or its Python package is missing."""
    return int(import_module(f".backends.{kind}.driver", __package__).count_devices())


def _is_present(kind: str) -> bool:
    try:
        return count_devices(kind) > 0
    except LibraryNotFoundError:
        return False


def _open(kind: str, index: int) -> Device:
    # Backends are imported here so that `import vendorsolve` stays quick and starts no GPU.
    if kind == "cpu":
        from .backends.cpu.device import CpuDevice

        return CpuDevice()
    if kind == "cuda":
        from .backends.cuda.device import CudaDevice
        from .backends.cuda.driver import CudaDriver

        return CudaDevice(CudaDriver(index))
    from .backends.hip.device import HipDevice
    from .backends.hip.driver import HipDriver

    return HipDevice(HipDriver(index))
