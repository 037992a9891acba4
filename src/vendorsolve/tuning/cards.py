"""How much longer an algorithm takes on another card than on the one that the table of timings is from.

It is a rough model, which is to keep an untuned card from a ruinous choice: it counts only the arithmetic, on the
multiprocessors that an algorithm can use, and the traffic to memory.
"""

from math import sqrt
from typing import NamedTuple

from ..planning.problems import Batched, Geev, Gesvd, Gtsv, Syevd, Sytrd
from ..runtime.dtypes import is_complex, real_of
from .phases import USABLE_SHARE


class Card(NamedTuple):
    multiprocessors: int
    bandwidth: float  # bytes a second
    float64_slowdown: int  # against float32
    shared_bytes: int  # of a block


HOPPER = Card(132, 3.35e12, 2, 227 << 10)  # an H100; an H200 has only more bandwidth
FLOAT32_RATE = 2.5e11  # flops a second that a multiprocessor keeps up in a factorisation, on any card
BLOCK_WIDTH = 128  # a blocked algorithm passes over its matrix once for so many columns

# Flops over n³, with vectors where there are any
FLOPS = {
    "getrf": 2 / 3,
    "potrf": 1 / 3,
    "geqrf": 4 / 3,
    "orgqr": 4 / 3,
    "qr": 8 / 3,
    "syrk": 1,
    "gemm": 2,
    "sytrd": 4 / 3,
}
ITERATION_FLOPS = {Syevd: 5, Gesvd: 10, Geev: 25}  # by divide and conquer, where there is such a method
MORE_WORK = {"small": 2, "qr_iteration": 2, "polar": 4, "jacobi": 10, "jacobi_batched": 10}  # than that, when iterating


def _flops(p: Batched, algorithm: str) -> float:
    if isinstance(p, Gtsv):
        return 10 * p.order * p.right_hand_sides
    if p.right_hand_sides is not None:
        return 2 * p.a.rows * p.a.cols * p.right_hand_sides
    return p.order**3 * (FLOPS.get(p.operation) or ITERATION_FLOPS[type(p)] * MORE_WORK.get(algorithm, 1))


def _traffic(p: Batched, algorithm: str, card: Card) -> float:
    """In bytes, for one matrix."""
    n, size, once = p.order, p.dtype.itemsize, 2 * p.matrix_bytes
    if algorithm == "small" or isinstance(p, Gtsv) or p.right_hand_sides == 1:
        return once
    if not isinstance(p, Syevd | Sytrd | Gesvd | Geev):
        return once * (1 + n / BLOCK_WIDTH / 3)
    if algorithm != "resident":  # a reduction reads what is left at each step: a triangle once, or all of it twice
        return once + size * n**3 * (1 / 6 if isinstance(p, Syevd | Sytrd) else 2 / 3)
    # What does not fit on the chip is read and written at each step, and for the SVD read again.
    held = min(sqrt(card.multiprocessors * card.shared_bytes * USABLE_SHARE / size), n)
    return once + (3 if isinstance(p, Gesvd) else 2) * size * ((n**3 - held**3) / 3 - held**2 * (n - held))


def busy_microseconds(p: Batched, algorithm: str, batch: int, card: Card) -> float:
    """The longer of its arithmetic and its traffic."""
    busy = min(batch, card.multiprocessors) if algorithm in ("small", "jacobi_batched") else card.multiprocessors
    slowdown = (card.float64_slowdown if real_of(p.dtype).itemsize == 8 else 1) * (4 if is_complex(p.dtype) else 1)
    arithmetic = _flops(p, algorithm) * slowdown / (busy * FLOAT32_RATE)
    return 1e6 * batch * max(arithmetic, _traffic(p, algorithm, card) / card.bandwidth)


def is_like_hopper(card: Card) -> bool:
    return card._replace(bandwidth=HOPPER.bandwidth) == HOPPER
