"""Reads a kernel's constants, and the sizes of its types, from its source. So a planner needs no compiler to know them.

It reads what starts in the first column: `constexpr`, `enum`, `typedef` and `struct`, under plain `#if`. Each compile
asserts that the sizes of shared memory were read rightly.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

from .expressions import parsed

_STATEMENT = re.compile(
    r"^#(?P<directive>if|ifdef|else|endif|include)\b *(?P<argument>.*)"
    r"|^constexpr (?:int|bool) (?P<constants>\w+ =[^;]*);"
    r"|^enum \{(?P<enumerators>[^}]*)\}"
    r"|^typedef (?P<aliased>[^;{]*);"
    r"|^(?:template <(?P<parameters>[^>]*)> )?struct (?:alignas\((?P<alignment>.*?)\) )?(?P<name>\w+) \{"
    r"(?P<members>(?s:.*?))(?:\};|\n\n)",
    re.M,
)
_MEMBERS = re.compile(r"(?:alignas\((\w+)\) )?(\w+(?:<.*>)?) (.*)", re.S)
_BUILT_IN = {"char": 1, "int": 4, "unsigned": 4, "float": 4, "double": 8, "i64": 8, "u64": 8}


class Layout(NamedTuple):
    size: int
    alignment: int


class Structure(NamedTuple):
    """A `typedef` is one with a single member."""

    members: str
    parameters: str = ""
    alignment: str = ""


Meaning: TypeAlias = str | Structure | Layout | int  # a string is an expression, or a type, that is not yet evaluated


def _split(text: str) -> list[str]:
    """At the commas outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        parts[-1:] = [parts[-1], ""] if character == "," and not depth else [parts[-1] + character]
    return [part.strip() for part in parts if part.strip()]


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    """An enumerator with no value follows the one before it."""
    following = "0"
    for part in _split(text):
        name, _, value = (each.strip() for each in part.partition("="))
        yield name, value or following
        following = f"{name} + 1"


@cache
def _statements(text: str) -> list[re.Match[str]]:
    return list(_STATEMENT.finditer(re.sub(r" *//.*", "", text)))


def _declared(found: re.Match[str]) -> Mapping[str, Meaning]:
    if found["name"]:
        return {found["name"]: Structure(found["members"], found["parameters"] or "", found["alignment"] or "")}
    if aliased := found["aliased"]:
        return {aliased.partition("[")[0].split()[-1]: Structure(f"{aliased};")}
    return dict(_assignments(found["constants"] or found["enumerators"]))


def declarations(file: str, read: Callable[[str], str], macros: Mapping[str, int]) -> dict[str, Meaning]:
    """Those of a file and of all that it includes."""
    found: dict[str, Meaning] = {}
    included = set()

    def include(file: str) -> None:
        included.add(file)
        conditions: list[bool] = []
        for statement in _statements(read(file)):
            directive, argument = statement["directive"], statement["argument"]
            if directive in ("if", "ifdef"):
                is_known = argument.split()[0] in macros  # the others are about the compiler
                conditions.append(is_known and bool(parsed(argument)(Scope(macros))))
            elif directive == "else":
                conditions[-1] = not conditions[-1]
            elif directive == "endif":
                conditions.pop()
            elif all(conditions) and not directive:
                found.update(_declared(statement))
            elif all(conditions) and argument.strip('"') not in included:
                include(argument.strip('"'))

    include(file)
    return found


class Scope:
    """A module's names, or a structure's own in front of those."""

    def __init__(self, meanings: Mapping[str, Meaning], outer: "Scope | None" = None) -> None:
        self._meanings, self._outer = dict(meanings), outer

    def value(self, name: str) -> int:
        if name not in self._meanings and self._outer:
            return self._outer.value(name)
        if isinstance(meaning := self._meanings[name], str):
            meaning = self._meanings[name] = parsed(meaning)(self)
        assert isinstance(meaning, int), name
        return meaning

    def size_of(self, type_name: str) -> int:
        return self._layout(type_name).size

    def _layout(self, type_name: str, *given: Layout | int) -> Layout:
        name, _, arguments = type_name.removesuffix(">").partition("<")
        if name in _BUILT_IN:
            return Layout(_BUILT_IN[name], _BUILT_IN[name])
        given += tuple(self._layout(each) if self._is_type(each) else parsed(each)(self) for each in _split(arguments))
        if name not in self._meanings and self._outer:
            return self._outer._layout(name, *given)
        if isinstance(meaning := self._meanings[name], Structure):
            meaning = self._laid_out(meaning, given)
            if not given:
                self._meanings[name] = meaning
        assert isinstance(meaning, Layout), name
        return meaning

    def _is_type(self, text: str) -> bool:
        name = text.partition("<")[0]
        if name not in self._meanings and self._outer:
            return self._outer._is_type(name)
        return name in _BUILT_IN or isinstance(self._meanings.get(name), Structure | Layout)

    def _alignment(self, text: str) -> int:
        return 1 if not text else self._layout(text).alignment if self._is_type(text) else parsed(text)(self)

    def _laid_out(self, structure: Structure, arguments: tuple[Layout | int, ...]) -> Layout:
        parameters = dict(_assignments(re.sub(r"\b(class|int) ", "", structure.parameters)))
        inner = Scope({**parameters, **dict(zip(parameters, arguments, strict=False))}, self)
        size, largest = 0, inner._alignment(structure.alignment)
        for member in map(str.strip, structure.members.split(";")[:-1]):
            if member.startswith("static constexpr"):
                inner._meanings.update(_assignments(member.split(maxsplit=3)[3]))
            elif not member.startswith("static_assert"):
                [(wanted, type_name, declarators)] = _MEMBERS.findall(member)
                element = inner._layout(type_name)
                largest = max(largest, alignment := max(element.alignment, inner._alignment(wanted)))
                for declarator in _split(declarators):
                    length = element.size
                    for bound in re.findall(r"\[([^]]*)\]", declarator):
                        length *= parsed(bound)(inner)
                    size += -size % alignment + length
        return Layout(size + -size % largest, largest)
