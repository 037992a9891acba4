"""From arrays to their recipe, through a bounded cache, and from `info` to an error."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from ..adapters.broadcasting import Folding
from ..adapters.failures import LinAlgError, matrix_at
from ..adapters.formulas import Failure, Formula
from ..adapters.frameworks import Framework, as_arrays, framework_of
from ..adapters.portions import FEW_REPORTS, MOST_RECIPES, RECIPES, find_portion
from ..adapters.recipe import Portion, SideStreams
from ..errors import ArgumentError
from ..planning.problems import NOT_FINITE

portion_for = lru_cache(maxsize=MOST_RECIPES)(find_portion)


def clear_recipes() -> None:
    portion_for.cache_clear()
    RECIPES.clear()


def gather(names: Iterable[str], values: Sequence[Any]) -> tuple[Framework, Sequence[Any]]:
    """The arrays' library, and the arrays."""
    cls: type = type(values[0])
    framework = framework_of(cls)
    for value in values:
        if framework is None or type(value) is not cls:
            return as_arrays(list(names), values)
    assert framework
    return framework, values


def start(
    formula: Formula,
    values: tuple[Any, ...],
    options: tuple[Hashable, ...],
    check: bool,
    sides: SideStreams | None = None,
) -> tuple[Sequence[Any], Callable[[], None] | None]:
    """Enqueues the formula. Returns its results and, with `check`, what waits and raises for a failed matrix."""
    framework, arrays = gather(formula.axes, values)
    with framework.on_device_of(arrays[0]):
        if "piv" in formula.axes:
            arrays = [
                _within_range(framework, a, check) if name == "piv" else a
                for name, a in zip(formula.axes, arrays, strict=True)
            ]
        keys, failure = [*map(framework.key, arrays)], formula.failure if check else None
        portion = portion_for(formula, options, framework, False, *keys)
        if isinstance(portion, Folding):
            (x, *rest), checker = start(formula, (*arrays[:-1], portion.fold(framework.xp, arrays[-1])), options, check)
            return [portion.unfold(framework.xp, x, arrays[-1].shape[-1]), *rest], checker
        if (portion.blocks_host or failure) and framework.is_capturing(arrays[0]):
            failure = None  # a graph cannot wait
            if portion.blocks_host:
                portion = portion_for(formula, options, framework, True, *keys)
                assert isinstance(portion, Portion)
        results, scratch = portion.follow(arrays, sides)
    if not failure:
        return results, None

    def raise_if_failed() -> None:
        with framework.on_device_of(arrays[0]):
            finder = formula.find_failures
            reports = finder(framework.xp, arrays, results[0], *options) if finder else portion.reports(scratch)
            if reports is not None and (prod(reports.shape) <= FEW_REPORTS or reports.max()):
                raise_first(framework.on_host(reports), failure)

    return results, raise_if_failed


def apply(formula: Formula, values: tuple[Any, ...], options: tuple[Hashable, ...], check: bool) -> Sequence[Any]:
    """The formula's results. With `check`, if a matrix can fail, it waits for the stream and raises if one did."""
    results, raise_if_failed = start(formula, values, options, check)
    if raise_if_failed:
        raise_if_failed()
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


def raise_first(reports: Any, failure: Failure) -> None:
    """`reports` is on the host, with an element for each matrix. `failure` may have a place for its value."""
    if not reports.any():
        return
    first, count = int(np.flatnonzero(reports)[0]), np.count_nonzero(reports)
    index, report = tuple(map(int, np.unravel_index(first, reports.shape))), reports.flat[first]
    others = f" ({count} of {reports.size} failed)" if count > 1 else ""
    why = "is not finite"
    if report != NOT_FINITE:
        why = failure.format(report) if isinstance(failure, str) else failure[report]
    raise LinAlgError(f"{matrix_at(index)} {why}{others}", index, why)
