"""Size classes: one small kernel serves every size up to the one that it was compiled for."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from ...errors import UnsupportedError
from ...planning.algorithm import Algorithm, Standing, usual
from ...planning.launches import GpuRecorder, Limits
from ...planning.problems import Batched
from ...runtime.builder import ceil_log, round_up
from ...tuning.cards import ON_CHIP, Cost

P = TypeVar("P", bound=Batched)

TINY = 4  # sizes up to this have a class each, since padding would be much of their work
COARSE_UP_TO = 64  # an octave has two classes up to here, and four above
FINEST = 3  # the fineness at which a class is one size


class Classes(NamedTuple):
    """At the edge of what the chip holds a matrix may fit where its class does not, so finer ones are tried in turn."""

    fineness: int

    def __call__(self, size: int) -> int:
        """The largest size of its class."""
        if size <= TINY or self.fineness == FINEST:
            return max(size, 1)
        unit = 1 << ceil_log(size) >> (2 if size <= COARSE_UP_TO else 3)
        return round_up(size, max(unit >> self.fineness, 1))


USUAL = Classes(0)


def in_classes(
    record: Callable[[P, GpuRecorder, Classes], None],
    takes_orders: bool = False,
    standing: Callable[[P, Limits], Standing] = usual,
    cost: Cost = ON_CHIP,
) -> Algorithm:
    def record_in_coarsest(p: P, steps: GpuRecorder) -> None:
        for fineness in range(FINEST):
            with suppress(UnsupportedError):
                return steps.attempt(record, p, steps, Classes(fineness))
        record(p, steps, Classes(FINEST))

    return Algorithm(
        "small", record_in_coarsest, is_own_kernel=True, takes_orders=takes_orders, standing=standing, cost=cost
    )
