"""The project's own GPU kernels, as source that is specialised and compiled at plan time."""

import logging
import re
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..runtime.dtypes import DType, is_complex, real_of
from . import disk_cache

FOLDER = Path(__file__).parent


class Module(NamedTuple):
    """What is compiled: a source file, named like "small/potrf", with values for its macros."""

    name: str
    macros: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, name: str, dtype: DType, wave: int, **macros: int) -> "Module":
        macros = {"REAL_BYTES": real_of(dtype).itemsize, "COMPLEX": is_complex(dtype), "WAVE": wave, **macros}
        return cls(name, tuple((macro, int(value)) for macro, value in macros.items()))

    @property
    def source(self) -> str:
        """Macros go in the text: as options they would also rewrite the compiler's own headers."""
        return "".join(f"#define {macro} {value}\n" for macro, value in self.macros) + f'#include "{self.name}.cu"\n'

    def __str__(self) -> str:
        return f"{self.name}.cu[{' '.join(f'{macro}={value}' for macro, value in self.macros)}]"


@cache
def files() -> dict[str, str]:
    """All that a module may include, by name."""
    return {str(path.relative_to(FOLDER)): path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*/*.cu*"))}


@cache
def with_includes(name: str) -> str:
    """A file's text, after that of all that it includes."""
    return _included(files()[name]) + files()[name]


def _included(text: str) -> str:
    return "".join(map(with_includes, re.findall(r'#include "(.*)"', text)))


@cache
def entries(module_name: str) -> dict[str, str]:
    """A module's kernels, each with the type of its one parameter."""
    forms = r"^KERNEL\((\w+)\)", r"^HELPER\((\w+), (\w+)\)", r"^extern .* vs_(\w+)\(const (\w+)"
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
    key = disk_cache.digest([_included(module.source), module.source, *compiler])

    def logged_build() -> bytes:
        start, binary = time.perf_counter(), build()
        seconds = time.perf_counter() - start
        logging.getLogger("vendorsolve").info(
            "compiled %s in %.1f s; `vendorsolve warm` compiles ahead", module, seconds
        )
        return binary

    return disk_cache.fetch(f"{module.name.replace('/', '-')}-{key[:40]}", logged_build)
