"""The project's own GPU kernels, as source that is specialised and compiled at plan time."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..runtime.dtypes import DType, is_complex, real_of

FOLDER = Path(__file__).parent


class Module(NamedTuple):
    """One source file with its macros: what is compiled."""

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
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.cu*"))}
