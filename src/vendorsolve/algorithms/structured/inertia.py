"""The counts of a Hermitian matrix's positive, negative and zero eigenvalues.

The pivots of an LDL factorisation have the same signs, but those of a singular matrix can be rounded too far to be told
from the rest. So it counts eigenvalues, of a congruent matrix whose rows have even sizes (Ruiz, 2001).
"""

from ...planning.algorithm import Algorithm
from ...planning.problems import Syevd
from ...planning.recorder import Recorder
from ...planning.structured import Inertia
from ...planning.wrappers import chunked
from ...runtime.dtypes import INT32, real_of
from ..composite.direct import in_turn

DOUBLE_ROUNDS = 5  # each round halves the spread of the rows' exponents


def clear_counts(p: Inertia, steps: Recorder) -> None:
    for counts in (p.positive, p.negative, p.zero):
        steps.fill(counts)


def inertia(p: Inertia, steps: Recorder) -> None:
    n, a, w = p.a.rows, steps.like(p.a), steps.matrices(real_of(p.dtype), p.batch, p.a.rows)
    shifts, others = steps.zeros(INT32, p.batch, n), steps.matrices(INT32, p.batch, n)
    steps.helper("copy_blocks", a, to=a, source=p.a, orders=None, side=1)
    with steps.repeat(DOUBLE_ROUNDS):
        for to, before in ((others, shifts), (shifts, others)):
            steps.helper("even_rows", a.block(n, 1), to=to, before=before, a=a)
    steps.helper("shift_lines", a, a=a, shifts=shifts)
    in_turn(steps, Syevd(a=a, source=a, w=w, info=p.info, lower=True, vectors=False))
    steps.helper("count_signs", w.block(1, 1), positive=p.positive, negative=p.negative, zero=p.zero, w=w, n=n)


ALGORITHMS = {"inertia": (Algorithm("eigenvalues", chunked(inertia), takes_any_batch=True),)}
