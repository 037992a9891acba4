"""A function with its own derivative, as a primitive.

`jax.custom_jvp` would do, but inside `lax.scan` the first derivative drops its rule, so that the second has none.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from ..adapters.formulas import Arrays, Formula
from .namespace import plainly, stands_for

Rule = Callable[..., tuple[Arrays, Arrays]]  # from a matrix, its change and the options: the results, and their changes


class Differentiable:
    """Wraps `function(a, *options)` of one matrix, which returns a tuple of arrays."""

    def __init__(self, function: Callable[..., Arrays], rule: Rule) -> None:
        self.function, self.rule = function, rule

    def __call__(self, a: Any, *options: Any) -> Arrays:
        return tuple(call_p.bind(a, called=self, options=options, batch_dims=0))

    def __repr__(self) -> str:
        return self.rule.__name__


def derivative_of(formula: Formula) -> Callable[[Rule], Differentiable]:
    """Turns a rule into the formula's function with that derivative."""
    return lambda rule: stands_for(formula)(Differentiable(partial(plainly, formula), rule))


def _apply(function: Callable[..., Any], arrays: Arrays, options: Arrays, batch_dims: int) -> Any:
    if not batch_dims:
        return function(*arrays, *options)
    return jax.vmap(lambda *members: _apply(function, members, options, batch_dims - 1))(*arrays)


def _call(a: Any, *, called: Differentiable, options: Arrays, batch_dims: int) -> Any:
    return _apply(called.function, (a,), options, batch_dims)


def _jvp(primals: Arrays, tangents: Arrays, *, called: Differentiable, options: Arrays, batch_dims: int) -> Any:
    return _apply(called.rule, (*primals, *tangents), options, batch_dims)


def _batch(operands: Arrays, axes: Sequence[int], *, batch_dims: int, **parameters: Any) -> tuple[Any, list[int]]:
    results = call_p.bind(jnp.moveaxis(operands[0], axes[0], 0), batch_dims=batch_dims + 1, **parameters)
    return results, [0] * len(results)


call_p = Primitive("vendorsolve_differentiable")
call_p.multiple_results = True
call_p.def_impl(partial(xla.apply_primitive, call_p))
call_p.def_abstract_eval(lambda a, **parameters: jax.make_jaxpr(partial(_call, **parameters))(a).out_avals)
mlir.register_lowering(call_p, mlir.lower_fun(_call))
ad.primitive_jvps[call_p] = _jvp
batching.primitive_batchers[call_p] = _batch
