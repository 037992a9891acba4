"""From the keys of a call's arrays to its portion, through a bounded cache of recipes."""

from collections.abc import Hashable, Sequence
from typing import Any

from .broadcasting import Folding, folding_for
from .formulas import Formula
from .frameworks import Framework
from .recipe import Portion, Recipe

MOST_RECIPES = 256
FEW_REPORTS = 4096  # up to here, copying `info` to the host beats reducing it on the device

RECIPES: dict[Hashable, Recipe] = {}


def _first_axis(formula: Formula, keys: Sequence[Any]) -> tuple[int, list[Any]]:
    """The length of the batch's first axis, and the arrays' keys without it; 0 if it cannot share a recipe."""
    ranks = [len(key[1]) - len(axes) for key, axes in zip(keys, formula.axes.values(), strict=True)]
    longest, length, rest = max(ranks), 0, list(keys)
    for at, rank in enumerate(ranks):
        key, shape = keys[at], tuple(keys[at][1])
        if 0 in shape:
            return 0, []
        if rank == longest > 0 and shape[0] > 1:
            if length and length != shape[0]:
                return 0, []
            length, rest[at] = shape[0], (key[0], None, shape[1:], key[2:])
    return length, rest


def find_portion(
    formula: Formula, options: tuple[Hashable, ...], framework: Framework, capturable: bool, *keys: Any
) -> Portion | Folding:
    length, rest = _first_axis(formula, keys)
    name = formula, options, framework, capturable, *rest
    if length and (recipe := RECIPES.get(name)):
        return Portion(recipe, length)
    forms = {name: framework.form(name, key) for name, key in zip(formula.axes, keys, strict=True)}
    if folding := folding_for(formula, {name: form.shape for name, form in forms.items()}):
        return folding
    recipe = Recipe(formula, options, framework, forms, capturable)
    if length:
        if len(RECIPES) >= MOST_RECIPES:
            RECIPES.clear()
        RECIPES[name] = recipe
    return Portion(recipe, recipe.length)
