"""Proves signatures against headers with the C compiler, which shares nothing with the scan."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import render, toolchain
from .model import Library, Signatures


def prove(library: Library, signatures: Signatures, include_dirs: Sequence[Path], is_catalogue: bool = False) -> int:
    """Raise `CodegenError` on any difference; return the number of routines and structures proved.

    Another release may lack any of a catalogue's routines.
    """
    declared = set(re.findall(r"\w+", toolchain.run_compiler(library.includes, include_dirs, "-E", "-P")))
    other_release = toolchain.header_version(library, include_dirs) != signatures.version
    excused = (signatures.routines.keys() if is_catalogue and other_release else library.optional_symbols) - declared
    routines = {symbol: routine for symbol, routine in signatures.routines.items() if symbol not in excused}
    # Enums grow from release to release, so older headers may lack a member; none may differ. Minor versions may.
    enums = {
        enum: {name: value for name, value in members.items() if name in declared or not other_release}
        for enum, members in signatures.enums.items()
    }
    defines = {name: value for name, value in signatures.defines.items() if name not in library.version[1:]}
    source = render.header_check(library, replace(signatures, routines=routines, enums=enums, defines=defines))
    toolchain.run_compiler(source, include_dirs, "-fsyntax-only", "-w")
    return len(routines) + len(signatures.structs)
