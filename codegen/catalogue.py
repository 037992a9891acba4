"""A catalogue is every function of a library's headers. This names them, and reports those that cannot be bound."""

import json
import keyword
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from .model import DTYPES, ROOT, UNTYPED, Library

REPORT = ROOT / "docs" / "coverage.md"
PRECISIONS = dict(zip("sdcz", DTYPES, strict=True))
COMPLEX_TWINS = {"sy": "he", "or": "un"}  # how LAPACK's name of a real routine starts, and that of the complex one


def snake_case(name: str) -> str:
    """SpSV_bufferSize is spsv_buffer_size."""
    name = re.sub(r"Sp([A-Z]{2,})", lambda found: f"Sp{found[1].lower()}", name)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def families(symbols: Iterable[str], prefix: str) -> dict[str, dict[str, str]]:
    """By short name, the symbols by dtype. Two or more that differ only in their letter of precision are one family."""
    stems = {symbol: symbol.removeprefix(prefix).replace("_v2", "") for symbol in symbols}
    typed: dict[str, dict[str, str]] = defaultdict(dict)
    for symbol, stem in stems.items():
        if stem[0].lower() in PRECISIONS and stem[1:2].islower():
            typed[snake_case(stem[1:])][PRECISIONS[stem[0].lower()]] = symbol
    found = {name: variants for name, variants in typed.items() if len(variants) > 1}
    in_families = {symbol for variants in found.values() for symbol in variants.values()}
    for name, variants in found.items():
        if name[:2] in COMPLEX_TWINS and variants.keys() <= set(DTYPES[:2]):
            variants |= found.get(COMPLEX_TWINS[name[:2]] + name[2:], {})
    single = {snake_case(stem): {UNTYPED: symbol} for symbol, stem in stems.items() if symbol not in in_families}
    return single | found


def table(library: Library) -> str:
    """What `vendorsolve.runtime.catalogue` reads."""
    catalogue = library.catalogue()
    routines = {
        symbol: [
            "status" if routine.result.ctype == library.status else "never",
            routine.result.kind,
            [[p.name + "_" * keyword.iskeyword(p.name), p.kind] for p in routine.parameters],
        ]
        for symbol, routine in catalogue.routines.items()
    }
    structs = {name: [[each.path, each.kind] for each in members] for name, members in catalogue.structs.items()}
    named = {"families": families(routines, library.prefix), "enums": catalogue.enums, "structs": structs}
    return json.dumps({"routines": routines, **named, "unbound": catalogue.unbound}, separators=(",", ":"))


def report(libraries: Sequence[Library]) -> str:
    counts, reasons = [], []
    for library in (library for library in libraries if library.prefix and library.catalogue_path.exists()):
        found = library.catalogue()
        cells = f"`{library.name}`", f"`{library.prefix}…`", found.version, len(found.routines), len(found.unbound)
        counts.append(f"| {' | '.join(map(str, cells))} |")
        reasons += [f"| `{symbol}` | {reason} |" for symbol, reason in found.unbound.items()]
    lines = [
        "# What `raw` covers",
        "",
        "Made by `python -m codegen scan`, from the headers as C reads them. [Raw routines](raw.md) has the rest.",
        "",
        "| module | functions | headers' version | bound | not bound |",
        "|---|---|---|--:|--:|",
        *counts,
        "",
        "| not bound | why |",
        "|---|---|",
        *reasons,
    ]
    return "\n".join(lines) + "\n"
