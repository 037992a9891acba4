"""Makes PyTorch's own solvers run here, with autograd, `vmap`, `torch.compile` and CUDA graphs."""

from collections.abc import Iterable

import torch

from ..adapters.takeover import Calls, Installation, Takeover
from .leaves import SWITCHES
from .registration import replace
from .sparse import spsolve

__all__ = ["calls", "install", "spsolve", "uninstall"]

TESTED = ("2.11", "2.12", "2.13", "2.14", "2.15", "2.16")

_takeover = Takeover("PyTorch", torch.__version__, TESTED, SWITCHES, replace)


def install(
    devices: Iterable[str] = ("cuda",), only: Iterable[str] | None = None, skip: Iterable[str] = ()
) -> Installation:
    """Take over `torch.linalg` and its older relatives on those devices; "cpu" is allowed.

    `only` and `skip` have names of `vendorsolve.linalg`, such as "svd", and replace an earlier choice. Without them,
    calling it again changes nothing. The result is also a context manager, which undoes this call.
    """
    return _takeover.install(devices, only, skip)


def uninstall() -> None:
    """Put PyTorch back as it was."""
    _takeover.uninstall()


def calls() -> dict[str, Calls]:
    """For each of PyTorch's operations, how many of this process's calls were taken, and how many passed on."""
    return _takeover.calls()
