"""Lays out a task: the structure of 64-bit words that is the one parameter of a kernel, or of a loop on the host."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ..kernels import constants
from ..kernels.structures import Member, members
from ..runtime.dtypes import BFLOAT16, FLOAT16, INT8, INT32, NAMES
from ..runtime.steps import Address, Argument, Pack
from .views import View

# A member's value. A nested structure is a mapping, an array is a sequence, and None fills anything with zeros.
Value: TypeAlias = "Argument | complex | View | Mapping[str, Value] | Sequence[Value]"
Task: TypeAlias = Mapping[str, Value]

ELEMENT_NAMES = NAMES | {FLOAT16: "float16", BFLOAT16: "bfloat16", INT8: "int8", INT32: "int32"}
KINDS = {dtype: constants("common/elements.cuh", name.upper())[0] for dtype, name in ELEMENT_NAMES.items()}


def bind(source: str, structure: str, task: Task) -> Pack:
    """Puts `task` in the order of the structure that the C `source` declares. Both must have the same names."""
    declared = members(source, structure)
    if len(task) != len(declared) or not all(member.name in task for member in declared):
        raise TypeError(f"{structure} has {', '.join(member.name for member in declared)}, not {', '.join(task)}")
    return {member.name: _words(source, member, task[member.name]) for member in declared}


def _words(source: str, member: Member, value: Any) -> Argument | list[Argument]:
    _, kind, length = member
    if length:
        items = [_words(source, member._replace(length=None), item) for item in value]
        if len(items) != length:
            raise TypeError(f"{member.name} has {length} elements, not {len(items)}")
    elif kind in ("View", "vs_view"):
        return [value.address, value.row_step, value.col_step, value.stride] if value else [None, 0, 0, 0]
    elif kind == "Elements":
        return [value.address, value.row_step, value.col_step, KINDS[value.dtype]] if value else [None, 0, 0, 0]
    elif kind == "Factor":
        return [value, 0, 0] if isinstance(value, Address) else [None, float(value.real), float(value.imag)]
    elif nested := members(source, kind):
        items = list(bind(source, kind, value or dict.fromkeys(inner.name for inner in nested)).values())
    else:
        word: Argument = float(value or 0) if kind == "double" else value
        return word
    return [word for item in items for word in (item if isinstance(item, list) else (item,))]
