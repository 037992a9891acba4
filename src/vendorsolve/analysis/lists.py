"""Arrays of indices, lists of them stored end to end, and how C gets them."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._ffi import ffi

Integers: TypeAlias = NDArray[np.int64]


def call(loop: Callable[..., None], *arguments: int | Integers) -> None:
    """One of passes.h."""
    assert all(isinstance(each, int) or each.dtype == np.int64 for each in arguments)
    loop(*(each if isinstance(each, int) else ffi.from_buffer("int64_t[]", each) for each in arguments))


def starts_of(lengths: NDArray[Any]) -> Integers:
    """With the end of the last."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def inverse(permutation: Integers) -> Integers:
    places = np.empty(len(permutation), np.int64)
    places[permutation] = np.arange(len(permutation))
    return places


def spread(lengths: NDArray[Any]) -> tuple[Integers, Integers]:
    """For each item of lists with those lengths: its list, and its place in that."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - starts_of(lengths)[owners]


class Lists(NamedTuple):
    starts: Integers
    items: Integers

    @classmethod
    def grouping(cls, owners: Integers, count: int, key: NDArray[Any] | None = None) -> "Lists":
        """The places in `owners` of each number below `count`, sorted by `key` if there is one."""
        items = np.argsort(owners, kind="stable") if key is None else np.lexsort((key, owners))
        return cls(starts_of(np.bincount(owners, minlength=count)), items)

    @property
    def lengths(self) -> Integers:
        return np.diff(self.starts)

    @property
    def owners(self) -> Integers:
        return np.repeat(np.arange(len(self.starts) - 1), self.lengths)

    def picked(self, lists: Integers) -> "Lists":
        owners, places = spread(lengths := self.lengths[lists])
        return Lists(starts_of(lengths), self.items[self.starts[lists][owners] + places])

    def renumbered(self, order: Integers) -> "Lists":
        """The graph whose vertex j is this one's order[j]."""
        starts, items = self.picked(order)
        return Lists(starts, inverse(order)[items])
