"""The project's own GPU kernels, as source that is specialised and compiled at plan time."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..runtime.dtypes import DType, is_complex, real_of
from . import disk_cache
from .declarations import Meaning, Scope, declarations

FOLDER = Path(__file__).parent

announces = True  # whether a terminal is told of each compile; a command with a progress bar turns it off

Macros: TypeAlias = tuple[tuple[str, int], ...]


class Module(NamedTuple):
    """What is compiled: a source file, named like "small/potrf", with values for its macros."""

    name: str
    macros: Macros

    @classmethod
    @lru_cache(maxsize=4096)
    def of(cls, name: str, dtype: DType, wave: int, **macros: int) -> "Module":
        macros = {"REAL_BYTES": real_of(dtype).itemsize, "COMPLEX": is_complex(dtype), "WAVE": wave, **macros}
        return cls(name, tuple((macro, int(value)) for macro, value in macros.items()))

    def size_of(self, type_name: str = "Shared") -> int:
        return _size_of(self, type_name)

    def constant(self, name: str) -> int:
        return _scope(f"{self.name}.cu", self.macros).value(name)

    @property
    def source(self) -> str:
        """Macros go in the text: as options they would also rewrite the compiler's own headers."""
        macros = "".join(f"#define {macro} {value}\n" for macro, value in self.macros)
        shared = (name for name in _declarations(f"{self.name}.cu", self.macros) if name.endswith("Shared"))
        checks = "".join(f'static_assert(sizeof({name}) == {self.size_of(name)}, "misread");\n' for name in shared)
        return f'{macros}#include "{self.name}.cu"\n{checks}'

    @property
    def title(self) -> str:
        """For a user."""
        macros = dict(self.macros)
        bits = 8 * macros.get("REAL_BYTES", 0)
        dtype = f"complex{2 * bits}" if macros.get("COMPLEX") else f"float{bits}"
        return f"{self.name} for {dtype}" if bits else self.name

    def __str__(self) -> str:
        return f"{self.name}.cu[{' '.join(f'{macro}={value}' for macro, value in self.macros)}]"


@cache
def files() -> dict[str, str]:
    """All that a module may include, by name."""
    return {str(path.relative_to(FOLDER)): path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*/*.cu*"))}


def _declarations(file: str, macros: Macros) -> dict[str, Meaning]:
    return _conditional(file, tuple(macro for macro in macros if macro[0] in _conditions()))


@cache
def _conditions() -> set[str]:
    return {name for text in files().values() for name in re.findall(r"^#if (\w+)", text, re.M)}


@cache
def _conditional(file: str, macros: Macros) -> dict[str, Meaning]:
    return declarations(file, files().__getitem__, dict(macros))


@lru_cache(maxsize=64)
def _scope(file: str, macros: Macros) -> Scope:
    return Scope(_declarations(file, macros) | dict(macros))


@lru_cache(maxsize=4096)
def _size_of(module: Module, type_name: str) -> int:
    return _scope(f"{module.name}.cu", module.macros).size_of(type_name)


def constants(file: str, *names: str, **macros: int) -> list[int]:
    """As a kernel's file declares them. They must depend on no other macros."""
    return list(map(_scope(file, tuple(macros.items())).value, names))


@cache
def with_includes(name: str) -> str:
    """A file's text, after that of all that it includes."""
    return included(files()[name]) + files()[name]


def included(text: str) -> str:
    return "".join(map(with_includes, re.findall(r'#include "(.*)"', text)))


@cache
def entries(module_name: str) -> dict[str, str]:
    """A module's kernels, each with the type of its one parameter."""
    forms = r"^KERNEL\((\w+)\)", r"^(?:HELPER|CREW_KERNEL)\((\w+), (\w+)\)", r"^extern .* vs_(\w+)\(const (\w+)"
    found = (match for form in forms for match in re.finditer(form, files()[f"{module_name}.cu"], re.M))
    named = {match[1]: match[2] if match.lastindex == 2 else "Task" for match in found}
    if module_name.startswith("small/"):  # see small/sizes.cuh
        named |= {f"whole_{name}": task for name, task in named.items()}
    return named


def program(module: Module) -> tuple[bytes, bytes, int, list[bytes], list[bytes]]:
    """The arguments with which NVRTC and hipRTC create a program."""
    names, texts = ([text.encode() for text in column] for column in zip(*files().items(), strict=True))
    return module.source.encode(), b"module.cu", len(names), texts, names


def cached(module: Module, compiler: Iterable[str], build: Callable[[], bytes]) -> bytes:
    """What `build` makes of the module. `compiler` is all else that the result depends on."""
    key = disk_cache.digest([included(module.source), module.source, *compiler])

    def logged_build() -> bytes:
        if announces and sys.stderr and sys.stderr.isatty():
            print(f"vendorsolve is compiling {module.title}, once; `vendorsolve warm` does so ahead", file=sys.stderr)
        start, binary = time.perf_counter(), build()
        seconds = time.perf_counter() - start
        logging.getLogger("vendorsolve").info(
            "compiled %s in %.1f s; `vendorsolve warm` compiles ahead", module, seconds
        )
        return binary

    return disk_cache.fetch(f"{module.name.replace('/', '-')}-{key[:40]}", logged_build)
