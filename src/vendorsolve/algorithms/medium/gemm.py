"""The own matrix product and repeated squaring, and the forms in which the medium algorithms ask for a product."""

from dataclasses import replace

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch, Limits
from ...planning.problems import Gemm
from ...planning.recorder import Recorder
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import within_grid
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.dtypes import INT32, is_complex
from ...runtime.varying import Term, Varying, shifted_down

THREADS, SIDE = constants("medium/tile.cuh", "THREADS", "SIDE")
SUMMED_TERMS = 1024  # a power of two
SQUARING_BLOCKS = 1024  # about as many as a large card runs at once


def tiled(p: Gemm, steps: GpuRecorder, wanted: View | None = None) -> None:
    """It is slower than the vendors' products, but takes any steps, needs no handle, and can skip a matrix."""
    m, n = p.c.rows, p.c.cols
    task: Task = {
        "m": m, "n": n, "k": p.a.cols, "a": {"view": p.a, "conjugated": p.conjugate_a},
        "b": {"view": p.b, "conjugated": p.conjugate_b}, "c": p.c, "source": p.source, "alpha": p.alpha, "beta": p.beta,
        "wanted": wanted,
    }  # fmt: skip
    module = Module.of("medium/gemm", p.dtype, steps.limits.wave)
    grid = ceil_div(m, SIDE) * ceil_div(n, SIDE), 1, p.batch
    steps.launch(Launch(module, "gemm", grid, THREADS, module.size_of("ProductShared")), task)


def square_repeatedly(steps: GpuRecorder, to: View, x: View, y: View, counts: View, is_active: View) -> None:
    """Squares each matrix as often as its count says. `x` has them less the identity; it and `y` are scratch."""
    folded = steps.zeros(INT32, x.batch + 1, x.rows + 1)  # the ticket counter, and then each matrix's state
    tiles = ceil_div(x.rows, SIDE) ** 2
    module = Module.of("medium/square", x.dtype, steps.limits.wave, MOST_SQUARINGS=is_active.rows)
    grid, shared = (min(int(x.batch) * tiles, SQUARING_BLOCKS), 1, 1), module.size_of()
    task: Task = {"n": x.rows, "batch": x.batch, "tiles": tiles, "tickets": folded.address}
    views = {"to": to, "x": x, "y": y, "is_active": is_active, "counts": counts, "folded": folded.part(x.batch, 1)}
    steps.launch(Launch(module, "square", grid, THREADS, shared), {**task, **views})


def _into_scratch(steps: Recorder, a: View, b: View, conjugate_a: bool, conjugate_b: bool) -> Gemm:
    # BLAS conjugates only what it transposes, which decides the product's layout.
    conjugated = (a if conjugate_a else b if conjugate_b else None) if is_complex(a.dtype) else None
    if conjugated and not conjugated.T.is_column_major:
        c = steps.matrices(a.dtype, a.batch, b.cols, a.rows).T
    else:
        c = steps.matrices(a.dtype, a.batch, a.rows, b.cols)
    return Gemm(a=a, b=b, c=c, source=c, alpha=1, beta=0, conjugate_a=conjugate_a, conjugate_b=conjugate_b)


def product(steps: Recorder, a: View, b: View, conjugate_a: bool = False, conjugate_b: bool = False) -> View:
    """a b, in scratch that is left unwritten where `a` has no columns. At most one factor may be conjugated."""
    if not (p := _into_scratch(steps, a, b, conjugate_a, conjugate_b)).is_empty:
        with steps.unless_zero(a.cols):
            steps.solve(p)
    return p.c


def _sums_in_order(a: View, b: View, limits: Limits) -> bool:
    """The vendor cuts up the sums of aᴴ b only for one matrix whose tiles leave the card idle. `split` always does."""
    fills_card = int(a.cols) * int(b.cols) >= limits.together * SIDE**2
    return a.batch != 1 or (fills_card and not limits.can_split(a.dtype))


def inner_products(steps: GpuRecorder, a: View, b: View) -> View:
    """aᴴ b, in scratch. Equal terms that are summed in order all round one way, so a long sum goes in pieces."""
    if int(a.rows) <= SUMMED_TERMS or a.is_empty or b.is_empty or not _sums_in_order(a, b, steps.limits):
        return product(steps, a.T, b, conjugate_a=True)
    steps.fill((p := _into_scratch(steps, a.T, b, conjugate_a=True, conjugate_b=False)).c)
    log_piece, log_all = ceil_log(SUMMED_TERMS), ceil_log(int(a.rows))
    with steps.repeat(turns := shifted_down(a.rows + SUMMED_TERMS - 1, log_piece)) as depth:
        start = Varying(0, (Term(depth, SUMMED_TERMS, int(turns)),))
        left = a.rows - start
        # The runner cannot compare, so each condition is a shift that leaves 0 where it does not hold.
        is_whole = shifted_down(left, log_piece)
        is_short = shifted_down((1 << log_all) + SUMMED_TERMS - 1 - left, log_all)
        for applies, terms in ((is_whole, SUMMED_TERMS), (is_short, left)):
            with steps.unless_zero(applies), steps.scope():
                steps.solve(replace(p, a=a.block(terms, a.cols, start).T, b=b.block(terms, b.cols, start), beta=1))
    return p.c


def subtraction(c: View, a: View, b: View, conjugate_b: bool = False) -> Gemm:
    return Gemm(a=a, b=b, c=c, source=c, alpha=-1, beta=1, conjugate_b=conjugate_b)


def subtract_product(steps: Recorder, c: View, a: View, b: View) -> None:
    if not (p := subtraction(c, a, b)).is_empty:
        steps.solve(p)


ALGORITHMS = {"gemm": (Algorithm("tiled", within_grid(tiled), is_own_kernel=True, takes_varying_sizes=True),)}
