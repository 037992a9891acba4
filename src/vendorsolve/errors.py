"""What vendorsolve raises. A singular or non-converged matrix is no error: it is reported in `info`."""

import re
import reprlib

_SHORT = reprlib.Repr()
_SHORT.maxother = 80


OUT_OF_MEMORY = "out of memory"
USE_SPAWN = "a process that was forked after the GPU was opened cannot use it; use spawn to start processes"
# What a status says in plain words. The driver is always started first, so only a fork leaves it uninitialised.
_CAUSES = {
    "OUT_OF_MEMORY|ALLOC_FAILED|OutOfMemory|memory_error": OUT_OF_MEMORY,
    "CUDA_ERROR_NOT_INITIALIZED": USE_SPAWN,
}


class Error(Exception):
    """The base of all that vendorsolve raises."""


class ArgumentError(Error, ValueError):
    """An argument is wrong. Nothing was enqueued, and no buffer was touched."""


class StructureError(ArgumentError):
    """A sparse matrix is singular whatever its values."""


class UnsupportedError(Error):
    """The request is sound, but this device or its libraries cannot carry it out."""


class LibraryNotFoundError(Error):
    """A library or driver is missing. The message says what was looked for, and how to install it."""


class VendorError(Error):
    """A vendor's routine failed."""

    def __init__(self, routine: str, status: str, detail: str = "") -> None:
        super().__init__(routine, status, detail)
        self.routine = routine
        self.status = status
        self.detail = detail or next((cause for words, cause in _CAUSES.items() if re.search(words, status)), "")

    def __str__(self) -> str:
        return f"{self.routine} failed with {self.status}" + (f": {self.detail}" if self.detail else "")


def shown(value: object) -> str:
    """A short form of anything that a caller may pass. Python refuses to print a huge integer."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"about {'-' * (value < 0)}2**{value.bit_length()}"
    try:
        return re.sub(r"\n\s*", " ", _SHORT.repr(value))
    except ValueError:
        return f"a huge {type(value).__name__}"


def refuse(name: str, value: object, rule: str) -> ArgumentError:
    return ArgumentError(f"{name} is {shown(value)}; it must be {rule}")
