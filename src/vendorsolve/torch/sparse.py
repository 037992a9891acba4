"""Sparse solves with derivatives. Two operators run the plans, and name their analysis by its digest."""

from typing import Any

import numpy as np
import torch

from ..adapters.matrices import analysis_and_values
from ..adapters.sparse import Systems, check_shapes
from ..analysis.result import Analysis, checked_analysis, living_analysis
from ..errors import ArgumentError
from .running import FRAMEWORK

ADJOINT = {"N": "C", "C": "N"}


def _operator(schema: str, compute: Any, fake: Any) -> Any:
    name, _, rest = schema.partition("(")
    operator = torch.library.custom_op(f"vendorsolve::{name}", compute, mutates_args=(), schema=f"({rest}")
    operator.register_fake(fake)
    return operator


def _factor(values: Any, digest: str) -> Any:
    systems = Systems.of(FRAMEWORK, living_analysis(digest), values.detach())
    return systems.factor(check=True).reshape(_like_factors(values.to("meta"), digest).shape)


def _like_factors(values: Any, digest: str) -> Any:
    return values.new_empty(*values.shape[:-1], living_analysis(digest).structure.length)


def _solve(values: Any, factors: Any, b: Any, digest: str, trans: str) -> Any:
    systems = Systems.of(FRAMEWORK, living_analysis(digest), values.detach(), b.detach())
    return systems.solve(b.detach(), systems.packed(factors, factors.shape[-1]), trans).contiguous()


def _like_solution(values: Any, factors: Any, b: Any, digest: str, trans: str) -> Any:
    return b.new_empty(*torch.broadcast_shapes(values.shape[:-1], b.shape[:-2]), *b.shape[-2:])


def _entries(digest: str, device: Any) -> Any:
    """The five arrays of `Entries`, as rows."""
    s = living_analysis(digest).structure
    return s.once((torch, device), lambda: torch.as_tensor(np.stack(s.entries[1:]), device=device)).clone()


def _like_entries(digest: str, device: Any) -> Any:
    return torch.empty(5, len(living_analysis(digest).structure.entries.rows), dtype=torch.int64, device=device)


factor = _operator("sparse_factor(Tensor values, str digest) -> Tensor", _factor, _like_factors)
solve = _operator(
    "sparse_solve(Tensor values, Tensor factors, Tensor b, str digest, str trans) -> Tensor", _solve, _like_solution
)
entries = _operator("sparse_entries(str digest, Device device) -> Tensor", _entries, _like_entries)


def _batched(operator: Any, info: Any, axes: Any, *arguments: Any) -> tuple[Any, int]:
    """All tensors have as many batch dimensions, so a new first one lines up."""
    fronted = [
        each if isinstance(each, str) else each[None] if axis is None else each.movedim(axis, 0)
        for each, axis in zip(arguments, axes, strict=True)
    ]
    return operator(*fronted), 0


factor.register_vmap(lambda *arguments: _batched(factor, *arguments))
solve.register_vmap(lambda *arguments: _batched(solve, *arguments))


def _as_entries(numbers: Any, is_conjugated: Any, is_real: Any) -> Any:
    """From values to entries. It is its own adjoint."""
    if not numbers.is_complex():
        return numbers
    return torch.complex(numbers.real, numbers.imag * (1 - 2 * is_conjugated - is_real))


class Solve(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(values: Any, factors: Any, b: Any, digest: str, trans: str) -> Any:
        return solve(values, factors, b, digest, trans)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        values, factors, b, ctx.digest, ctx.trans = inputs
        ctx.b_shape = b.shape
        ctx.save_for_backward(values, factors, output)

    @staticmethod
    def backward(ctx: Any, of_x: Any) -> Any:
        values, factors, x = ctx.saved_tensors
        of_b, of_values = _solver().apply(values, factors, of_x, ctx.digest, ADJOINT[ctx.trans]), None
        if ctx.needs_input_grad[0]:
            rows, cols, sources, *flags = entries(ctx.digest, x.device).unbind()
            left, right = (of_b, x) if ctx.trans == "N" else (x, of_b)
            of_entries = _as_entries(-(left[..., rows, :] * right[..., cols, :].conj()).sum(-1), *flags)
            of_entries = of_entries.sum_to_size(*values.shape[:-1], of_entries.shape[-1])
            of_values = torch.zeros_like(values).index_add(-1, sources, of_entries)
        return of_values, None, of_b.sum_to_size(ctx.b_shape), None, None


class EagerSolve(Solve):
    """With the forward mode, which `torch.compile` refuses in any function."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        Solve.setup_context(ctx, inputs, output)
        ctx.save_for_forward(*inputs[:2], output)
        ctx.analysis = living_analysis(ctx.digest)  # so that it lives until the backward pass

    @staticmethod
    def jvp(ctx: Any, of_values: Any, _: Any, of_b: Any, *__: Any) -> Any:
        values, factors, x = ctx.saved_tensors
        rows, cols, sources, *flags = entries(ctx.digest, x.device).unbind()
        change = _as_entries(of_values[..., sources], *flags)[..., None]
        rows, cols, change = (rows, cols, change) if ctx.trans == "N" else (cols, rows, change.conj())
        product = torch.zeros_like(x).index_add(-2, rows, change * x[..., cols, :])
        return EagerSolve.apply(values, factors, of_b - product, ctx.digest, ctx.trans)


def _solver() -> Any:
    return Solve if torch.compiler.is_compiling() else EagerSolve


def spsolve(analysis: Analysis, values: Any, b: Any) -> Any:
    """`vendorsolve.linalg.spsolve`, with derivatives in `values` (..., nnz) and `b`, `vmap` and `torch.compile`.

    The backward pass reuses the factors. Outside a graph it waits, and raises `LinAlgError` for a singular matrix.
    """
    digest = checked_analysis(analysis).digest
    for name, tensor in (("values", values), ("b", b)):
        if not isinstance(tensor, torch.Tensor):
            raise ArgumentError(f"{name} is a {type(tensor).__name__}; it must be a tensor")
    if not torch.compiler.is_compiling():
        check_shapes(analysis, tuple(values.shape), tuple(b.shape))
    dtype = torch.promote_types(values.dtype, b.dtype)
    dtype = dtype if dtype.is_floating_point or dtype.is_complex else torch.float64
    values, columns = values.to(dtype), (b[:, None] if b.ndim == 1 else b).to(dtype)
    depth = max(values.ndim - 1, columns.ndim - 2)
    values, columns = values[(None,) * (depth + 1 - values.ndim)], columns[(None,) * (depth + 2 - columns.ndim)]
    x = _solver().apply(values, factor(values.detach(), digest), columns, digest, "N")
    return x[..., 0] if b.ndim == 1 else x


def spsolve_leaf(a: Any, b: Any, *, left: bool = True) -> Any:
    """`torch.sparse.spsolve`. It is made of operators that have derivatives, and so has them too."""
    if not left:
        return spsolve_leaf(a.mT, b.mT if b.ndim > 1 else b).transpose(-1, -min(b.ndim, 2))
    analysis, values = analysis_and_values(a, None, "lu")
    if values.requires_grad or b.requires_grad or torch.autograd.forward_ad._current_level >= 0:
        return spsolve(analysis, values, b)
    return Systems.of(FRAMEWORK, analysis, values, b).solve(b)
