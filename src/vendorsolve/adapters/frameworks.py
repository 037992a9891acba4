"""What the adapter needs of NumPy, PyTorch and CuPy. Each is imported only once one of its arrays is given."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..errors import ArgumentError
from ..runtime.arrays import refuse_tracing
from ..runtime.dtypes import DType
from .conventions import Shape

FOR_SPARSE = "For a sparse system, call vendorsolve.linalg.spsolve or splu; for anything else, pass"


class Form(NamedTuple):
    """All that a plan depends on in an array."""

    dtype: DType | str
    shape: Shape
    strides: Shape | None  # in elements; None if its memory cannot be read as it is
    device: str


class Framework(ABC):
    name: str
    xp: Any

    @abstractmethod
    def key(self, array: Any) -> Hashable:
        """What `form` needs, found as quickly as can be: a tuple that starts with the dtype and the shape."""

    @abstractmethod
    def form(self, name: str, key: Any) -> Form: ...

    @abstractmethod
    def address(self, array: Any) -> int: ...

    @abstractmethod
    def allocation(self, shape: Shape, dtype: DType, transposed: bool, device: str) -> tuple[Any, ...]:
        """The arguments of `empty`. With `transposed`, the matrices are column-major."""

    def empty(self, shape: Shape, dtype: Any, transposed: Any, device: Any) -> Any:
        if transposed:
            return self.xp.empty((*shape[:-2], shape[-1], shape[-2]), dtype).swapaxes(-1, -2)
        return self.xp.empty(shape, dtype)

    def packed(self, array: Any, shape: Shape, dtype: DType) -> Any:
        return self.xp.broadcast_to(array, shape).astype(dtype, order="C")

    def on_device_of(self, array: Any) -> AbstractContextManager[Any]:
        """For the library's own operations."""
        return nullcontext()

    def stream(self, index: int) -> int:
        return 0

    def is_capturing(self, array: Any) -> bool:
        return False

    def on_host(self, array: Any) -> Any:
        return array

    def new_stream(self, index: int) -> Any:
        raise NotImplementedError

    def fork(self, side: Any, index: int) -> int:
        """Makes a stream from `new_stream` wait for the current one, and returns its address."""
        raise NotImplementedError

    def join(self, side: Any, index: int) -> None:
        raise NotImplementedError


def _in_elements(strides: Sequence[int], dtype: DType) -> Shape | None:
    size = max(dtype.itemsize, 1)
    return None if any(stride % size for stride in strides) else tuple(stride // size for stride in strides)


class NumPy(Framework):
    name, xp = "NumPy", np

    def key(self, array: Any) -> Hashable:
        return array.dtype, array.shape, array.strides, array.flags.aligned

    def form(self, name: str, key: Any) -> Form:
        dtype, shape, strides, is_aligned = key
        return Form(dtype, shape, _in_elements(strides, dtype) if is_aligned else None, "cpu")

    def address(self, array: Any) -> int:
        address: int = array.__array_interface__["data"][0]
        return address

    def allocation(self, shape: Shape, dtype: DType, transposed: bool, device: str) -> tuple[Any, ...]:
        return shape, dtype, transposed, None

    def on_device_of(self, array: Any) -> AbstractContextManager[Any]:
        return np.errstate(all="ignore")  # as on a GPU, a singular matrix is no cause for a warning


class CuPy(NumPy):
    name = "CuPy"

    def __init__(self) -> None:
        self.xp = sys.modules["cupy"]
        self._kind = "hip" if self.xp.cuda.runtime.is_hip else "cuda"

    def key(self, array: Any) -> Hashable:
        return array.dtype, array.shape, array.strides, array.data.device_id

    def form(self, name: str, key: Any) -> Form:
        dtype, shape, strides, index = key
        return Form(dtype, shape, _in_elements(strides, dtype), f"{self._kind}:{index}")

    def address(self, array: Any) -> int:
        address: int = array.data.ptr
        return address

    def on_device_of(self, array: Any) -> AbstractContextManager[Any]:
        device: AbstractContextManager[Any] = array.device
        return device

    def stream(self, index: int) -> int:
        stream: int = self.xp.cuda.get_current_stream(index).ptr
        return stream

    def is_capturing(self, array: Any) -> bool:
        return self._kind == "cuda" and bool(self.xp.cuda.get_current_stream(array.data.device_id).is_capturing())

    def on_host(self, array: Any) -> Any:
        return array.get()

    def new_stream(self, index: int) -> Any:
        with self.xp.cuda.Device(index):
            return self.xp.cuda.Stream(non_blocking=True)

    def fork(self, side: Any, index: int) -> int:
        with self.xp.cuda.Device(index):
            side.wait_event(self.xp.cuda.get_current_stream().record())
        return int(side.ptr)

    def join(self, side: Any, index: int) -> None:
        with self.xp.cuda.Device(index):
            self.xp.cuda.get_current_stream().wait_event(side.record())


class PyTorch(Framework):
    name = "PyTorch"

    def __init__(self) -> None:
        self.xp = torch = sys.modules["torch"]
        self._forward_mode = torch.autograd.forward_ad
        # The public way to the stream takes longer than a small plan's run.
        self._raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)

    def key(self, array: Any) -> Hashable:
        refuse_tracing(self.xp)
        needs_gradient = array.requires_grad and self.xp.is_grad_enabled()
        strides = array.stride() if array.layout is self.xp.strided else None
        if strides is not None and getattr(self._forward_mode, "_current_level", 0) >= 0:
            needs_gradient = needs_gradient or self._forward_mode.unpack_dual(array).tangent is not None
        return array.dtype, array.shape, strides, array.device, array.is_conj() or array.is_neg(), needs_gradient

    def form(self, name: str, key: Any) -> Form:
        dtype, shape, strides, device, is_lazy, needs_gradient = key
        if needs_gradient:
            raise ArgumentError(
                f"{name} needs gradients, and vendorsolve.linalg has none; pass {name}.detach(), "
                "or call vendorsolve.torch.install() and use torch.linalg"
            )
        if strides is None:
            raise ArgumentError(f"{name} is sparse; it must be a strided tensor. {FOR_SPARSE} {name}.to_dense()")
        if device.type not in ("cpu", "cuda"):
            raise ArgumentError(f"{name} is on {device}; it must be on the CPU or a GPU. Pass {name}.cpu()")
        place = "cpu" if device.type == "cpu" else f"{'hip' if self.xp.version.hip else 'cuda'}:{device.index}"
        text = str(dtype).removeprefix("torch.")
        known = np.dtype(text) if text in np.sctypeDict and text != "bfloat16" else text
        return Form(known, tuple(shape), None if is_lazy else strides, place)

    def address(self, array: Any) -> int:
        try:
            address: int = array.data_ptr()
        except RuntimeError as error:
            raise ArgumentError(f"a tensor has no memory of its own, as under torch.vmap: {error}") from None
        return address

    def allocation(self, shape: Shape, dtype: DType, transposed: bool, device: str) -> tuple[Any, ...]:
        stored = (*shape[:-2], shape[-1], shape[-2]) if transposed else shape
        template = self.xp.empty(stored, device="meta")
        strides = (template.mT if transposed else template).stride()
        return shape, getattr(self.xp, dtype.name), strides, self.xp.device(device.replace("hip", "cuda"))

    def empty(self, shape: Shape, dtype: Any, strides: Any, device: Any) -> Any:
        return self.xp.empty_strided(shape, strides, dtype=dtype, device=device)

    def packed(self, array: Any, shape: Shape, dtype: DType) -> Any:
        return self.xp.empty(shape, dtype=getattr(self.xp, dtype.name), device=array.device).copy_(array)

    def stream(self, index: int) -> int:
        stream: int = self._raw_stream(index) if self._raw_stream else self.xp.cuda.current_stream(index).cuda_stream
        return stream

    def is_capturing(self, array: Any) -> bool:
        return bool(array.is_cuda and self.xp.cuda.is_current_stream_capturing())

    def on_host(self, array: Any) -> Any:
        return array.numpy(force=True)

    def new_stream(self, index: int) -> Any:
        return self.xp.cuda.Stream(index)

    def fork(self, side: Any, index: int) -> int:
        side.wait_stream(self.xp.cuda.current_stream(index))
        return int(side.cuda_stream)

    def join(self, side: Any, index: int) -> None:
        self.xp.cuda.current_stream(index).wait_stream(side)


@cache
def instance_of(kind: type[Framework]) -> Framework:
    return kind()


_KINDS: dict[tuple[str, str], type[Framework]] = {
    ("numpy", "ndarray"): NumPy,
    ("cupy", "ndarray"): CuPy,
    ("torch", "Tensor"): PyTorch,
}


@lru_cache(maxsize=64)
def framework_of(cls: type) -> Framework | None:
    for base in cls.__mro__:
        if kind := _KINDS.get((base.__module__.partition(".")[0], base.__name__)):
            return instance_of(kind)
    return None


def _instead(name: str, value: Any) -> str:
    """What to do with an array of another kind."""
    if type(value).__module__.startswith("jax"):
        return ". For JAX's, call vendorsolve.jax"
    if hasattr(value, "tocsr"):
        return f". {FOR_SPARSE} {name}.toarray()"
    if hasattr(value, "__cuda_array_interface__"):
        return f". Pass cupy.asarray({name}) or torch.as_tensor({name}, device='cuda'), which copy nothing"
    if hasattr(value, "__dlpack__"):
        return f". Pass from_dlpack({name}) of one of them, which copies nothing"
    return f". Pass numpy.asarray({name})" if hasattr(value, "__array__") else ""


def as_arrays(names: Sequence[str], values: Sequence[Any]) -> tuple[Framework, list[Any]]:
    """Lists and numbers count as NumPy's."""
    arrays, owners = [], []
    for name, value in zip(names, values, strict=True):
        if isinstance(value, list | tuple | int | float | complex | np.generic):
            try:
                value = np.asarray(value)
            except (ValueError, TypeError, RuntimeError) as error:
                raise ArgumentError(f"{name} is a {type(value).__name__} that is no array: {error}") from None
        cls: type = type(value)
        if not (owner := framework_of(cls)):
            hint = _instead(name, value)
            raise ArgumentError(f"{name} is a {cls.__name__}; it must be an array of NumPy, PyTorch or CuPy{hint}")
        arrays.append(value)
        owners.append(owner)
    if len(set(owners)) > 1:
        listed = " and ".join(f"{name} is {owner.name}'s" for name, owner in zip(names, owners, strict=True))
        raise ArgumentError(f"{listed}; the arrays must be of one library. Convert with its asarray or from_dlpack")
    return owners[0], arrays
