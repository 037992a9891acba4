"""What `warm` and `tune` share."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from ..errors import UnsupportedError, refuse
from ..kernels import disk_cache

T = TypeVar("T")
BAR = 30  # characters


def with_progress(label: str, items: Iterable[T], count: int) -> Iterator[T]:
    """A log gets a line each time that the bar grows, and a terminal one line that is rewritten."""
    end, shown = "\r" if sys.stderr.isatty() else "\n", -1
    for done, item in enumerate(items, 1):
        yield item
        if (filled := BAR * done // count) > shown or end == "\r":
            print(f"{label} [{'#' * filled:{BAR}}] {done}/{count}", end=end if done < count else "\n", file=sys.stderr)
            shown = filled


def check_names(operations: Iterable[str], known: Collection[str]) -> None:
    for operation in operations:
        if operation not in known:
            raise refuse("OPERATION", operation, f"one of {', '.join(sorted(known))}")


def writable_cache() -> Path:
    if not (folder := disk_cache.find_folder()) or not os.access(folder, os.W_OK):
        tried = " or ".join(map(str, disk_cache.candidate_folders()))
        raise UnsupportedError(f"the cache, {tried}, must be a folder that you can write to and other users cannot")
    return folder
