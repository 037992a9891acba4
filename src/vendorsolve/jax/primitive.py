"""The one primitive that runs a plan: its shapes, its batching, and its lowering to a custom call.

Plain `ffi_call` gathers a sharded batch, and `custom_partitioning` misses the persistent cache. This does neither.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import sdy
from jax.interpreters import ad, batching, mlir, xla

import vendorsolve as vs

from .._ffi import ffi, lib
from ..ops.operation import WITH_PRIVATE
from ..planning.direct import DIRECT_OPERATIONS
from .requests import LABEL, StoredRequest

TARGET = "vendorsolve_run_v1"
LAUNCH_TARGET = "vendorsolve_launch_v1"  # which XLA may put in a CUDA graph with its neighbours
HANDLERS = {
    (TARGET, "cpu"): "vs_xla_on_cpu",
    (TARGET, "CUDA"): "vs_xla_on_cuda",
    (TARGET, "ROCM"): "vs_xla_on_hip",
    (LAUNCH_TARGET, "CUDA"): "vs_xla_launch_on_cuda",
}
MOST_BROADCAST_BYTES = 64 << 20  # of the copies of a matrix that a whole batch shares

Result = tuple[tuple[int, ...], Any]  # a shape without the batch, and a dtype

run_p = Primitive("vendorsolve_run")
run_p.multiple_results = True
run_p.def_impl(partial(xla.apply_primitive, run_p))


def run(request: StoredRequest, results: Sequence[Result], *operands: Any) -> list[Any]:
    request = request._replace(label=LABEL.get())
    outputs: list[Any] = run_p.bind(*operands, request=request, results=tuple(results), batch_dims=0)
    return outputs


def on_one_mesh(*arrays: Any) -> list[Any]:
    """A primitive's operands must share a mesh, and under `shard_map` vary over each axis that any of them does."""
    meshes = [jax.typeof(array).sharding.mesh for array in arrays]
    for shared in [mesh for mesh in meshes if mesh.explicit_axes][:1]:
        whole = jax.sharding.NamedSharding(shared, jax.sharding.PartitionSpec())
        arrays = tuple(
            jax.sharding.reshard(a, whole) if own.empty else a for a, own in zip(arrays, meshes, strict=True)
        )
    axes = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    lacking = [tuple(frozenset().union(*axes) - own) for own in axes]
    return [jax.lax.pcast(a, names, to="varying") if names else a for a, names in zip(arrays, lacking, strict=True)]


def _shapes(*operands: Any, request: StoredRequest, results: tuple[Result, ...], batch_dims: int) -> list[Any]:
    """The results are sharded as the operands' batch is."""
    first = operands[0]
    specs = [tuple(operand.sharding.spec)[:batch_dims] for operand in operands]
    batch = next((spec for spec in specs if any(spec)), specs[0])

    def result(shape: tuple[int, ...], dtype: Any) -> Any:
        sharding = first.sharding.update(spec=jax.sharding.PartitionSpec(*batch, *[None] * len(shape)))
        return first.update(shape=first.shape[:batch_dims] + shape, dtype=dtype, weak_type=False, sharding=sharding)

    return [result(*described) for described in results]


def _sharding_rule(operands: Sequence[Any], results: Sequence[Any], batch_dims: int) -> Any:
    """The batch's dimensions are shared by all; every other is a factor of its own, which must be whole."""
    sizes, fresh = list(operands[0].shape[:batch_dims]), count(batch_dims)

    def mapping(shape: tuple[int, ...]) -> Any:
        sizes.extend(shape[batch_dims:])
        factors = [*range(batch_dims), *(next(fresh) for _ in shape[batch_dims:])]
        return sdy.TensorMappingAttr.get([sdy.DimMappingAttr.get([factor]) for factor in factors])

    given, made = ([mapping(each.shape) for each in side] for side in (operands, results))
    whole = list(range(batch_dims, len(sizes)))
    return sdy.OpShardingRuleAttr.get(sizes, given, made, need_replication_factors=whole, is_custom=True)


def _lower(
    context: Any, *operands: Any, request: StoredRequest, results: tuple[Result, ...], batch_dims: int,
    is_on_cuda: bool = False,
) -> Any:  # fmt: skip
    if request.planner in DIRECT_OPERATIONS:
        context.module_context.add_keepalive(request)  # and so its analysis
    launch = request.as_one_launch() if is_on_cuda else None
    target, request = (LAUNCH_TARGET, launch) if launch else (TARGET, request)
    attributes = {
        "mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": str(batch_dims)}),
        "sdy.sharding_rule": _sharding_rule(context.avals_in, context.avals_out, batch_dims),
    }
    shared = {request.operands.index(name): at for at, name in enumerate(request.results) if name in request.operands}
    call = jax.ffi.ffi_lowering(target, operand_output_aliases=shared, extra_attributes=attributes)
    return call(context, *operands, batch_dims=np.int64(batch_dims), problem=request.dumps())


def one_at_a_time(function: Callable[..., Any], operands: Sequence[Any], axes: Sequence[int | None]) -> Any:
    """A batching rule for what has no batched plan. The results' batch is their first axis."""
    mapped = {at: jnp.moveaxis(operands[at], axis, 0) for at, axis in enumerate(axes) if axis is not None}
    return jax.lax.map(lambda each: function(*(each.get(at, whole) for at, whole in enumerate(operands))), mapped)


def _as_more_columns(
    b: Any, axis: int, factors: Sequence[Any], batch_dims: int, request: StoredRequest, results: Sequence[Result]
) -> tuple[Any, Any]:
    b = jnp.moveaxis(b, axis, -1)
    wide = b.reshape(*b.shape[:-2], b.shape[-2] * b.shape[-1])
    request = request._replace(sizes=(request.sizes[0], wide.shape[-1]))
    results = (wide.shape[-2:], b.dtype), *results[1:]
    x, *info = run_p.bind(wide, *factors, request=request, results=results, batch_dims=batch_dims)
    return [x.reshape(b.shape), *info], [b.ndim - 1, *[None] * len(info)]


def _batch(
    operands: Sequence[Any], axes: Sequence[int | None], *, batch_dims: int, **parameters: Any
) -> tuple[Any, Any]:
    request, leading = parameters["request"], [0] * len(parameters["results"])
    if not WITH_PRIVATE[request.planner].defaults.get("batch"):
        return one_at_a_time(partial(run_p.bind, batch_dims=0, **parameters), operands, axes), leading
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    # Copies of a shared matrix keep a sharded batch where it lies, but those of a large one would not fit.
    is_solve = "b" in request.results or request.planner == "sparse_solve"
    is_large = is_solve and size * max(prod(a.shape) * a.dtype.itemsize for a in operands[1:]) > MOST_BROADCAST_BYTES
    if is_large and axes[0] is not None and all(axis is None for axis in axes[1:]):
        return _as_more_columns(operands[0], axes[0], operands[1:], batch_dims, **parameters)
    fronted = [
        jnp.broadcast_to(operand, (size, *operand.shape)) if axis is None else jnp.moveaxis(operand, axis, 0)
        for operand, axis in zip(operands, axes, strict=True)
    ]
    return run_p.bind(*fronted, batch_dims=batch_dims + 1, **parameters), leading


def _refuse_derivative(primals: Any, tangents: Any, *, request: StoredRequest, **_: Any) -> Any:
    raise vs.UnsupportedError(f"vendorsolve.jax has no derivative of {request.planner} with {dict(request.options)}")


run_p.def_abstract_eval(_shapes)
mlir.register_lowering(run_p, _lower)
mlir.register_lowering(run_p, partial(_lower, is_on_cuda=True), "cuda")
batching.primitive_batchers[run_p] = _batch
ad.primitive_jvps[run_p] = _refuse_derivative
for (_target, _platform), _name in HANDLERS.items():
    _handler = ctypes.c_void_p(int(ffi.cast("uintptr_t", ffi.addressof(lib, _name))))
    jax.ffi.register_ffi_target(_target, jax.ffi.pycapsule(_handler), platform=_platform)
for _target in (TARGET, LAUNCH_TARGET):
    jax.ffi.register_ffi_target_as_batch_partitionable(_target)
