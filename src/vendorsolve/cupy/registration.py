"""Puts the leaves inside CuPy's own function objects, so that names which were imported earlier reach them too."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from types import FunctionType
from typing import Any

import cupy
import cupyx.scipy.linalg
import cupyx.scipy.sparse.linalg

from ..adapters import journal
from ..adapters.takeover import THREAD, PassOn, SwitchedOff, Tally, Undo, cuda_is_usable
from ..errors import Error
from . import leaves, sparse
from .running import FRAMEWORK

PLACES = (
    (cupy.linalg, leaves, "cholesky qr svd eigh eigvalsh eig eigvals solve inv det slogdet lstsq pinv"),
    (cupyx.scipy.linalg, leaves, "lu_factor lu lu_solve solve_triangular expm"),
    (cupyx.scipy.sparse.linalg, sparse, "spsolve splu"),
)
# CuPy's function, if it has it, and ours
LEAVES = {
    name: (getattr(theirs, name, None), getattr(ours, name)) for theirs, ours, names in PLACES for name in names.split()
}
# The array functions that end in each
SWITCHES: dict[str, tuple[str, ...]] = {name: (name,) for name in LEAVES}
SWITCHES |= {"svd": ("svd", "svdvals", "matrix_rank", "cond"), "inv": ("inv", "cond")}


def _relay(*args: Any, _vendorsolve: Callable[..., Any], **kwargs: Any) -> Any:
    """Its code runs with CuPy's globals, so its target is a default."""
    return _vendorsolve(*args, **kwargs)


def _answer(compute: Callable[..., Any], stock: Callable[..., Any], tally: Tally) -> Callable[..., Any]:
    def answer(*args: Any, **kwargs: Any) -> Any:
        try:
            if not tally.is_on or THREAD.is_in_stock:
                raise SwitchedOff
            results = compute(*args, **kwargs)
        except (PassOn, Error, cupy.cuda.memory.OutOfMemoryError) as error:  # what was allocated is freed after this
            tally.pass_on(error)
        else:
            tally.taken += 1
            return results
        return tally.stock(stock, *args, **kwargs)

    def timed(*args: Any, **kwargs: Any) -> Any:
        given = [part for each in (*args, *kwargs.values()) for part in (each if type(each) is tuple else [each])]
        index = cupy.cuda.runtime.getDevice()
        place = f"cuda:{index}" if cuda_is_usable() else None
        with journal.timing(tally.kind._replace(shapes=journal.shapes_of(given)), place, FRAMEWORK.stream(index)):
            return answer(*args, **kwargs)

    return timed if journal.FOLDER else answer


def _pass_on(*args: Any, **kwargs: Any) -> Any:
    raise PassOn("this CuPy gives it other parameters than are known")


def _parameters(function: Callable[..., Any]) -> list[tuple[str, Any]]:
    return [(name, parameter.default) for name, parameter in inspect.signature(function).parameters.items()]


def _redirect(function: Any, compute: Callable[..., Any], tally: Tally) -> Undo:
    code, keywords = function.__code__, function.__kwdefaults__
    stock = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    stock.__kwdefaults__ = keywords
    compute = compute if _parameters(compute) == _parameters(function) else _pass_on
    function.__signature__ = inspect.signature(function)
    function.__kwdefaults__ = {**(keywords or {}), "_vendorsolve": _answer(compute, stock, tally)}
    function.__code__ = _relay.__code__.replace(co_name=code.co_name)

    def undo() -> None:
        function.__code__, function.__kwdefaults__ = code, keywords
        del function.__signature__

    return undo


def replace(device: str, tallies: dict[str, Tally]) -> Undo:
    undos = ExitStack()
    if device == "cuda" and not cupy.cuda.runtime.is_hip:
        for name, (function, compute) in LEAVES.items():
            if isinstance(function, FunctionType) and not function.__closure__:
                undos.callback(_redirect(function, compute, tallies[name]))
    return undos.close
