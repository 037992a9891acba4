"""Makes CuPy's own solvers run here, on its memory pool and its current stream."""

from collections.abc import Iterable

import cupy

from ..adapters.takeover import Calls, Installation, Takeover
from .registration import SWITCHES, replace

__all__ = ["calls", "install", "uninstall"]

TESTED = ("14.2",)

_takeover = Takeover("CuPy", cupy.__version__, TESTED, SWITCHES, replace)


def install(
    devices: Iterable[str] = ("cuda",), only: Iterable[str] | None = None, skip: Iterable[str] = ()
) -> Installation:
    """Take over `cupy.linalg`, `cupyx.scipy.linalg`, and the sparse `spsolve` and `splu`, however they were imported.

    `only` and `skip` have names of `vendorsolve.linalg`, such as "svd", and replace an earlier choice. Without them,
    calling it again changes nothing. The result is also a context manager, which undoes this call.
    """
    return _takeover.install(devices, only, skip)


def uninstall() -> None:
    """Put CuPy back as it was."""
    _takeover.uninstall()


def calls() -> dict[str, Calls]:
    """For each of CuPy's functions, how many of this process's calls were taken, and how many passed on."""
    return _takeover.calls()
