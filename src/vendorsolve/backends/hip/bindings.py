"""hip-python's modules, each ready for any thread."""

import importlib
import threading
from functools import cache
from typing import Any

from ...runtime import libraries

_FIRST_CALLS = {"hip": "hipRuntimeGetVersion", "hiprtc": "hiprtcVersion"}
_opening = threading.Lock()


@cache
def bindings(name: str = "hip") -> Any:
    """hip-python 10.0 opens a library in its first call, and two threads that both get there can fail."""
    libraries.load(name)  # which also shows that hip-python is there
    module = importlib.import_module(f"rocm.bindings.{name}")
    with _opening:
        getattr(module, _FIRST_CALLS[name])()
    return module
