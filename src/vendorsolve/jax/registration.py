"""Puts the leaves in place of JAX's lowering rules. Only this file reads JAX's private tables."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from math import prod
from typing import Any

import jax
from jax.interpreters import batching, mlir

from ..adapters import journal
from ..adapters.takeover import THREAD, PassOn, SwitchedOff, Tally, Undo, cuda_is_usable
from ..errors import UnsupportedError
from .leaves import LEAVES, Leaf
from .primitive import one_at_a_time
from .requests import labelling

_batching: set[str] = set()  # the platforms for whose sake `cholesky_update` has a batching rule


def _lowered(leaf: Leaf, platform: str, context: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
    first, lengths = context.avals_in[0], [length for operand in context.avals_in for length in operand.shape]
    if context.module_context.lowering_parameters.for_export:  # it must run where vendorsolve is not installed
        raise PassOn("the program is being exported")
    if first.dtype not in leaf.dtypes:
        raise PassOn("its dtype is not supported")
    if not all(isinstance(length, int) and length for length in lengths):
        raise PassOn("an array is empty, or its shape is symbolic")
    if platform == "cuda" and not cuda_is_usable():
        raise PassOn("NVIDIA's libraries were not found")
    known = inspect.signature(leaf.compute).parameters.keys()
    if parameters.keys() - known:
        raise PassOn("it has a parameter of a newer JAX")
    parameters = parameters | dict.fromkeys(known & {"platform"}, platform)
    if platform == "cuda" and prod(first.shape[: -leaf.rank]) == 1 and leaf.is_no_quicker_alone(*context.avals_in):
        raise PassOn("JAX is as quick at this size")
    function: Callable[..., Any] = partial(leaf.compute, **parameters)
    for _ in range(first.ndim - leaf.rank):
        function = jax.vmap(function)
    # A local `jax.enable_x64` has ended by the time that its operations are lowered.
    with jax.enable_x64(True) if first.dtype.name in ("float64", "complex128") else nullcontext():
        return mlir.lower_fun(function, multiple_results=True)(context, *operands)


def _missing(name: str, platform: str, *_: Any, **__: Any) -> Any:
    raise NotImplementedError(f"JAX has no {name} on {platform}, and vendorsolve does not take this call")


def _rule(leaf: Leaf, platform: str, stock: Callable[..., Any], tally: Tally) -> Callable[..., Any]:
    def rule(context: Any, *operands: Any, **parameters: Any) -> Any:
        kind = tally.kind._replace(shapes=journal.shapes_of(context.avals_in))
        try:
            if not tally.is_on or THREAD.is_in_stock:
                raise SwitchedOff
            with labelling(kind):
                results = _lowered(leaf, platform, context, operands, parameters)
        except PassOn as error:
            tally.passed_on += 1
            journal.add(kind._replace(reason=str(error)))
            return tally.stock(stock, context, *operands, **parameters)
        tally.taken += 1
        return results

    return rule


def _update_batch(tally: Tally, operands: tuple[Any, ...], axes: tuple[int | None, ...]) -> tuple[Any, int]:
    """JAX's `cholesky_update` takes no batch, so under `vmap` it becomes our own primitive, which does."""
    if operands[0].dtype not in LEAVES["cholesky_update"].dtypes:
        return one_at_a_time(jax.lax.linalg.cholesky_update, operands, axes), 0
    tally.taken += 1
    with labelling(tally.kind._replace(shapes=journal.shapes_of(operands))):
        return jax.vmap(LEAVES["cholesky_update"].compute, tuple(axes))(*operands)[0], 0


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
    update = primitives.get("cholesky_update")
    lacks_batching = update and (_batching or update not in batching.fancy_primitive_batchers)
    is_batched_here = lacks_batching and tallies["cholesky_update"].is_on
    if is_batched_here:
        _batching.add(platform)
        batching.primitive_batchers[update] = partial(_update_batch, tallies["cholesky_update"])
    jax.clear_caches()

    def undo() -> None:
        _batching.discard(platform)
        if is_batched_here and not _batching:
            del batching.primitive_batchers[update]
        for primitive in primitives.values():
            del entries[primitive]
        entries.update(before)
        jax.clear_caches()

    return undo
