"""The timings that `vendorsolve tune` keeps in the user's cache, for one card and one set of libraries."""

import warnings
from collections.abc import Callable, Iterable
from math import inf
from pathlib import Path

from ..kernels import disk_cache
from .timings import Entry, Table, read_table


def _prefix(card: str) -> str:
    return f"timings-{disk_cache.digest([card])[:16]}-"


def file_name(card: str, versions: Iterable[str]) -> str:
    return f"{_prefix(card)}{disk_cache.digest(versions)[:16]}.json"


def _check(table: Table) -> None:
    for key, rows in table.items():
        orders = list(map(int, rows))
        is_sound = len(key.split()) == 3 and orders and orders[0] > 0 and orders == sorted(set(orders))
        if not is_sound or not all(
            type(row) is list and row and all(0 < time < inf for time in row) for row in rows.values()
        ):
            raise ValueError(f"its entry {key!r} is not times at ascending orders")
        Entry.named(key.split()[0])


def read_tuned(path: Path) -> Table:
    """Empty if there is no such file, or after a warning if it is damaged."""
    try:
        _check(table := read_table(path))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        warnings.warn(f"{path} is damaged, and is ignored ({error!r}); `vendorsolve tune` remakes it", stacklevel=2)
        return {}
    return table


def find_tuned(card: str, versions: Callable[[], Iterable[str]]) -> Table:
    """Asking for the versions loads the libraries, so that waits until the card is known to have been tuned."""
    folder = disk_cache.find_folder()
    if not folder or not any(folder.glob(f"{_prefix(card)}*")):
        return {}
    return read_tuned(folder / file_name(card, versions()))
