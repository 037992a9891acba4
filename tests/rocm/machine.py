"""The state that the stand-in libraries share: memory, objects, and each thread's device."""

import collections
import ctypes
import itertools
import threading
from types import SimpleNamespace

import numpy as np

from vendorsolve.verify.staging import POISON


class Refusal(Exception):
    """A call that the manual forbids."""


def demand(condition, rule):
    if not condition:
        raise Refusal(rule)


def store(address, value, kind=ctypes.c_uint64):
    kind.from_address(address).value = value


def on_host(address, dtype, count=1):
    return np.frombuffer(ctypes.string_at(address, count * np.dtype(dtype).itemsize), dtype)


class Machine:
    def __init__(self):
        self.blocks = {}  # address -> (device, memory)
        self.objects = {}
        self.devices = {}  # thread -> its current one
        self.log = collections.deque(maxlen=5000)  # (library, routine, arguments)
        self._names = itertools.count(0x1000, 0x10)

    @property
    def device(self):
        return self.devices.get(threading.get_ident(), 0)

    def calls(self, library):
        return [(name, arguments) for owner, name, arguments in list(self.log) if owner == library]

    def create(self, where, kind, **fields):
        name = next(self._names)
        self.objects[name] = SimpleNamespace(kind=kind, device=self.device, **fields)
        store(where, name)

    def find(self, name, kind):
        demand(getattr(self.objects.get(name), "kind", None) == kind, f"{name:#x} is no {kind}")
        return self.objects[name]

    def here(self, name, kind):
        """An object that must belong to the thread's device."""
        found = self.find(name, kind)
        demand(found.device == self.device, f"the {kind} is of device {found.device}, the thread on {self.device}")
        return found

    def destroy(self, name, kind):
        self.find(name, kind)
        del self.objects[name]

    def allocate(self, size):
        memory = np.full(size + 256, POISON, np.uint8)
        memory = memory[-memory.ctypes.data % 256 :][:size]
        self.blocks[memory.ctypes.data] = self.device, memory
        return memory.ctypes.data

    def block_of(self, address):
        return next((start for start, (_, b) in list(self.blocks.items()) if 0 <= address - start < len(b)), None)

    def array(self, address, dtype, shape, strides=(1,)):
        """Device memory, all of which must lie in one allocation. Strides count elements."""
        dtype = np.dtype(dtype)
        if 0 in shape:
            return np.empty(shape, dtype)
        start = self.block_of(address)
        demand(start is not None, f"{address:#x} is not device memory")
        device, memory = self.blocks[start]
        demand(device == self.device, f"{address:#x} is on another device")
        last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        demand(address - start + (last + 1) * dtype.itemsize <= len(memory), "it reaches past the allocation")
        return np.ndarray(shape, dtype, memory, address - start, [stride * dtype.itemsize for stride in strides])

    def scribble(self, address, size):
        self.array(address, np.uint8, (size,))[:] = POISON

    def scalar(self, handle, address, dtype):
        if handle.scalars_on_device:
            return self.array(address, dtype, (1,))[0]
        demand(self.block_of(address) is None, "the pointer mode is host, and a scalar is on the device")
        return on_host(address, dtype)[0]


machine = Machine()
