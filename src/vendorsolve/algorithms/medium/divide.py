"""Divide and conquer for real tridiagonal and bidiagonal matrices. kernels/medium/merge.cuh has the mathematics.

A matrix is padded to a power of two of equal leaves, so the parts of one size, in all matrices, are one batch.
"""

from collections.abc import Sequence

from ...kernels import Module, constants
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gemm
from ...planning.tasks import Task
from ...planning.views import View
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.steps import ZERO
from ...tuning import blocks

THREADS, LEAF, STAGES, FIELDS = constants("medium/divide.cu", "THREADS", "LEAF", "STAGES", "FIELDS")


def _join(steps: GpuRecorder, to: View, halves: View, factors: View, n: int) -> None:
    """The last merge's product, for one side. It goes straight to `to`, if that is real."""
    half = halves.cols
    with steps.scope():
        found = to if to.dtype == halves.dtype else steps.matrices(halves.dtype, to.batch, n, n)
        for top, rows in ((0, half), (half, n - half)):
            a, b, c = halves.block(rows, half, top), factors.block(half, n, top), found.block(rows, n, top)
            if rows:
                steps.solve(Gemm(a=a, b=b, c=c, source=c, alpha=1, beta=0))
        if found is to:
            steps.fill(to.block(to.rows - n, n, top=n))
            steps.fill(to.block(n, to.cols - n, left=n))
            steps.fill(to.block(to.rows - n, to.cols - n, n, n), 1)
        else:
            steps.helper("embed", to, to=to, source=found, n=n)


def divide_and_conquer(
    steps: GpuRecorder,
    d: View,
    e: View,
    values: View,
    vectors: Sequence[View],
    is_singular: bool,
    wanted: View | None = None,
) -> None:
    """`vectors` is empty, or the eigenvectors, or the right and the left singular vectors.

    They go in the top left corner of each, which is otherwise the identity. A matrix that is not `wanted` gets junk.
    """
    n, batch, real, sides = d.rows, d.batch, d.dtype, len(vectors)
    levels = max(ceil_log(ceil_div(n, LEAF)), 1)
    leaf = ceil_div(n, 1 << levels)
    count = leaf << levels
    module = Module.of("medium/divide", real, steps.limits.wave, SINGULAR=is_singular)

    def by_side(stack: View) -> list[View | None]:
        """A stack has all the matrices of the first side, one on top of the other, and then those of the second."""
        each = [
            stack.block(count, stack.cols, side * batch * count)._replace(batch=batch, stride=count)
            for side in range(sides)
        ]
        return [*each, None, None][:2]

    def merge(size: int, stages: range, factors: list[View | None]) -> None:
        log_lanes = blocks.log_merging_lanes(size, batch * count, steps.limits)
        launch = Launch(module, "merge", (ceil_div(count << log_lanes, THREADS), batch, 1), THREADS)
        with steps.repeat(len(stages)) as depth:
            stage = ZERO.moved(stages.start).stepping(depth, 1)
            steps.launch(launch, {**task, "size": size, "log_lanes": log_lanes, "stage": stage, "vectors": factors})

    with steps.scope():
        # The parts' vectors go to and fro between `turns`, and the last merge finds them in the first.
        turns = [steps.matrices(real, 1, sides * batch * count, count // share) for share in (2, 4)]
        last = steps.matrices(real, 1, batch * count, count if sides else 0)
        factors = turns[0]._replace(address=last.address)
        task: Task = {
            "matrix": {"n": n, "d": d, "e": e}, "count": count, "values": values, "wanted": wanted,
            "slots": steps.matrices(real, batch, count, FIELDS).address,
        }  # fmt: skip
        launch = Launch(module, "solve_leaves", (1 << levels, batch, 1), THREADS, module.size_of("LeafShared"))
        leaves = by_side(turns[(levels - 1) % 2])
        steps.launch(launch, {**task, "size": leaf, "log_lanes": 0, "stage": 0, "vectors": leaves})
        for above in range(levels - 1, 0, -1):
            merge(size := count >> above, range(STAGES), by_side(factors))
            if sides:
                half, parts = size // 2, sides * batch * (2 << above)
                a, b, c = (
                    stack._replace(batch=parts, rows=half, cols=cols, stride=half)
                    for stack, cols in ((turns[above % 2], half), (factors, size), (turns[1 - above % 2], size))
                )
                steps.solve(Gemm(a=a, b=b, c=c, source=c, alpha=1, beta=0))

        if not sides:
            return merge(count, range(STAGES - 1), [None, None])
        # The last merge makes one side at a time, which halves the memory that it needs.
        last = last._replace(rows=count, batch=batch, stride=count)
        for side, (to, halves) in enumerate(zip(vectors, filter(None, by_side(turns[0])), strict=True)):
            merge(count, range(STAGES - 1 if side else 0, STAGES), [None, last] if side else [last, None])
            _join(steps, to, halves, last, n)
