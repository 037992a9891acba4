"""Puts the leaves in place of JAX's lowering rules. Only this file reads JAX's private tables."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from math import prod
from typing import Any

import jax
from jax.interpreters import mlir

from ..adapters.takeover import PassOn, Tally, Undo, cuda_is_usable
from ..errors import UnsupportedError
from ..runtime.dtypes import NAMES, real_of
from .leaves import LEAVES, Leaf


def _lowered(leaf: Leaf, platform: str, context: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
    first, lengths = context.avals_in[0], [length for operand in context.avals_in for length in operand.shape]
    # An exported program must run where vendorsolve is not installed.
    if context.module_context.lowering_parameters.for_export or first.dtype not in NAMES:
        raise PassOn
    if not all(isinstance(length, int) and length for length in lengths) or (
        platform == "cuda" and not cuda_is_usable()
    ):
        raise PassOn
    known = inspect.signature(leaf.compute).parameters.keys()
    if parameters.keys() - known:  # of a newer JAX
        raise PassOn
    parameters = parameters | dict.fromkeys(known & {"platform"}, platform)
    if platform == "cuda" and prod(first.shape[: -leaf.rank]) == 1 and leaf.is_no_quicker_alone(*context.avals_in):
        raise PassOn
    function: Callable[..., Any] = partial(leaf.compute, **parameters)
    for _ in range(first.ndim - leaf.rank):
        function = jax.vmap(function)
    # A local `jax.enable_x64` has ended by the time that its operations are lowered.
    with jax.enable_x64(True) if real_of(first.dtype).itemsize == 8 else nullcontext():
        return mlir.lower_fun(function, multiple_results=True)(context, *operands)


def _missing(name: str, platform: str, *_: Any, **__: Any) -> Any:
    raise NotImplementedError(f"JAX has no {name} on {platform}, and vendorsolve does not take this call")


def _rule(leaf: Leaf, platform: str, stock: Callable[..., Any], tally: Tally) -> Callable[..., Any]:
    def rule(context: Any, *operands: Any, **parameters: Any) -> Any:
        try:
            results = _lowered(leaf, platform, context, operands, parameters)
        except PassOn:
            tally.passed_on += 1
            return stock(context, *operands, **parameters)
        tally.taken += 1
        return results

    return rule


def replace(platform: str, tallies: dict[str, Tally]) -> Undo:
    try:
        from jax._src.interpreters.mlir import _lowerings, _platform_specific_lowerings
        from jax._src.lax import linalg
        from jax.experimental.sparse import linalg as sparse

        entries, defined = _platform_specific_lowerings[platform], vars(linalg) | vars(sparse)
        primitives = {name: defined[f"{name}_p"] for name in LEAVES if f"{name}_p" in defined}
        found = {name: entries.get(each) or _lowerings.get(each) for name, each in primitives.items()}
        stock = {name: entry.rule if entry else partial(_missing, name, platform) for name, entry in found.items()}
    except (ImportError, AttributeError, KeyError) as error:
        raise UnsupportedError(f"install() cannot find the lowering rules of JAX {jax.__version__}: {error}") from None
    before = {primitive: entries[primitive] for primitive in primitives.values() if primitive in entries}
    for name, primitive in primitives.items():
        mlir.register_lowering(primitive, _rule(LEAVES[name], platform, stock[name], tallies[name]), platform)
    jax.clear_caches()

    def undo() -> None:
        for primitive in primitives.values():
            del entries[primitive]
        entries.update(before)
        jax.clear_caches()

    return undo
