"""The generator's inputs as values: `routines.toml` and the signature files."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SIGNATURES = ROOT / "codegen" / "signatures"
DTYPES = ("float32", "float64", "complex64", "complex128")
UNTYPED = ""  # the key of a family's only symbol


class CodegenError(Exception):
    """The headers, the signatures or `routines.toml` are not as they must be."""


class Parameter(NamedTuple):
    name: str
    ctype: str  # as the header spells it
    kind: str  # "int32", "float64", "void", "complex64", "pointer", "float64*" and so on, or "struct NAME"


class Member(NamedTuple):
    path: str  # with dots, inside a nested structure
    offset: int
    kind: str


@dataclass(frozen=True)
class Prototype:
    result: Parameter
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Signatures:
    """The facts that a scan reads from one library's headers."""

    version: str
    defines: Mapping[str, int]
    enums: Mapping[str, Mapping[str, int]]
    routines: Mapping[str, Prototype]
    newer_version: str = ""  # of the headers that had the optional routines, if these lacked them
    structs: Mapping[str, tuple[Member, ...]] = field(default_factory=dict)
    unbound: Mapping[str, str] = field(default_factory=dict)  # of a catalogue: why each cannot be called

    def dumps(self) -> str:
        """JSON with a routine or an enum value to a line, so that an upgrade is a readable diff."""

        def block(lines: Iterable[str], indent: str) -> str:
            body = ",\n".join(f"{indent} {line}" for line in lines)
            return f"{{\n{body}\n{indent}}}" if body else "{}"

        def numbers(values: Mapping[str, int], indent: str) -> str:
            return block((f'"{name}": {value}' for name, value in values.items()), indent)

        enums = (f'"{name}": {numbers(values, "  ")}' for name, values in self.enums.items())
        routines = (f'"{name}": {json.dumps([r.result, *r.parameters])}' for name, r in self.routines.items())
        structs = (f'"{name}": {json.dumps(members)}' for name, members in self.structs.items())
        reasons = (f'"{name}": {json.dumps(reason)}' for name, reason in self.unbound.items())
        parts = (
            f'"version": {json.dumps(self.version)}',
            *([f'"newer_version": {json.dumps(self.newer_version)}'] if self.newer_version else []),
            f'"defines": {numbers(self.defines, " ")}',
            f'"enums": {block(enums, " ")}',
            f'"routines": {block(routines, " ")}',
            *([f'"structs": {block(structs, " ")}'] if self.structs else []),
            *([f'"unbound": {block(reasons, " ")}'] if self.unbound else []),
        )
        return block(parts, "") + "\n"

    @classmethod
    def loads(cls, text: str) -> "Signatures":
        data = json.loads(text)
        routines = {
            symbol: Prototype(Parameter(*result), tuple(Parameter(*row) for row in parameters))
            for symbol, (result, *parameters) in data["routines"].items()
        }
        structs = {name: tuple(Member(*row) for row in rows) for name, rows in data.get("structs", {}).items()}
        newer, unbound = data.get("newer_version", ""), data.get("unbound", {})
        return cls(data["version"], data["defines"], data["enums"], routines, newer, structs, unbound)


@dataclass(frozen=True)
class Library:
    """One table of `routines.toml`, which explains the fields."""

    name: str
    title: str
    headers: list[str]
    version: list[str]
    families: Mapping[str, Mapping[str, str]]  # family -> dtype -> symbol
    status: str | None = None
    info: str | None = None
    prefix: str = ""
    vendor: str = "cpu"
    prelude: list[str] = field(default_factory=list)
    host_pointers: list[str] | None = None
    enums: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    blocks_host: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    structs: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(symbol for family in self.families.values() for symbol in family.values()))

    @property
    def optional_symbols(self) -> set[str]:
        return {symbol for family in self.optional for symbol in self.families[family].values()}

    @property
    def path(self) -> Path:
        return SIGNATURES / f"{self.name}.json"

    @property
    def catalogue_path(self) -> Path:
        return SIGNATURES / "catalogues" / f"{self.name}.json"

    def catalogue(self) -> Signatures:
        return Signatures.loads(self.catalogue_path.read_text())

    @property
    def includes(self) -> str:
        lines = [*self.prelude, *(f"#include <{h}>" for h in self.headers)]
        return "".join(f"{line}\n" for line in lines)

    def signatures(self) -> Signatures:
        signatures = Signatures.loads(self.path.read_text())
        if missing := [symbol for symbol in self.symbols if symbol not in signatures.routines]:
            raise CodegenError(f"{self.path.name} lacks {', '.join(missing)}; run `python -m codegen scan`")
        return signatures


def expand_family(entry: str | list[str]) -> dict[str, str]:
    """The symbols, by dtype, that a line of `routines.toml` stands for."""
    if isinstance(entry, str) and "{" not in entry:
        return {UNTYPED: entry}
    patterns = [entry] if isinstance(entry, str) else entry
    if len(patterns) not in (1, 2, 4):
        raise CodegenError(f"a family takes 1, 2 or 4 names, not {entry}")
    each = [pattern for pattern in patterns for _ in range(4 // len(patterns))]
    return {
        dtype: pattern.format(t=letter, T=letter.upper())
        for dtype, letter, pattern in zip(DTYPES, "sdcz", each, strict=True)
        if pattern
    }


def load_libraries() -> list[Library]:
    tables = tomllib.loads((ROOT / "codegen" / "routines.toml").read_text())
    return [
        Library(name=name, **{**table, "families": {k: expand_family(v) for k, v in table["families"].items()}})
        for name, table in tables.items()
    ]
