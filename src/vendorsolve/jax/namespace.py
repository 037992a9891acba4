"""The namespace in which JAX traces a formula, for one matrix, and the registry of the formulas' derivatives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from ..adapters.formulas import Arrays, Formula
from ..ops.cholesky import POTRF
from ..ops.lu import GETRF
from ..ops.operation import Operation
from .primitive import run
from .requests import StoredRequest

F = TypeVar("F", bound=Callable[..., Arrays])

_DIFFERENTIABLE: dict[Formula, Callable[..., Arrays]] = {}


class Traced:
    def run(
        self, operation: Operation, sizes: Sequence[int], inputs: Mapping[str, Any], **options: Any
    ) -> dict[str, Any]:
        """The first input is the one that the plan would overwrite. The results of a matrix that fails become NaN."""
        arrays, dtype = list(inputs.values()), next(iter(inputs.values())).dtype
        written = [o for o in operation.operands_for(dtype, sizes, options) if o.access in ("write", "readwrite")]
        if operation.spares_input:
            written = [operand for operand in written if operand.name != "a"]
        operands = tuple(inputs) if operation.spares_input else ("source", *list(inputs)[1:])
        names = tuple(operand.name for operand in written)
        request = StoredRequest(operation.name, dtype.name, tuple(sizes), tuple(options.items()), operands, names)
        results = dict(zip(names, run(request, [(o.shape, o.dtype or dtype) for o in written], *arrays), strict=True))
        if "info" not in results or operation is GETRF:  # a singular matrix has its factors all the same
            return results
        is_solved = results.pop("info") == 0
        if operation is POTRF:  # its other triangle stays zero, as in JAX's own
            return {"a": (jnp.tril if options["lower"] else jnp.triu)(jnp.where(is_solved, results["a"], jnp.nan))}
        return {name: x if x.dtype.kind == "i" else jnp.where(is_solved, x, jnp.nan) for name, x in results.items()}

    def apply(self, formula: Formula, *arguments: Any) -> Arrays:
        return _DIFFERENTIABLE[formula](*arguments) if formula in _DIFFERENTIABLE else plainly(formula, *arguments)

    def is_shared(self, a: Any, b: Any) -> bool:
        """Only `vmap` will know."""
        return True

    def finish(self, function: Callable[..., Arrays], *arrays: Any) -> Arrays:
        with jax.default_matmul_precision("highest"):
            return function(jnp, *arrays)


TRACED = Traced()


def plainly(formula: Formula, *arguments: Any) -> Arrays:
    """The formula, without a derivative of its own."""
    return formula.compute(TRACED, *arguments)


def stands_for(formula: Formula) -> Callable[[F], F]:
    """Registers a function that has the formula's values, and that JAX can differentiate."""

    def register(function: F) -> F:
        _DIFFERENTIABLE[formula] = function
        return function

    return register
