"""Block-tridiagonal systems by cyclic reduction, which spreads even one over the card.

A positive definite system needs no pivoting. Any other may have singular diagonal blocks, so it is reduced by
reflections (Wright, 1992). Two blocks of unknowns make a group, and each group of equations joins two neighbouring
groups of unknowns. The QR factorisation of two groups of equations eliminates the unknowns between them.
"""

from ...kernels import Module
from ...planning.algorithm import Algorithm, Standing, require
from ...planning.compound import Gesv
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Geqrf, Ormqr, Trsm
from ...planning.structured import Btsv
from ...planning.tasks import Task
from ...planning.wrappers import chunked
from ...runtime.builder import ceil_div, ceil_log, round_up
from ...runtime.dtypes import INT32, real_of
from ...runtime.routines import INT_MAX
from ...tuning import structured
from ..composite.direct import in_turn
from .band_systems import block_matrix, periodic_in_blocks

BLOCK_SIZES = 4, 8, 12, 16, 24, 32  # for which the kernel is compiled


def cyclic(p: Btsv, steps: GpuRecorder) -> None:
    require(not p.upper, "it needs positive_definite=True")
    require(p.size <= BLOCK_SIZES[-1], f"size is {p.size}; a thread holds at most {BLOCK_SIZES[-1]} elements")
    room, nrhs, wave = next(size for size in BLOCK_SIZES if size >= p.size), p.b.cols, steps.limits.wave
    module, rows = Module.of("structured/cyclic", p.dtype, wave, M=room), 3 * room + nrhs
    require(rows <= (most := module.constant("MOST_THREADS")), f"nrhs is {nrhs}; it takes at most {most - 3 * room}")
    task: Task = {
        "blocks": p.blocks, "size": p.size, "nrhs": nrhs, "lower": p.lower, "diagonal": p.a, "x": p.b,
        "source": p.source, "info": p.info, "fronts": steps.matrices(p.dtype, p.batch, rows * room, p.blocks),
        "updates": steps.matrices(p.dtype, p.batch, rows + nrhs, room * p.blocks),
    }  # fmt: skip
    levels = {1 << level: max(ceil_div(p.blocks, 1 << level) // 2, 1) for level in range(ceil_log(p.blocks) + 1)}
    steps.fill(p.info)
    for stride, fronts in levels.items():
        shared = rows * module.constant("LD") * p.dtype.itemsize
        steps.launch(
            Launch(module, "eliminate", (fronts, p.batch, 1), round_up(rows, wave), shared), {**task, "stride": stride}
        )
    for stride, fronts in reversed(levels.items()):
        grid = ceil_div(fronts * nrhs, wave // module.constant("GROUP")), p.batch, 1
        steps.launch(
            Launch(module, "substitute", grid, wave), {"system": {**task, "stride": stride}, "count": fronts * nrhs}
        )


def orthogonal(p: Btsv, steps: GpuRecorder) -> None:
    width, nrhs, groups = 2 * p.size, p.b.cols, ceil_div(p.blocks, 2)
    require(p.batch * groups * width <= INT_MAX, f"it takes at most {INT_MAX} rows in all")
    y = steps.matrices(p.dtype, p.batch, groups * width, nrhs)
    scales = steps.matrices(real_of(p.dtype), p.batch, y.rows)
    steps.helper("measure_rows", y.block(y.rows, 1), scales=scales, a=block_matrix(p))

    def reduce(groups: int, stride: int, helper: str, equations: Task) -> None:
        count = ceil_div(groups, 2)
        at = steps.matrices(p.dtype, p.batch * count, 2 * width, 3 * width + nrhs)
        pairs: Task = {"at": at, "groups": groups, "width": width}
        between, rest = at.block(2 * width, width), at.block(2 * width, 2 * width + nrhs, left=width)
        tau = steps.matrices(p.dtype, at.batch, width)
        steps.helper(helper, at, to=pairs, **equations)
        reflect = Ormqr(a=between, tau=tau, c=rest, source=rest, left=True, trans="C")
        in_turn(steps, Geqrf(a=between, source=between, tau=tau), reflect)
        if count > 1:
            reduce(count, 2 * stride, "next_pairs", {"reflected": at})
        else:
            before, after = (at.block(width, width, width, part * width) for part in (1, 2))
            steps.helper("close_cycle", last := steps.like(before), to=last, before=before, after=after)
            ipiv, sides = steps.matrices(INT32, p.batch, width), at.block(width, nrhs, width, 3 * width)
            first = y.block(width, nrhs)
            in_turn(steps, Gesv(a=last, source=last, b=first, source_b=sides, ipiv=ipiv, info=p.info, zero_based=False))

        sides, triangle = at.block(width, nrhs, left=3 * width), at.block(width, width)
        steps.helper("subtract_known", sides, pairs=pairs, y=y, stride=stride)
        divide = Trsm(
            a=triangle, b=sides, source=sides, left=True, lower=False, trans="N", unit_diagonal=False, alpha=1
        )
        in_turn(steps, divide)
        steps.helper("keep_solved", sides, pairs=pairs, y=y, stride=stride)

    reduce(groups, width, "first_pairs", {"a": block_matrix(p), "source": p.source, "scales": scales})
    steps.copy(p.b, y.block(p.b.rows, nrhs))
    steps.helper("flag_not_finite", p.b, info=p.info, x=p.b)


ALGORITHMS = {
    "btsv": (
        Algorithm("cyclic", chunked(cyclic), is_own_kernel=True, standing=lambda p, limits: Standing.SUITED),
        Algorithm("orthogonal", chunked(orthogonal), standing=structured.orthogonal_standing),
    ),
    "periodic_gtsv": (Algorithm("blocks", chunked(periodic_in_blocks), standing=structured.folded_blocks_standing),),
}
