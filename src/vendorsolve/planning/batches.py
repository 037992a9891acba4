"""Classes of batch counts. Steps that are written for a class take the count from the run, so a new one needs none."""

from ..runtime.builder import round_up
from ..runtime.steps import BATCH
from ..runtime.varying import Term, Varying

WIDE_LOG = 4  # a wide class ends at a power of 16, as the table of timings does


class FixedBatchError(Exception):
    """An algorithm must know its batch count. This is no reason to try the next one."""


def up_to(most: int) -> int:
    """The run's batch count."""
    return Varying(0, (Term(BATCH, 1, most + 1),))


def narrow_class(batch: int, per_octave: int) -> int:
    """The largest count of the class. Workspace and block sizes are for that count, so classes are narrow."""
    return round_up(batch, max((1 << (batch - 1).bit_length()) // (2 * per_octave), 1))


def wide_class(batch: int) -> tuple[int, int]:
    """The least and the largest count of the class, for a launch that depends on the batch only by its grid."""
    most = 1 << round_up((batch - 1).bit_length(), WIDE_LOG)
    return (most >> WIDE_LOG) + 1, most
