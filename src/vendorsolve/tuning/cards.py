"""What an algorithm costs on a card, by which the shipped table's times are moved to another card.

It is a rough model, which is to keep an untuned card from a ruinous choice: it counts only the arithmetic, on the
multiprocessors that an algorithm can use, and the traffic to memory.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..planning.problems import Batched, Geev, Gesvd, Gtsv, Syevd, Sytrd
from ..planning.schur import Gees, Gehrd
from ..runtime.dtypes import is_complex, real_of


class Card(NamedTuple):
    multiprocessors: int
    bandwidth: float  # bytes a second
    float64_slowdown: int  # against float32
    shared_bytes: int  # of a block


HOPPER = Card(132, 3.35e12, 2, 227 << 10)  # an H100; an H200 has only more bandwidth
FLOAT32_RATE = 2.5e11  # flops a second that a multiprocessor keeps up in a factorisation, on any card
BLOCK_WIDTH = 128  # a blocked algorithm passes over its matrix once for so many columns

# Flops over n³, with vectors where there are any, and by divide and conquer where there is such a method
FLOPS = {
    **dict.fromkeys(("potrf", "posv"), 1 / 3),
    **dict.fromkeys(("getrf", "gesv", "det", "potri"), 2 / 3),
    **dict.fromkeys(("geqrf", "orgqr", "sytrd", "lstsq"), 4 / 3),
    "syrk": 1,
    "gemm": 2,
    "inverse": 2,
    "qr": 8 / 3,
    "syevd": 5,
    "gesvd": 10,
    "expm": 12,
    "gehrd": 10 / 3,
    **dict.fromkeys(("gees", "geev"), 25),
}


def _flops(p: Batched) -> float:
    if isinstance(p, Gtsv):
        return 10 * p.order * p.right_hand_sides
    return FLOPS.get(p.operation, 0) * p.order**3 + 2 * int(p.a.rows) * int(p.a.cols) * (p.right_hand_sides or 0)


def one_pass(p: Batched, card: Card) -> float:
    """The bytes of reading and writing one matrix's operands."""
    return 2 * p.matrix_bytes


def blocked_traffic(p: Batched, card: Card) -> float:
    once = one_pass(p, card)
    if isinstance(p, Gtsv) or p.right_hand_sides == 1:
        return once
    if not isinstance(p, Syevd | Sytrd | Gesvd | Gehrd | Gees | Geev):
        return once * (1 + p.order / BLOCK_WIDTH / 3)
    # A reduction reads what is left at each step: a triangle once, or all of it twice.
    return once + p.dtype.itemsize * p.order**3 * (1 / 6 if isinstance(p, Syevd | Sytrd) else 2 / 3)


@dataclass(frozen=True)
class Cost:
    """The microseconds of a batch's arithmetic or of its traffic, whichever is longer."""

    more_flops: float = 1  # than the operation's usual method has
    is_one_block: bool = False  # whether a matrix has one multiprocessor at most
    traffic: Callable[[Batched, Card], float] = blocked_traffic  # in bytes, for one matrix

    def __call__(self, p: Batched, card: Card) -> float:
        batch = int(p.batch)
        busy = min(batch, card.multiprocessors) if self.is_one_block else card.multiprocessors
        slowdown = (card.float64_slowdown if real_of(p.dtype).itemsize == 8 else 1) * (4 if is_complex(p.dtype) else 1)
        arithmetic = self.more_flops * _flops(p) * slowdown / (busy * FLOAT32_RATE)
        return 1e6 * batch * max(arithmetic, self.traffic(p, card) / card.bandwidth)


BLOCKED = Cost()
ON_CHIP = Cost(is_one_block=True, traffic=one_pass)


def is_like_hopper(card: Card) -> bool:
    return card._replace(bandwidth=HOPPER.bandwidth) == HOPPER
