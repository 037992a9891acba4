"""What follows from an LU or a Cholesky factorisation, by the best algorithm for each part."""

from ...planning.compound import Det, Gesv, Inverse, Permutation, Posv, Potri, Spoil, Sygvd, UnpackLu
from ...planning.problems import NOT_FINITE, Gemm, Getrf, Getrs, Potrf, Potrs, Problem, Syevd, Trsm
from ...planning.recorder import Recorder
from ...planning.views import UPPER, View
from ...runtime.dtypes import INT32, real_of

SCANNED_ORDER = 64  # up to which one thread reads a diagonal sooner than another launch could start


def column_lengths(steps: Recorder, a: View, count: int = 2) -> View:
    """Of `count` matrices side by side, as a column for each."""
    lengths = steps.matrices(real_of(a.dtype), a.batch, a.cols // count, count)
    steps.per_column("sum_squares", a, sums=lengths._replace(rows=a.cols, cols=1), a=a, takes_root=True)
    return lengths


def product_into(to: View, a: View, b: View, is_adjoint: bool = False) -> Gemm:
    return Gemm(a=a.T if is_adjoint else a, b=b, c=to, source=to, alpha=1, beta=0, conjugate_a=is_adjoint)


def in_turn(steps: Recorder, *parts: Problem) -> None:
    """Each part's workspace is free for the next."""
    for part in parts:
        if not part.is_empty:
            with steps.scope():
                steps.solve(part)


def gesv(p: Gesv, steps: Recorder) -> None:
    factor = Getrf(a=p.a, source=p.source, ipiv=p.ipiv, info=p.info, zero_based=p.zero_based, orders=p.orders)
    solve = Getrs(a=p.a, b=p.b, source=p.source_b, ipiv=p.ipiv, trans="N", zero_based=p.zero_based, orders=p.orders)
    in_turn(steps, factor, solve)


def posv(p: Posv, steps: Recorder) -> None:
    factor = Potrf(a=p.a, source=p.source, info=p.info, lower=p.lower, clean=False, orders=p.orders)
    in_turn(steps, factor, Potrs(a=p.a, b=p.b, source=p.source_b, lower=p.lower, orders=p.orders))


def inverse(p: Inverse, steps: Recorder) -> None:
    factors = steps.like(p.a)
    solve: Problem
    if p.positive_definite:
        in_turn(steps, Potrf(a=factors, source=p.source, info=p.info, lower=True, clean=True))
        solve = Potrs(a=factors, b=p.a, source=p.a, lower=True)
    else:
        ipiv = steps.matrices(INT32, p.batch, p.a.rows)
        in_turn(steps, Getrf(a=factors, source=p.source, ipiv=ipiv, info=p.info))
        solve = Getrs(a=factors, b=p.a, source=p.a, ipiv=ipiv, trans="N")
    steps.fill(p.a, 1)
    in_turn(steps, solve)


def begin_inverse(p: Potri, steps: Recorder, factor: View, identity: View | None) -> None:
    """Writes `info`, and the identity if it is wanted."""
    if is_cleared := factor.rows > SCANNED_ORDER:
        steps.fill(p.info)
    n, views = factor.rows, {"identity": identity, "factor": factor, "info": p.info}
    steps.helper("begin_inverse", identity or factor.block(n, 1), **views, n=n, is_cleared=is_cleared)


def potri(p: Potri, steps: Recorder) -> None:
    factor = steps.copy_of(p.a) if p.source == p.a else p.source
    begin_inverse(p, steps, factor, p.a)
    in_turn(steps, Potrs(a=factor, b=p.a, source=p.a, lower=p.lower))


def det(p: Det, steps: Recorder) -> None:
    ipiv = p.ipiv or steps.matrices(INT32, p.batch, p.a.rows)
    in_turn(steps, Getrf(a=p.a, source=p.source, ipiv=ipiv, info=steps.matrices(INT32, p.batch, 1)))
    diagonal = p.a.diagonal()
    steps.per_column("multiply_pivots", diagonal, value=p.value, diagonal=diagonal, logarithm=p.logarithm, ipiv=ipiv)


def unpack_lu(p: UnpackLu, steps: Recorder) -> None:
    places = p.places or steps.matrices(INT32, p.batch, p.a.rows)
    steps.follow_swaps(places, p.ipiv)
    if p.p:
        steps.helper("unpack_lower", p.p, to=p.p, source=None, places=places)
    steps.helper("unpack_lower", p.lower, to=p.lower, source=p.a, places=None if p.p or p.places else places)
    steps.extract(p.upper, p.a, UPPER)


def permutation(p: Permutation, steps: Recorder) -> None:
    steps.follow_swaps(p.a, p.ipiv, is_backwards=True)


def spoil(p: Spoil, steps: Recorder) -> None:
    steps.helper("spoil", p.a, to=p.a, failed=p.failed)


def sygvd(p: Sygvd, steps: Recorder) -> None:
    """With B = L Lᴴ, the eigenvectors of L⁻¹ A L⁻ᴴ are Lᴴ V."""
    c, minor = steps.like(p.a), steps.matrices(INT32, p.batch, 1)

    def divided(to: View, left: bool, by_adjoint: bool) -> Trsm:
        return Trsm(
            a=p.b, b=to, source=c, left=left, lower=p.lower, trans="C" if by_adjoint == p.lower else "N",
            unit_diagonal=False, alpha=1, orders=p.orders,
        )  # fmt: skip

    steps.helper("copy_blocks", c, to=c, source=p.source, orders=p.orders, side=1 if p.lower else -1)
    in_turn(
        steps,
        Potrf(a=p.b, source=p.source_b, info=minor, lower=p.lower, clean=False, orders=p.orders),
        divided(c, left=True, by_adjoint=False),
        divided(c, left=False, by_adjoint=True),
        Syevd(a=c, source=c, w=p.w, info=p.info, lower=True, vectors=p.vectors, orders=p.orders),
    )
    if p.vectors:  # a solve takes every column of a slot, so with `orders` it cannot write to the caller's
        in_turn(steps, divided(c if p.orders else p.a, left=True, by_adjoint=True))
    if p.vectors and p.orders:
        steps.helper("copy_blocks", c, to=p.a, source=c, orders=p.orders, side=0)
    reports = {"info": p.info, "minor": minor, "orders": p.orders}
    steps.helper("merge_info", minor._replace(dtype=p.dtype), **reports, n=p.a.rows, not_finite=NOT_FINITE)
