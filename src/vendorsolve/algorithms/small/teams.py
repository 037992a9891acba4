"""How many threads share a matrix in the small kernels."""

from collections.abc import Callable
from typing import NamedTuple

from ...planning.algorithm import require
from ...planning.launches import Limits
from ...runtime.builder import ceil_div, ceil_log, round_up
from ...runtime.dtypes import DType

# A word is a 32-bit register.
LONE_WORDS = 72  # a matrix of at most this many is left to one thread
USUAL_WORDS = 32  # what each thread of a wavefront takes before the team grows
LARGE_WORDS = 64  # the same, once growing means synchronising wavefronts
MOST_WORDS = 208  # the rest of a thread's 255 registers is its working room
COLUMN_WORDS = 32  # of one column in one thread, which must also hold a reflector's or a multiplier's share
SHARED_WORDS = 80  # of shared memory for each thread, beyond which too few threads fit on the chip
MOST_THREADS = 256
MOST_ELEMENTS, MOST_UNROLLED = 100, 64  # in one thread, and along one side; more take over 3 s to compile


class Team(NamedTuple):
    rows: int
    cols: int
    wave: int

    @property
    def size(self) -> int:
        return self.rows * self.cols

    @property
    def threads(self) -> int:
        """In a block."""
        return max(self.size, self.wave)

    @property
    def per_block(self) -> int:
        return self.threads // self.size

    def each(self, m: int, n: int) -> tuple[int, int]:
        """The rows and columns of an m × n matrix that one thread holds."""
        return ceil_div(m, self.rows), ceil_div(n, self.cols)

    def words(self, m: int, n: int, dtype: DType, triangular: bool = False) -> int:
        p, q = self.each(m, n)
        count = sum(p - j * self.cols // self.rows for j in range(q)) if triangular else p * q
        return count * dtype.itemsize // 4

    def taller(self) -> "Team":
        return self._replace(rows=2 * self.rows)

    def wider(self) -> "Team":
        return self._replace(cols=2 * self.cols)


def _grow(
    m: int,
    n: int,
    dtype: DType,
    limits: Limits,
    step: Callable[[Team], Team],
    triangular: bool = False,
    shared: int = 0,
) -> Team:
    """Doubles a team by `step` until each thread's load is light; `shared` is the elements of a tile that it needs."""
    longest = MOST_UNROLLED * limits.wave
    require(max(m, n) <= longest, f"a side is {max(m, n)}; registers hold at most {longest}")
    team = Team(1, 1, limits.wave)
    while team.size < MOST_THREADS:
        budget = LONE_WORDS if team.size == 1 else USUAL_WORDS if team.size < limits.wave else LARGE_WORDS
        is_crowded = shared * dtype.itemsize // 4 > SHARED_WORDS * team.size
        if team.words(m, n, dtype, triangular) <= budget and not is_crowded and min(team.each(m, n)) <= 16:
            break
        team = step(team)
    words, most = team.words(m, n, dtype, triangular), min(MOST_WORDS, MOST_ELEMENTS * dtype.itemsize // 4)
    most = min(most, limits.registers // team.threads)
    require(words <= most, f"it needs {words} registers a thread; there are {most}")
    require(max(team.each(m, n)) <= MOST_UNROLLED, f"a thread would hold more than {MOST_UNROLLED} rows or columns")
    return team


def lu_team(m: int, n: int, dtype: DType, limits: Limits) -> Team:
    """Few rows a thread, since publishing the pivot's row costs an instruction for each element held."""
    return _grow(m, n, dtype, limits, lambda team: team.taller() if team.rows < min(m, team.wave) else team.wider())


def cholesky_team(n: int, dtype: DType, limits: Limits) -> Team:
    """Nearly square, which leaves the fewest registers above the diagonal."""

    def step(team: Team) -> Team:
        return team.wider() if team.rows >= min(2 * team.cols, team.wave) else team.taller()

    return _grow(n, n, dtype, limits, step, triangular=True)


def column_team(m: int, n: int, dtype: DType, limits: Limits, shared: int = 0) -> Team:
    """Few threads to a column, since they talk by shuffles."""

    def step(team: Team) -> Team:
        is_long = team.words(m, 1, dtype) > COLUMN_WORDS or team.each(m, n)[0] > 16
        return team.taller() if (is_long or team.cols >= n) and team.rows < team.wave else team.wider()

    return _grow(m, n, dtype, limits, step, shared=shared)


def _whole_waves(rows: int, limits: Limits) -> Team:
    """A row a thread, as far as a block goes."""
    return Team(min(round_up(rows, limits.wave), 2 * MOST_THREADS), 1, limits.wave)


def memory_team(m: int, n: int, dtype: DType, limits: Limits, below: int = 0) -> Team:
    """For a matrix in memory, and `below` more rows that are rotated along with it: at most a row a thread."""
    if m > limits.wave:
        return _whole_waves(m, limits)
    # One thread of each team runs the sweeps, so small teams keep more lanes busy.
    words = (m + below) * n * dtype.itemsize // 4
    wanted = max(ceil_div(words, LARGE_WORDS), min(ceil_div(words, USUAL_WORDS), 8))
    return Team(1 << ceil_log(min(wanted, m)), 1, limits.wave)


def branching_team(n: int, dtype: DType, limits: Limits) -> Team:
    """For two matrices in memory and work that branches on their values: a lone thread, or whole wavefronts."""
    is_lone = n * n * dtype.itemsize // 4 <= LONE_WORDS
    return Team(1, 1, limits.wave) if is_lone else _whole_waves(n, limits)
