"""Finds and loads the vendors' shared libraries, each on its first use."""

import ctypes
import importlib.util
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from .. import _ffi
from ..errors import LibraryNotFoundError

CUDA_INSTALL = 'pip install "vendorsolve[cu13]" (or [cu12], for a driver older than 580 or a V100 or older card)'
# Installing [cu12] beside [cu13] is not enough: the newer libraries are found first.
SWITCH_TO_CUDA_12 = (
    "pip uninstall nvidia-cublas nvidia-cuda-nvrtc nvidia-cudnn-cu13 nvidia-cusolver nvidia-cusparse nvidia-nvjitlink, "
    'and then pip install "vendorsolve[cu12]"; a PyTorch, CuPy or JAX beside it must be a CUDA 12 build too'
)
ROCM_INSTALL = 'pip install "vendorsolve[rocm]", and ROCm 6.2 or later: as wheels, in /opt/rocm or in ROCM_PATH'


class Library:
    """A loaded library: the table of its functions' addresses."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._loaded = ctypes.CDLL(path, ctypes.RTLD_LOCAL)
        self._addresses: dict[str, int | None] = {}

    def find(self, symbol: str) -> int | None:
        """The function's address, or None if this version of the library lacks it."""
        if symbol not in self._addresses:
            function = getattr(self._loaded, symbol, None)
            self._addresses[symbol] = function and ctypes.cast(function, ctypes.c_void_p).value
        return self._addresses[symbol]


def find_nvidia(name: str) -> str:
    """Pathfinder takes a copy that is already loaded, and loads what a library needs from beside it."""
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib
    except ImportError as error:
        raise LibraryNotFoundError(f"lib{name} needs the package cuda-pathfinder: {CUDA_INSTALL}") from error
    try:
        return str(load_nvidia_dynamic_lib(name).abs_path)
    except (RuntimeError, OSError) as error:
        raise LibraryNotFoundError(
            f"lib{name}.so is not in NVIDIA's wheels, the loader's path or CUDA_HOME: {CUDA_INSTALL}\n{error}"
        ) from error


def find_amd(*names: str) -> str:
    """By hip-python's own search, so that both use one runtime. `names` are the file's, and then the wheels' for it."""
    try:
        from rocm.bindings.util.paths import get_library_path
    except ImportError as error:
        raise LibraryNotFoundError(f"lib{names[0]} needs the package hip-python: {ROCM_INSTALL}") from error
    for name in names:
        with suppress(OSError):  # the wheel that should hold it is missing
            if os.path.isabs(path := os.fsdecode(get_library_path(name))):
                return path
    return f"lib{names[0]}.so"


def find_openblas() -> str:
    """Importing scipy_openblas32 would load it globally, and a SciPy imported later would bind to that copy."""
    spec = importlib.util.find_spec("scipy_openblas32")
    for path in Path(spec.origin).parent.glob("lib/libscipy_openblas*") if spec and spec.origin else ():
        return str(path)
    raise LibraryNotFoundError('libscipy_openblas is not in any wheel: pip install "scipy-openblas32>=0.3.34"')


_AMD_FILES = {
    "hip": ["amdhip64"],
    "miopen": ["MIOpen", "miopen"],
    **{name: [name] for name in ("hiprtc", "hipsparse", "rocblas", "rocsolver")},
}
_FINDERS: dict[str, Callable[[], str]] = {
    "cblas": find_openblas,
    "cublas": partial(find_nvidia, "cublas"),
    "cuda": lambda: "libcuda.so.1",
    "cudnn": partial(find_nvidia, "cudnn"),
    "cusolver": partial(find_nvidia, "cusolver"),
    "cusparse": partial(find_nvidia, "cusparse"),
    "host": lambda: _ffi.__file__,
    "lapack": find_openblas,
    **{name: partial(find_amd, *files) for name, files in _AMD_FILES.items()},
}
_REMEDIES = {"cuda": f"install NVIDIA's driver, and then {CUDA_INSTALL}", **dict.fromkeys(_AMD_FILES, ROCM_INSTALL)}


@cache
def load(name: str) -> Library:
    path = _FINDERS[name]()
    try:
        return Library(path)
    except OSError as error:
        raise LibraryNotFoundError(
            f"{path} cannot be loaded ({error}): {_REMEDIES.get(name, 'reinstall it')}"
        ) from error
