"""From tensors to their results. A small call is bound by the host, so each line here costs a part of its time."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import Any

import torch

from ..adapters.formulas import Formula
from ..adapters.frameworks import PyTorch, instance_of
from ..adapters.portions import FEW_REPORTS
from ..adapters.strict import Portions

Tensors = Sequence[Any]

FRAMEWORK = instance_of(PyTorch)

PORTIONS = Portions(FRAMEWORK)


def shape_like(out: Any, shape: Sequence[int], strides: Sequence[int]) -> None:
    """Gives an `out` that has no elements the result's shape, in its own storage, as PyTorch does."""
    extent = prod(shape) and 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    out.resize_(extent).as_strided_(shape, strides)


def _fit(into: Tensors, allocations: Sequence[tuple[Any, ...]], tensors: Tensors) -> list[Any] | None:
    """The results, if a plan can write all of `into` where they lie. The rest, such as `info`, are allocated."""
    for out, (shape, dtype, strides, device) in zip(into, allocations, strict=False):
        is_laid_out = out.shape == shape and out.stride() == strides
        if out.dtype != dtype or out.device != device or out.is_conj() or out.is_neg():
            return None
        if (out.numel() and not is_laid_out) or any(torch._C._is_alias_of(out, given) for given in tensors):
            return None
    for out, (shape, _, strides, _) in zip(into, allocations, strict=False):
        if not out.numel():
            shape_like(out, shape, strides)
    return [*into, *(FRAMEWORK.empty(*allocation) for allocation in allocations[len(into) :])]


def run(formula: Formula, options: tuple[Hashable, ...], into: Tensors, *tensors: Any) -> Tensors:
    """The formula's results. The first of them are `into`, if those suit."""
    # Tracing and autograd are above this in the dispatcher, so the key is quicker to make than `PyTorch.key`.
    keys = [(t.dtype, t.shape, t.stride(), t.device, t.is_conj() or t.is_neg(), False) for t in tensors]
    portion = PORTIONS.find(formula, options, keys, tensors[0])
    return portion.follow(tensors, None, _fit(into, portion.allocations, tensors) if into else None)[0]


def reports(info: Any) -> set[int]:
    """The values in `info` other than 0. It waits for the stream; a graph cannot, so there it finds none."""
    if FRAMEWORK.is_capturing(info):
        return set()
    count = info.numel()
    if count == 1:
        return {info.item()} - {0}
    if count <= FEW_REPORTS:
        info = info.cpu()
    return set(info.unique().tolist()) - {0} if info.count_nonzero().item() else set()
