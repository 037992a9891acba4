"""What works on LDL and pivoted QR factors as plain matrices, on every device."""

from typing import NamedTuple, Self

from ...planning.algorithm import Algorithm
from ...planning.problems import Orgqr, Trsm
from ...planning.recorder import Recorder
from ...planning.structured import Geqp3, Ldl, PivotedQr, Sytrf, Sytrs
from ...planning.views import UPPER, View
from ...planning.wrappers import chunked
from ...runtime.dtypes import INT32
from ..composite.direct import in_turn


def as_lower(a: View, lower: bool) -> View:
    """An upper triangle is factored from its last row up."""
    return a if lower else a.reversed()


def rows_as_lower(x: View, lower: bool) -> View:
    return x if lower else x.upside_down()


class Unpacked(NamedTuple):
    """Row i of the matrix is row places[i] of L D Lᴴ."""

    triangle: View
    places: View
    kinds: View

    @classmethod
    def of(cls, steps: Recorder, a: View, ipiv: View, p: Ldl | Sytrs, d: View | None = None) -> Self:
        """The views are `as_lower`."""
        swaps, kinds, places = (steps.matrices(INT32, a.batch, a.rows) for _ in range(3))
        triangle = steps.like(a).T  # so that neighbouring threads swap neighbours
        steps.helper("decode_pivots", swaps, swaps=swaps, kinds=kinds, ipiv=ipiv, is_reversed=not p.lower)
        steps.helper("unpack_ldl", a, l=triangle, d=d, a=a, kinds=kinds, hermitian=p.hermitian)
        steps.helper("swap_later", triangle.block(a.rows, 1), l=triangle, swaps=swaps, kinds=kinds)
        steps.follow_swaps(places, swaps)
        return cls(triangle, places, kinds)


def sytrs(p: Sytrs, steps: Recorder) -> None:
    def solve(trans: str) -> Trsm:
        return Trsm(a=factors.triangle, b=x, source=x, left=True, lower=True, trans=trans, unit_diagonal=True, alpha=1)

    a, (b, source, ipiv) = as_lower(p.a, p.lower), (rows_as_lower(each, p.lower) for each in (p.b, p.source, p.ipiv))
    factors, x = Unpacked.of(steps, a, ipiv, p), steps.like(b)
    steps.helper("place_rows", x, to=x, source=source, places=factors.places)
    in_turn(steps, solve("N"))
    steps.helper("divide_blocks", x, x=x, a=a, kinds=factors.kinds, hermitian=p.hermitian)
    in_turn(steps, solve("C" if p.hermitian else "T"))
    steps.helper("pick_columns", b.T, to=b.T, source=x.T, places=factors.places)


def ldl(p: Ldl, steps: Recorder) -> None:
    packed, ipiv, info = steps.like(p.a), steps.like(p.perm), steps.matrices(INT32, p.batch, 1)
    in_turn(steps, Sytrf(a=packed, source=p.source, ipiv=ipiv, info=info, lower=p.lower, hermitian=p.hermitian))
    packed, to, d = (as_lower(each, p.lower) for each in (packed, p.a, p.d))
    triangle, places, _ = Unpacked.of(steps, packed, rows_as_lower(ipiv, p.lower), p, d)
    steps.helper("pick_columns", to.T, to=to.T, source=triangle.T, places=places)
    steps.helper(
        "list_rows", places, to=rows_as_lower(p.perm, p.lower), places=places, first=0, is_reversed=not p.lower
    )


def list_in_order(steps: Recorder, to: View, first: int) -> None:
    steps.helper("list_rows", to, to=to, places=None, first=first, is_reversed=False)


def pivoted_qr(p: PivotedQr, steps: Recorder) -> None:
    m, n = p.a.rows, p.a.cols
    tau, factored = steps.matrices(p.dtype, p.batch, min(m, n)), p.q.block(m, n) if p.q and p.q.cols >= n else p.a
    in_turn(steps, Geqp3(a=factored, source=p.source, jpvt=p.perm, tau=tau))
    steps.renumber(p.perm, p.perm, -1)
    steps.extract(p.r, factored, UPPER)
    if p.q:
        in_turn(steps, Orgqr(a=p.q, source=p.q if p.q.cols >= n else factored.block(m, m), tau=tau))


SYTRS = Algorithm("unpacked", chunked(sytrs), takes_any_batch=True)
ALGORITHMS = {
    record.__name__: (Algorithm("factored", chunked(record), takes_any_batch=True),) for record in (ldl, pivoted_qr)
}
