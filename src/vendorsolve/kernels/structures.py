"""Reads the members of C structures from their source, so that a kernel's arguments can be given by name."""

import re
from functools import cache
from typing import NamedTuple

# A structure's members end at its brace, or at the blank line before its methods.
_STRUCTURE = re.compile(r"struct (\w+) \{(.*?)(?:\};|\n\n)|typedef struct \{([^}]*)\} (\w+);", re.S)
_DECLARATION = re.compile(r"(?:const )?(long long|\w+)(?:<[^>]*>)? ?(.*)", re.S)
_DECLARATOR = re.compile(r"\(?(\*?)(\w+)\)?(?:\[(\d+)\])?")


class Member(NamedTuple):
    name: str
    type: str  # without template arguments; "*" for any pointer
    length: int | None  # of an array


@cache
def _bodies(source: str) -> dict[str, str]:
    found = _STRUCTURE.findall(re.sub(r"//.*|/\*.*?\*/", "", source))
    return {name or typedef: body or typedef_body for name, body, typedef_body, typedef in found}


@cache
def members(source: str, structure: str) -> tuple[Member, ...]:
    """In order. Empty if `structure` is some other type."""
    found = []
    for declaration in _bodies(source).get(structure, "").split(";")[:-1]:
        [(kind, declarators)] = _DECLARATION.findall(declaration.strip())
        for star, name, length in _DECLARATOR.findall(declarators):
            found.append(Member(name, "*", None) if star else Member(name, kind, int(length) if length else None))
    return tuple(found)
