"""Puts NumPy arrays where a plan wants its buffers, and reads them back."""

from types import TracebackType
from typing import Any, Self

import numpy as np

from ..planning.device import Device
from ..runtime.buffers import Buffer
from ..runtime.plan import Plan
from .samples import Array, Arrays

POISON = 0xFF  # as floats NaN, and as integers -1
GUARD = 256  # bytes on either side of a buffer and of the workspace


def laid_out(buffer: Buffer, image: Array) -> Array:
    """A buffer's elements, in the bytes that stand for it and its guards."""
    if not buffer.nbytes:
        return np.empty(buffer.shape, buffer.dtype)
    return np.ndarray(buffer.shape, buffer.dtype, image, GUARD, buffer.byte_strides)


def fed_buffer(plan: Plan, name: str) -> Buffer:
    """The buffer that takes the input `name`: a source, if the plan has one that stands for it."""
    buffers = {buffer.name: buffer for buffer in plan.buffers}
    is_second = name == "b" and any(buffers[first].is_written for first in buffers.keys() & {"a", "ab"})
    return (
        buffers.get("source_b" if is_second else "source", buffers[name]) if buffers[name].is_written else buffers[name]
    )


class Staged:
    """A plan's buffers and workspace in the device's memory. What no input fills is poison, or None if it may be.

    If `barely_aligned`, each address has just the alignment that the plan asks for; else that of an allocation.
    """

    def __init__(self, device: Device, plan: Plan, inputs: Arrays, barely_aligned: bool = False) -> None:
        self.memory, self.plan, self._barely_aligned = device.memory, plan, barely_aligned
        self._allocations: list[int] = []
        absent = {b.name for b in plan.buffers if b.optional and not b.is_written and b.name not in inputs}
        self.used = [b for b in plan.buffers if b.access != "unused" and not b.on_host and b.name not in absent]
        self.blocks = {buffer.name: self._guarded(buffer.nbytes, buffer.alignment) for buffer in self.used}
        self.workspace = self._guarded(plan.workspace_bytes, 1) + GUARD
        self.addresses: list[Any] = [
            self.blocks[b.name] + GUARD if b in self.used else inputs.get(b.name) for b in plan.buffers
        ]
        self.images: Arrays = {}
        self.load(inputs)

    def _guarded(self, size: int, alignment: int) -> int:
        self._allocations.append(start := self.memory.allocate(size + 2 * GUARD + 2 * alignment))
        return start + (alignment - start) % (2 * alignment) * self._barely_aligned

    def load(self, inputs: Arrays) -> None:
        self.images = {buffer.name: np.full(buffer.nbytes + 2 * GUARD, POISON, np.uint8) for buffer in self.used}
        for name, values in inputs.items():
            buffer = fed_buffer(self.plan, name)
            if not buffer.on_host:
                laid_out(buffer, self.images[buffer.name])[...] = values
        for name, image in self.images.items():
            self.memory.upload(self.blocks[name], image)

    def share(self, earlier: "Staged") -> None:
        """Use the buffers of the same names that an earlier plan has."""
        theirs = dict(zip((buffer.name for buffer in earlier.plan.buffers), earlier.addresses, strict=True))
        self.addresses = [theirs.get(b.name, own) for b, own in zip(self.plan.buffers, self.addresses, strict=True)]

    def run(self, stream: Any = None) -> None:
        self.plan(*self.addresses, workspace=self.workspace, stream=stream)

    def image_now(self, buffer: Buffer) -> Array:
        image = np.empty_like(self.images[buffer.name])
        self.memory.download(image, self.blocks[buffer.name])
        return image

    def outputs(self) -> Arrays:
        """The written buffers, once the default stream has got there."""
        return {buffer.name: laid_out(buffer, self.image_now(buffer)) for buffer in self.used if buffer.is_written}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        for address in self._allocations:
            self.memory.free(address)


def outputs_of(device: Device, plan: Plan, inputs: Arrays) -> Arrays:
    """Of one run."""
    with Staged(device, plan, inputs) as staged:
        staged.run()
        return staged.outputs()
