"""Makes JAX's own solvers run here."""

from collections.abc import Iterable

import jax

from ..adapters.takeover import Calls, Installation, Takeover
from .leaves import SWITCHES
from .registration import replace

TESTED = ("0.10", "0.11", "0.12")

_takeover = Takeover("JAX", jax.__version__, TESTED, SWITCHES, replace)


def install(
    devices: Iterable[str] = ("cuda",), only: Iterable[str] | None = None, skip: Iterable[str] = ()
) -> Installation:
    """Take over `jnp.linalg`, `jax.scipy.linalg` and `lax.linalg` on those devices; "cpu" is allowed.

    `only` and `skip` have names of `vendorsolve.linalg`, such as "svd", and replace an earlier choice. Without them,
    calling it again changes nothing. The result is also a context manager, which undoes this call.
    """
    return _takeover.install(devices, only, skip)


def uninstall() -> None:
    """Put JAX back as it was."""
    _takeover.uninstall()


def calls() -> dict[str, Calls]:
    """For each of JAX's primitives, how often it was taken, and how often passed on, as this process compiled it."""
    return _takeover.calls()
