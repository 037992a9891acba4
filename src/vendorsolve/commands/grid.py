"""What `vendorsolve tune` times: the shapes of each operation, their orders, and the algorithms that compete."""

from collections.abc import Iterator, Mapping
from math import exp

from ..backends.cuda.device import ALGORITHMS
from ..ops.operation import OPERATIONS
from ..planning.algorithm import last_resort
from ..planning.direct import DIRECT_OPERATIONS
from ..tuning.timings import Entry, at_batch

ORDERS = (2, 4, 8, 16, 32, 48, 64, 96, 128, 160, 256, 512, 1024, 2048, 4096, 6144, 8192, 12288, 16384)
# Past these, a size changes no choice.
LAST_ORDERS = {
    "gtsv": 4096,
    "geev": 2048,
    "gesvd": 8192,
    **dict.fromkeys(("gesv", "posv", "inverse", "det"), 160),
    **dict.fromkeys(("lstsq", "gehrd", "gees"), 256),
    "expm": 32,
}
# Orders where cuSOLVER changes its method, and where a matrix outgrows the chip
CLIFFS = {"syevd": (33, 129, 1536, 2560, 3072), "sytrd": (1536, 2560, 3072), "gesvd": (33, 3072)}
RIGHT_HAND_SIDES = {
    **dict.fromkeys(("getrs", "potrs", "trsm", "gesv", "posv"), ("/1", "/8", "/n", "/16n")),
    **dict.fromkeys(("ormqr", "gtsv"), ("/1", "/n")),
}
ASPECTS = dict.fromkeys(("geqrf", "orgqr", "ormqr", "qr", "gesvd", "lstsq"), (":2", ":8", ":64", ":1024"))
LARGEST_OBLONG = 1 << 26  # elements
ONLY_TALL = {"geqrf": ("thin", "tree"), "qr": ("tree",), "gesvd": ("tree", "qr_first"), "lstsq": ("tree",)}
# `tiled` is for what the vendor's product cannot take, and `qr_waiting` must be asked for.
UNTIMED = "tiled", "qr_waiting"
ON_CHIP = "resident", "small"

LARGE_BATCH = LARGE_ORDER = 256
LONG = 30_000  # microseconds; a run this long is not repeated on a larger batch
HOPELESS = 3  # an algorithm this much slower than the best on large matrices is not tried on larger ones
HUGE_ORDER, BEATEN = 8192, 1.3  # and from this order on, one that is this much slower
LAST_RESORT_ORDER = 4096  # from which a last resort is no longer timed

TIMED = {name: [each.name for each in found if each.name not in UNTIMED] for name, found in ALGORITHMS.items()}
# No table has their shapes, so their algorithms go by costs or standings alone.
UNTABLED = {*DIRECT_OPERATIONS, "btsv", "periodic_gtsv", "sytrs", "geqp3"}
RIVALS = {operation: names for operation, names in TIMED.items() if len(names) > 1 and operation not in UNTABLED}
LAST_RESORTS = {
    name: [each.name for each in found if each.standing is last_resort] for name, found in ALGORITHMS.items()
}


def entries(operation: str) -> Iterator[str]:
    for aspect in ("", *ASPECTS.get(operation, ())):
        yield from (f"{operation}{nrhs}{aspect}" for nrhs in RIGHT_HAND_SIDES.get(operation, ("",)))


def sizes(entry: Entry, n: int) -> tuple[int, ...]:
    """As the planner takes them."""
    last = 1 if entry.operation == "lstsq" else n
    return (entry.aspect * n, int(entry.right_hand_sides(n)) or n, last)[: len(OPERATIONS[entry.operation].sizes)]


def elements(entry: Entry, n: int) -> int:
    """Of the largest operand."""
    return entry.aspect * n * max(n, int(entry.right_hand_sides(n)))


def orders(entry: Entry) -> list[int]:
    found = sorted(ORDERS + CLIFFS.get(entry.operation, ()))
    found = [n for n in found if n <= LAST_ORDERS.get(entry.operation, n)]
    return [n for n in found if elements(entry, n) <= max(n * n, LARGEST_OBLONG)]


def rivals(entry: Entry) -> list[str]:
    """A last resort competes only where own kernels are off, and its times on square matrices serve for that."""
    left_out = ONLY_TALL.get(entry.operation, ()) if entry.aspect == 1 else LAST_RESORTS[entry.operation]
    return [name for name in RIVALS[entry.operation] if name not in left_out]


def still_worth_timing(operation: str, n: int, rows: Mapping[str, list[float]]) -> list[str]:
    """At the next order, given each algorithm's times at order n."""
    alone = {name: row[0] for name, row in rows.items() if n < LAST_RESORT_ORDER or name not in LAST_RESORTS[operation]}
    if n >= HUGE_ORDER:
        return [name for name in alone if alone[name] < BEATEN * min(alone.values())]
    each = {name: exp(at_batch(rows[name], LARGE_BATCH)) for name in alone}
    names = [name for name in alone if any(by[name] < HOPELESS * min(by.values()) for by in (alone, each))]
    names = [name for name in names if alone[name] < max(LONG, HOPELESS * min(alone.values()))]
    # An algorithm that keeps its matrix on the chip slows down past some order, so it needs a rival there.
    others = [name for name in sorted(alone, key=alone.__getitem__) if name not in ON_CHIP]
    return list(dict.fromkeys(names + others[: "resident" in names]))
