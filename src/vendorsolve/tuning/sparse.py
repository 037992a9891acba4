"""Block sizes of the sparse direct solver."""

from ..analysis.levels import Sums
from ..planning.direct import Direct
from ..planning.launches import Limits
from ..runtime.builder import ceil_div, ceil_log

MOST_TERMS = 4_000_000  # that are listed one by one, in 16 bytes each
FEWEST_TERMS = 2  # of a lane, before more lanes share a sum
RESIDENT_THREADS, RESIDENT_BLOCKS = 1024, 32  # of a multiprocessor, as far as the kernel's registers allow
RESERVED_BYTES = 1 << 10  # of shared memory, for each block
OFF_CHIP_BLOCKS = 2  # for each multiprocessor; more would push each other's factors out of the cache
TICKET_BLOCKS, MEASURING_BLOCKS = 2, 4  # for each multiprocessor
SIDES_TOGETHER = 4  # right-hand sides, one for each thread of a line
WORKSPACE_BYTES = 2 << 30  # past which a batch runs in parts


def level_blocks(p: Direct, elimination: Sums, shared_bytes: int | None, limits: Limits) -> tuple[int, int]:
    """A block's wavefronts, which a level should keep busy, and the number of blocks. None stands for off the chip."""
    fitting = (
        (limits.shared_bytes + RESERVED_BYTES) // (shared_bytes + RESERVED_BYTES) if shared_bytes else OFF_CHIP_BLOCKS
    )
    resident = min(fitting, RESIDENT_BLOCKS, ceil_div(p.batch, limits.together))
    usual = ceil_div(
        elimination.operands.shape[1] + len(elimination.targets), len(elimination.level_starts) * limits.wave
    )
    waves = max(min(2 << ceil_log(usual), RESIDENT_THREADS // limits.wave // resident), 1)
    return waves, min(p.batch, 1 << 30 if shared_bytes else resident * limits.together)
