"""From arrays to their recipe, through a bounded cache, and from `info` to an error."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..adapters.formulas import Formula
from ..errors import ArgumentError, Error
from ..planning.problems import NOT_FINITE
from .frameworks import Framework, as_arrays, framework_of
from .recipe import Recipe

MOST_RECIPES = 256


class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix failed. `index` is the place in the batch of the first that did."""

    def __init__(self, message: str, index: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.index = index


@lru_cache(maxsize=MOST_RECIPES)
def recipe_for(
    formula: Formula, options: tuple[Hashable, ...], framework: Framework, capturable: bool, *keys: Hashable
) -> Recipe:
    forms = {name: framework.form(name, key) for name, key in zip(formula.axes, keys, strict=True)}
    return Recipe(formula, options, framework, forms, capturable)


def gather(names: Iterable[str], values: Sequence[Any]) -> tuple[Framework, Sequence[Any]]:
    """The arrays' library, and the arrays."""
    cls: type = type(values[0])
    framework = framework_of(cls)
    for value in values:
        if framework is None or type(value) is not cls:
            return as_arrays(list(names), values)
    assert framework
    return framework, values


def apply(formula: Formula, values: tuple[Any, ...], options: tuple[Hashable, ...], check: bool) -> Sequence[Any]:
    """The formula's results. With `check`, if a matrix can fail, it waits for the stream and raises if one did."""
    framework, arrays = gather(formula.axes, values)
    with framework.on_device_of(arrays[0]):
        if "piv" in formula.axes:
            arrays = [
                _within_range(framework, a, check) if name == "piv" else a
                for name, a in zip(formula.axes, arrays, strict=True)
            ]
        keys, failure = [*map(framework.key, arrays)], formula.failure if check else None
        recipe = recipe_for(formula, options, framework, False, *keys)
        if (recipe.blocks_host or failure) and framework.is_capturing(arrays[0]):
            failure = None  # a graph cannot wait
            if recipe.blocks_host:
                recipe = recipe_for(formula, options, framework, True, *keys)
        results, scratch = recipe.follow(arrays)
        if failure and not formula.find_failures:
            raise_first(recipe.reports(scratch), failure)
        elif failure and formula.find_failures:
            failed = formula.find_failures(framework.xp, arrays, results[0], *options)
            if failed is not None:
                raise_first(framework.on_host(failed), failure)
        return results


def _within_range(framework: Framework, piv: Any, check: bool) -> Any:
    """A pivot out of range could end the GPU's context."""
    if not str(piv.dtype).endswith(("int32", "int64")) or not piv.ndim:
        raise ArgumentError(
            f"piv has dtype {piv.dtype} and shape {tuple(piv.shape)}; it must be vectors of int32 or int64"
        )
    last = piv.shape[-1] - 1
    within = piv.clip(0, max(last, 0))
    if check and not framework.is_capturing(piv) and (within != piv).any():
        raise ArgumentError(f"piv holds {int(piv[within != piv][0])}; pivots must be from 0 to {last}")
    return within


def raise_first(reports: Any, failure: str) -> None:
    """`reports` is on the host, with an element for each matrix. `failure` may have a place for its value."""
    if not reports.any():
        return
    first, count = int(np.flatnonzero(reports)[0]), np.count_nonzero(reports)
    index, report = tuple(map(int, np.unravel_index(first, reports.shape))), reports.flat[first]
    which = f"the matrix at index {index[0] if len(index) == 1 else index}" if index else "the matrix"
    others = f" ({count} of {reports.size} failed)" if count > 1 else ""
    raise LinAlgError(f"{which} {'is not finite' if report == NOT_FINITE else failure.format(report)}{others}", index)
