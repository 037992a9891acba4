"""What a program plans, noted for `vendorsolve warm --like`, which plans the same for a GPU that is not there."""

import os
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

VARIABLE = "VENDORSOLVE_REQUESTS"
FILE = os.environ.get(VARIABLE, "")  # callers note nothing without it


def note(operation: str, arguments: Mapping[str, Any]) -> None:
    """By one write at the file's end, since all the program's processes share it."""
    with suppress(OSError, pickle.PicklingError, TypeError), open(FILE, "ab", buffering=0) as file:
        file.write(pickle.dumps((operation, {key: value for key, value in arguments.items() if key != "device"})))


def noted(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with path.open("rb") as file, suppress(EOFError):
        while True:
            yield pickle.load(file)
