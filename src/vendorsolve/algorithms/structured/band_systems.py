"""Systems that are solved as band matrices, on every device: plain, block tridiagonal, and periodic."""

from collections.abc import Callable
from functools import partial

from ...planning.algorithm import Algorithm
from ...planning.recorder import Recorder
from ...planning.structured import Btsv, Gbsv, Gbtrf, Gbtrs, Pbsv, Pbtrf, Pbtrs, PeriodicGtsv
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import chunked
from ...runtime.builder import round_up
from ...runtime.dtypes import INT32, real_of
from ..composite.direct import in_turn


def gbsv(p: Gbsv, steps: Recorder) -> None:
    n, ab, source = p.a.cols, p.a, p.source
    if not p.keeps_factors:
        ab = steps.matrices(p.dtype, p.batch, p.a.rows + p.kl, n)
        source = p.a.block(ab.rows, n, -p.kl)
    ipiv = p.ipiv or steps.matrices(INT32, p.batch, n)
    in_turn(
        steps,
        Gbtrf(a=ab, source=source, kl=p.kl, ku=p.ku, ipiv=ipiv, info=p.info),
        Gbtrs(a=ab, b=p.b, source=p.source_b, kl=p.kl, ku=p.ku, ipiv=ipiv, trans="N"),
    )


def pbsv(p: Pbsv, steps: Recorder) -> None:
    ab = p.a if p.keeps_factors else steps.like(p.a)
    factor = Pbtrf(a=ab, source=p.source, info=p.info, lower=p.lower)
    in_turn(steps, factor, Pbtrs(a=ab, b=p.b, source=p.source_b, lower=p.lower))


def _solve_general(
    steps: Recorder, write: Callable[[View], None], width: int, b: View, source: View, info: View
) -> None:
    """`write` fills a band with `width` diagonals on either side."""
    ab = steps.matrices(b.dtype, b.batch, 3 * width + 1, b.rows)
    write(ab.block(2 * width + 1, b.rows, width))
    in_turn(steps, Gbsv(a=ab, source=ab, b=b, source_b=source, info=info, kl=width, ku=width))


def block_matrix(p: Btsv) -> Task:
    return {"blocks": p.blocks, "size": p.size, "lower": p.lower, "diagonal": p.a, "upper": p.upper}


def btsv(p: Btsv, steps: Recorder) -> None:
    def write(band: View) -> None:
        steps.helper("blocks_to_band", band, band=band, a=block_matrix(p), above=width if p.upper else 0)

    width = min(2 * p.size, p.a.rows) - 1
    if p.upper:
        return _solve_general(steps, write, width, p.b, p.source, p.info)
    write(ab := steps.matrices(p.dtype, p.batch, width + 1, p.a.rows))
    in_turn(steps, Pbsv(a=ab, source=ab, b=p.b, source_b=p.source, info=p.info, lower=True))


def periodic(p: PeriodicGtsv, steps: Recorder, in_blocks: bool = False) -> None:
    """kernels/structured/periodic.cu says how it is folded."""
    m, info = p.a.rows, steps.matrices(INT32, p.batch, 1)
    ring: Task = {"m": m, "dl": p.dl, "d": p.a, "du": p.du, "has_sum": steps.zeros(INT32, p.batch)}
    x = steps.matrices(p.dtype, p.batch, round_up(m, 1 + in_blocks), p.b.cols)
    steps.helper("find_sums", p.a, a=ring)
    steps.helper("fold_sides", x, to=x, source=p.source, a=ring)
    if in_blocks:
        lower, diagonal, upper = (steps.matrices(p.dtype, p.batch, x.rows - gap, 2) for gap in (2, 0, 2))
        for blocks, down in ((lower, 2), (diagonal, 0), (upper, -2)):
            steps.helper("fold_to_blocks", blocks, blocks=blocks, a=ring, down=down)
        in_turn(steps, Btsv(a=diagonal, lower=lower, upper=upper, b=x, source=x, info=info))
    else:
        _solve_general(steps, lambda band: steps.helper("fold_to_band", band, band=band, a=ring), 2, x, x, info)
    terms, misses = (steps.zeros(real_of(p.dtype), p.batch, p.b.cols) for _ in range(2))
    steps.helper("measure_terms", p.b, terms=terms, misses=misses, folded=x, source=p.source, a=ring)
    steps.helper("unfold_sides", p.b, to=p.b, folded=x, terms=terms, misses=misses, a=ring)


periodic_in_blocks = partial(periodic, in_blocks=True)

ALGORITHMS = {
    # A system takes as long alone as in a batch that fills the card, so a batch is never cut into chunks.
    **{record.__name__: (Algorithm("factored", record, takes_any_batch=True),) for record in (gbsv, pbsv)},
    "btsv": (Algorithm("banded", chunked(btsv), takes_any_batch=True),),
    "periodic_gtsv": (Algorithm("banded", chunked(periodic), takes_any_batch=True),),
}
