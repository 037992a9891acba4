"""From arrays to their recipe, through a bounded cache, and from `info` to an error."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..backends.problems import NOT_FINITE
from ..errors import Error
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
    write: Callable[..., None], options: tuple[Hashable, ...], names: tuple[str, ...], framework: Framework,
    capturable: bool, *keys: Hashable,
) -> Recipe:  # fmt: skip
    recipe = Recipe(framework, {n: framework.form(n, key) for n, key in zip(names, keys, strict=True)}, capturable)
    write(recipe, *options)
    return recipe


def gather(names: tuple[str, ...], *values: Any) -> tuple[Framework, Sequence[Any]]:
    """The arrays' library, and the arrays."""
    cls: type = type(values[0])
    framework = framework_of(cls)
    for value in values:
        if framework is None or type(value) is not cls:
            return as_arrays(names, values)
    assert framework
    return framework, values


def follow(
    write: Callable[..., None], options: tuple[Hashable, ...], names: tuple[str, ...], framework: Framework,
    arrays: Sequence[Any], failure: str | None = None,
) -> list[Any]:  # fmt: skip
    """Returns the outputs. With `failure`, which says what a positive `info` means, it waits and checks."""
    keys = [*map(framework.key, arrays)]
    recipe = recipe_for(write, options, names, framework, False, *keys)
    if (recipe.blocks_host or failure) and framework.is_capturing(arrays[0]):
        failure = None  # a graph cannot wait
        if recipe.blocks_host:
            recipe = recipe_for(write, options, names, framework, True, *keys)
    outputs, scratch = recipe.follow(arrays)
    if failure:
        raise_first(recipe.reports(scratch), failure)
    return outputs


def call(
    write: Callable[..., None], options: tuple[Hashable, ...], names: tuple[str, ...], *values: Any,
    failure: str | None = None,
) -> list[Any]:  # fmt: skip
    framework, arrays = gather(names, *values)
    with framework.on_device_of(arrays[0]):
        return follow(write, options, names, framework, arrays, failure)


def raise_first(reports: Any, failure: str) -> None:
    """`reports` is on the host, with an element for each matrix. `failure` may have a place for its value."""
    if not reports.any():
        return
    first, count = int(np.flatnonzero(reports)[0]), np.count_nonzero(reports)
    index, report = tuple(map(int, np.unravel_index(first, reports.shape))), reports.flat[first]
    which = f"the matrix at index {index[0] if len(index) == 1 else index}" if index else "the matrix"
    others = f" ({count} of {reports.size} failed)" if count > 1 else ""
    raise LinAlgError(f"{which} {'is not finite' if report == NOT_FINITE else failure.format(report)}{others}", index)
