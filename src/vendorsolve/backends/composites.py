"""Algorithms that are made of other operations, and so serve every backend."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..runtime.dtypes import is_complex
from .algorithm import Algorithm, require
from .problems import Geqrf, Gesvd, Orgqr, Ormqr, Qr
from .recorder import Recorder
from .screening import screened_gesvd
from .views import triangle
from .wrappers import chunked

TALL = 2  # rows to a column, from which a matrix is worth a QR factorisation before its SVD
UPPER = triangle(lower=False)


def householder_qr(p: Qr, steps: Recorder) -> None:
    m, n = p.a.rows, p.a.cols
    tau = steps.matrices(p.dtype, p.batch, min(m, n))
    # Where q has room for the whole matrix, the reflectors are made where orgqr wants them.
    factored = p.q.block(m, n) if p.q and p.q.cols >= n else p.a
    steps.solve(Geqrf(a=factored, source=p.source, tau=tau))
    steps.extract(p.r, factored, UPPER)
    if p.q:
        steps.solve(Orgqr(a=p.q, source=p.q if p.q.cols >= n else factored.block(m, m), tau=tau))


def svd_after_qr(p: Gesvd, steps: Recorder) -> None:
    """A = Q R and R = Ur Σ Vᴴ give U = Q Ur."""
    p = p.as_tall()
    m, n = p.a.rows, p.a.cols
    require(m >= TALL * n, f"it needs one side at least {TALL} times the other")
    with screened_gesvd(p, steps) as p:
        tau, r = steps.matrices(p.dtype, p.batch, n), steps.matrices(p.dtype, p.batch, n, n)
        steps.solve(Geqrf(a=p.a, source=p.a, tau=tau))
        steps.extract(r, p.a, UPPER)
        with steps.writing_if_wanted(p.u) as u:
            if u:
                steps.fill(u, 1)
            steps.solve(p.but(a=r, source=r, u=u and u.block(n, n)))
            if u:
                steps.solve(Ormqr(a=p.a, tau=tau, c=u, source=u, left=True, trans="N"))


@contextmanager
def staged_ormqr(p: Ormqr, steps: Recorder) -> Iterator[Ormqr]:
    """The problem as LAPACK takes it: column-major, with "T" for real matrices and "C" for complex ones."""
    plain_transpose = p.trans == "T" and is_complex(p.dtype)  # Qᵀ C is the conjugate of Qᴴ conj(C)
    trans = "N" if p.trans == "N" else "C" if is_complex(p.dtype) else "T"
    with steps.writing(p.c) as c:
        steps.copy(c, p.source, conjugate=plain_transpose)
        yield p.but(c=c, source=c, trans=trans)
        steps.copy(c, c, conjugate=plain_transpose)


QR = (Algorithm("householder", chunked(householder_qr, most=1 << 40)),)
QR_FIRST = Algorithm("qr_first", chunked(svd_after_qr))
