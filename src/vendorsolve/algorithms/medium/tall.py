"""A tall matrix by a tree: its pieces are factored as a batch, and then the stack of their triangles.

Its QR has Householder's accuracy at any rank. kernels/medium/signs.cu then gives it LAPACK's signs and reflectors.
"""

from dataclasses import replace
from math import prod

from ...kernels import Module
from ...planning.algorithm import Algorithm, Standing, require
from ...planning.compound import Lstsq
from ...planning.launches import MAX_GRID, GpuRecorder, Launch, Limits
from ...planning.ordering import Ordering, order_lines
from ...planning.problems import Geqrf, Gesvd, Qr
from ...planning.scaling import normalise
from ...planning.screening import restore_gesvd
from ...planning.tasks import Task
from ...planning.views import UPPER, View, triangle
from ...planning.wrappers import chunked, panels, sparing
from ...runtime.builder import ceil_div, round_up
from ...tuning import blocks, shapes
from ..composite.least_squares import completed
from ..composite.orthogonal import thin_svd_after_qr
from .gemm import subtract_product
from .orthogonal import Reflectors, factor_block
from .substitution import Triangle, solve

MOST_COLUMNS = 256
FEWEST_ROWS_TO_A_COLUMN = 4  # in a piece; each level of the tree is shorter than the last by this factor
NARROW_VALUES = 12  # columns, past which one block finds singular values more slowly than the stack's launches do
ALIGNED_ROWS = 4  # the vendors' fastest products want columns that start at multiples of 16 bytes


def _pieces(rows: int, cols: int) -> tuple[int, int]:
    """How many pieces a matrix is cut into, and their height."""
    count = ceil_div(rows, max(blocks.TREE_LEAF, FEWEST_ROWS_TO_A_COLUMN * cols))
    return count, round_up(ceil_div(rows, count), ALIGNED_ROWS)


def _one_on_another(steps: GpuRecorder, like: View, rows: int) -> View:
    return steps.matrices(like.dtype, 1, like.batch * rows, like.cols)._replace(
        batch=like.batch, rows=rows, stride=rows
    )


def _stacked(steps: GpuRecorder, source: View, padded: int, order: Ordering | None = None) -> View:
    """A copy, with zeros below it to `padded` rows: whole pieces. One stands on the next, so all pieces are a batch."""
    rows, cols, stack = source.rows, source.cols, _one_on_another(steps, source, padded)
    steps.fill(stack.block(padded - rows, cols, top=rows))
    top = stack.block(rows, cols)
    normalise(steps, top, source, order) if order else steps.copy(top, source)
    return top


def _cut(stack: View, count: int, height: int) -> View:
    """The first `count` runs of `height` rows in each matrix."""
    return stack._replace(batch=stack.batch * count, rows=height, stride=height)


def _factor_pieces(steps: GpuRecorder, a: View) -> tuple[View, Reflectors, View]:
    """For `a` from `_stacked`: its pieces as a batch, their reflectors, and each matrix's triangles one on another."""
    n, (count, height) = a.cols, _pieces(a.rows, a.cols)
    pieces = _cut(a, count, height)
    require(int(pieces.batch) <= MAX_GRID[1], f"it has {pieces.batch} pieces; the limit is {MAX_GRID[1]}")
    block = Reflectors.room(steps, height, steps.matrices(a.dtype, pieces.batch, n), n)
    factor_block(steps, pieces, block, n)
    triangles = _one_on_another(steps, a, count * n)
    steps.extract(_cut(triangles, count, n), pieces.block(n, n), UPPER)
    return pieces, block, triangles


def _multiply_pieces(steps: GpuRecorder, pieces: View, block: Reflectors, squares: View | None) -> None:
    """Each piece becomes its Q, times its own of the `squares`, which are laid out like the triangles."""
    n = pieces.cols
    if squares:
        steps.copy(pieces.block(n, n), _cut(squares, squares.rows // n, n))
    else:
        steps.fill(pieces.block(n, n), 1)
    block.find_overlaps(steps)
    block.apply(steps, pieces, adjoint=False, top_only=True)


def _orthonormalise(steps: GpuRecorder, a: View, r: View) -> None:
    """`a`, which is from `_stacked`, becomes Q."""
    pieces, block, triangles = _factor_pieces(steps, a)
    if triangles.rows == a.cols:
        steps.copy(r, triangles)
        return _multiply_pieces(steps, pieces, block, None)
    # The triangles must be evenly spaced, so they have no padding. The next level gets a padded copy if it needs one.
    padded = prod(_pieces(triangles.rows, a.cols))
    above = triangles if padded == triangles.rows else _stacked(steps, triangles, padded)
    _orthonormalise(steps, above, r)
    steps.copy(triangles, above)
    _multiply_pieces(steps, pieces, block, triangles)


def _stacked_copy(steps: GpuRecorder, source: View, order: Ordering | None = None) -> View:
    m, n = source.rows, source.cols
    require(n <= MOST_COLUMNS, f"n is {n}; it takes at most {MOST_COLUMNS}")
    require(_pieces(m, n)[0] > 1, f"m is {m}; it is for matrices of more than {blocks.TREE_LEAF} rows")
    return _stacked(steps, source, prod(_pieces(m, n)), order)


def _factor_signed(steps: GpuRecorder, a: View, tau: View) -> View:
    """The top square of Q becomes the LU factors of Q - S. Returns the signs S, as matrices whose rows are all S."""
    n, wave = a.rows, steps.limits.wave
    widest = blocks.substituting_width(a.dtype, steps.limits)
    threads = round_up(widest, wave)
    module = Module.of("medium/signs", a.dtype, wave, WIDTH=widest, THREADS=threads)
    signs = steps.like(tau)
    for start, width in panels(steps, n, widest):
        end, square = start + width, a.block(width, width, start, start)
        task: Task = {
            "width": width,
            "a": square,
            "signs": signs.block(width, 1, start),
            "tau": tau.block(width, 1, start),
        }
        steps.launch(Launch(module, "factor_signed", (a.batch, 1, 1), threads, module.size_of()), task)
        upper, lower = a.block(width, n - end, start, end), a.block(n - end, width, end, start)
        with steps.unless_zero(n - end):
            solve(steps, Triangle(square, lower=True, is_unit=True), upper, upper)
            solve(steps, Triangle(square.T, lower=True), lower.T, lower.T)
            subtract_product(steps, a.block(n - end, n - end, end, end), lower, upper)
    return signs._replace(rows=n, cols=n, row_step=0, col_step=1)


def _factors(steps: GpuRecorder, source: View, tau: View) -> tuple[View, View, View, View]:
    """Q and R, before their signs are changed; then the LU factors and the signs of `_factor_signed`."""
    n, q = source.cols, _stacked_copy(steps, source)
    r = steps.matrices(source.dtype, source.batch, n, n)
    with steps.scope():
        _orthonormalise(steps, q, r)
    lu = steps.copy_of(q.block(n, n))
    return q, r, lu, _factor_signed(steps, lu, tau)


def geqrf(p: Geqrf, steps: GpuRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    q, r, lu, signs = _factors(steps, p.source, p.tau)
    solve(steps, Triangle(lu.T, lower=True), p.a.block(m - n, n, top=n).T, q.block(m - n, n, top=n).T)
    steps.copy(p.a.block(n, n), lu, triangle(lower=True, strict=True))
    steps.helper("multiply", r, UPPER, to=p.a, source=r, factors=signs.T)


def qr(p: Qr, steps: GpuRecorder) -> None:
    require(p.r.rows == p.a.cols, "it makes no full Q")
    q, r, _, signs = _factors(steps, p.source, steps.matrices(p.dtype, p.batch, p.a.cols))
    steps.helper("multiply", r, to=p.r, source=r, factors=signs.T)
    if p.q:
        steps.helper("multiply", q, to=p.q, source=q, factors=signs)


def gesvd(p: Gesvd, steps: GpuRecorder) -> None:
    """The stack of triangles has the same singular values and V."""
    p = p.as_tall()
    require(p.is_thin, "it makes no full U")
    order = order_lines(steps, p.source)
    with steps.scope():
        a = _stacked_copy(steps, p.source, order)
        pieces, block, triangles = _factor_pieces(steps, a)
        u = p.u and triangles._replace(address=steps.like(triangles).address)
        stack = replace(p, a=triangles, source=triangles, u=u)
        # So small a triangle's SVD is one launch, where the stack's is a dozen, or two dozen with vectors.
        if a.cols <= (blocks.THIN_WIDTH if p.u or p.vh else NARROW_VALUES):
            thin_svd_after_qr(stack, steps.matrices(p.dtype, p.batch, a.cols, a.cols), steps)
        else:
            steps.solve(stack)
        if p.u:
            _multiply_pieces(steps, pieces, block, u)
            steps.copy(p.u, a)
    restore_gesvd(p, steps, order)


def lstsq(p: Lstsq, steps: GpuRecorder) -> None:
    """The stack of triangles, with the same rows of Qᴴ B, has the same solutions and singular values."""
    (m, n), nrhs = (p.a.rows, p.a.cols), p.b.cols
    _, block, triangles = _factor_pieces(steps, _stacked_copy(steps, p.source))
    (count, height), tops = _pieces(m, n), _one_on_another(steps, p.b, triangles.rows)
    with steps.scope():
        pieces = _cut(_stacked(steps, p.b, count * height), count, height)
        block.find_overlaps(steps)
        block.apply(steps, pieces, adjoint=True)
        steps.copy(_cut(tops, count, n), pieces.block(n, nrhs))
    steps.solve(replace(p, a=triangles, source=triangles, b=tops, is_reduced=True))


def qr_standing(p: Geqrf | Qr, limits: Limits) -> Standing:
    """Skip the tree when the one-launch `geqrf` fits."""
    is_one_launch = shapes.has_few_long_columns(p.a, limits) and blocks.fits_thin(p.a, limits)
    return Standing.SUITED if shapes.is_very_tall(p.a) and not is_one_launch else Standing.UNSUITED


def svd_standing(p: Gesvd, limits: Limits) -> Standing:
    """It comes after a direct method that has room, and before a whole QR factorisation."""
    return Standing.USUAL if shapes.is_very_tall(p.as_tall().a) else Standing.UNSUITED


def lstsq_standing(p: Lstsq, limits: Limits) -> Standing:
    return Standing.SUITED if shapes.is_very_tall(p.a) else Standing.UNSUITED


ALGORITHMS = {
    "geqrf": (Algorithm("tree", chunked(geqrf), is_own_kernel=True, standing=qr_standing),),
    "qr": (Algorithm("tree", chunked(qr), is_own_kernel=True, standing=qr_standing),),
    "gesvd": (Algorithm("tree", sparing(gesvd), is_own_kernel=True, standing=svd_standing),),
    "lstsq": (Algorithm("tree", completed(lstsq), is_own_kernel=True, standing=lstsq_standing),),
}
