"""QR from its reflectors, and the SVD of a tall matrix from its QR factorisation."""

from dataclasses import replace

from ...planning.algorithm import Algorithm, require
from ...planning.problems import Gemm, Geqrf, Gesvd, Orgqr, Ormqr, Qr
from ...planning.recorder import Recorder
from ...planning.screening import screened_gesvd
from ...planning.views import UPPER, View
from ...planning.wrappers import ANY_BATCH, chunked, sparing

TALL = 2  # rows to a column, from which a matrix is worth a QR factorisation before its SVD


def householder_qr(p: Qr, steps: Recorder) -> None:
    m, n = p.a.rows, p.a.cols
    tau = steps.matrices(p.dtype, p.batch, min(m, n))
    # Where q has room for the whole matrix, the reflectors are made where orgqr wants them.
    factored = p.q.block(m, n) if p.q and p.q.cols >= n else p.a
    steps.solve(Geqrf(a=factored, source=p.source, tau=tau))
    steps.extract(p.r, factored, UPPER)
    if p.q:
        steps.solve(Orgqr(a=p.q, source=p.q if p.q.cols >= n else factored.block(m, m), tau=tau))


def thin_svd_after_qr(p: Gesvd, r: View, steps: Recorder) -> None:
    q, of_r = (steps.like(p.a), steps.like(r)) if p.u else (None, None)
    steps.solve(Qr(a=p.a, source=p.a, q=q, r=r))
    steps.solve(replace(p, a=r, source=r, u=of_r))
    if p.u and q and of_r:
        with steps.writing(p.u) as u:
            steps.solve(Gemm(a=q, b=of_r, c=u, source=u, alpha=1, beta=0))


def _full_svd_after_qr(p: Gesvd, r: View, steps: Recorder) -> None:
    assert p.u
    tau = steps.matrices(p.dtype, p.batch, r.rows)
    steps.solve(Geqrf(a=p.a, source=p.a, tau=tau))
    steps.extract(r, p.a, UPPER)
    with steps.writing(p.u) as u:
        steps.fill(u, 1)
        steps.solve(replace(p, a=r, source=r, u=u.block(r.rows, r.rows)))
        steps.solve(Ormqr(a=p.a, tau=tau, c=u, source=u, left=True, trans="N"))


def svd_after_qr(p: Gesvd, steps: Recorder) -> None:
    """A = Q R and R = Ur Σ Vᴴ give U = Q Ur."""
    p = p.as_tall()
    m, n = p.a.rows, p.a.cols
    require(m >= TALL * n, f"it needs one side at least {TALL} times the other")
    with screened_gesvd(p, steps) as (p, _):
        (thin_svd_after_qr if p.is_thin else _full_svd_after_qr)(p, steps.matrices(p.dtype, p.batch, n, n), steps)


QR = (Algorithm("householder", chunked(householder_qr, most=ANY_BATCH), takes_any_batch=True),)
QR_FIRST = Algorithm("qr_first", sparing(svd_after_qr), takes_any_batch=True)
