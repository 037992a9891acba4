"""Banded, indefinite and rank-revealing factorisations on the CPU."""

from ...algorithms.structured import update
from ...algorithms.structured.banded import load_band
from ...planning.algorithm import Algorithm
from ...planning.compound import CholeskyUpdate
from ...planning.scaling import measure
from ...planning.structured import Gbtrf, Gbtrs, Geqp3, Pbtrf, Pbtrs, Pstrf, Sytrf, Sytrs
from ...planning.views import LOWER, View
from ...raw import lapack
from ...runtime.dtypes import INT32, is_complex, real_of
from ...runtime.steps import Argument, Load
from .recorder import CpuRecorder, uplo

UNBLOCKED_LDL = 32  # LAPACK's blocks are no narrower


def _named(name: str, view: View) -> dict[str, Argument]:
    return {name: view.address, f"ld{name}": view.ld}


def gbtrf(p: Gbtrf, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.a) as ab:
        n = ab.cols
        load_band(p, ab, steps)
        steps.lapack(lapack.gbtrf, p.dtype, p.info, m=n, n=n, kl=p.kl, ku=p.ku, **_named("ab", ab), ipiv=p.ipiv.address)


def gbtrs(p: Gbtrs, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.b, p.source) as b:
        steps.lapack(
            lapack.gbtrs, p.dtype, trans=p.trans, n=b.rows, kl=p.kl, ku=p.ku, nrhs=b.cols,
            **_named("ab", steps.reading(p.a)), ipiv=p.ipiv.address, **_named("b", b),
        )  # fmt: skip


def pbtrf(p: Pbtrf, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.a, p.source) as ab:
        steps.lapack(lapack.pbtrf, p.dtype, p.info, uplo=uplo(p.lower), n=ab.cols, kd=ab.rows - 1, **_named("ab", ab))


def pbtrs(p: Pbtrs, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.b, p.source) as b:
        steps.lapack(
            lapack.pbtrs, p.dtype, uplo=uplo(p.lower), n=b.rows, kd=p.a.rows - 1, nrhs=b.cols,
            **_named("ab", steps.reading(p.a)), **_named("b", b),
        )  # fmt: skip


def sytrf(p: Sytrf, steps: CpuRecorder) -> None:
    """At a zero pivot, the blocked routine of OpenBLAS 0.3.34 leaves a column without its panel's updates.

    So a singular matrix is factored again with no workspace, which makes LAPACK use the unblocked one.
    """
    routine = lapack.hetrf if p.hermitian and is_complex(p.dtype) else lapack.sytrf
    with steps.each(p) as p:
        given = steps.copy_of(p.source) if p.a == p.source and p.a.rows > UNBLOCKED_LDL else p.source
        with steps.writing(p.a, p.source) as a:
            arguments: dict[str, Argument] = {
                "uplo": uplo(p.lower),
                "n": a.rows,
                **_named("a", a),
                "ipiv": p.ipiv.address,
            }
            steps.lapack(routine, p.dtype, p.info, **arguments)
            if a.rows > UNBLOCKED_LDL:
                with steps.unless_zero(Load(p.info.address, INT32.itemsize)):
                    steps.copy(a, given)
                    least: dict[str, Argument] = {"work": steps.scratch(p.dtype.itemsize), "lwork": 1}
                    call = steps.call(routine, p.dtype, matrix_layout=lapack.LAPACK_COL_MAJOR, **arguments, **least)
                    call.result = p.info.address


def sytrs(p: Sytrs, steps: CpuRecorder) -> None:
    routine = lapack.hetrs if p.hermitian and is_complex(p.dtype) else lapack.sytrs
    with steps.each(p) as p, steps.writing(p.b, p.source) as b:
        steps.lapack(
            routine, p.dtype, uplo=uplo(p.lower), n=b.rows, nrhs=b.cols, **_named("a", steps.reading(p.a)),
            ipiv=p.ipiv.address, **_named("b", b),
        )  # fmt: skip


def geqp3(p: Geqp3, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.a, p.source) as a:
        steps.fill(p.jpvt)  # or LAPACK would keep those columns in front
        rwork = steps.matrices(real_of(p.dtype), 1, a.cols, 2).address
        outputs: dict[str, Argument] = {"jpvt": p.jpvt.address, "tau": p.tau.address, "rwork": rwork}
        steps.lapack(lapack.geqp3, p.dtype, m=a.rows, n=a.cols, **_named("a", a), **outputs)


def pstrf(p: Pstrf, steps: CpuRecorder) -> None:
    with steps.each(p) as p:
        n, most, factor, found = p.a.rows, p.factor.cols, steps.like(p.a), steps.zeros(INT32, 1)
        steps.copy(factor, p.a, LOWER)
        max_abs, work = measure(steps, p.a, LOWER), steps.matrices(real_of(p.dtype), 1, n, 2)
        steps.lapack(
            lapack.pstrf, p.dtype, uplo="L", n=n, **_named("a", factor), piv=p.piv.address, rank=found.address,
            tol=-1.0 if p.tol is None else p.tol, work=work.address,
        )  # fmt: skip
        views = {"l": p.factor, "factor": factor, "piv": p.piv, "rank": p.rank, "found": found, "max_abs": max_abs}
        steps.helper("unpivot_factor", factor.block(n, max(most, 1)), **views, most=most, tol=p.tol or 0)
        if p.zero_based:
            steps.renumber(p.piv, p.piv, -1)


def cholesky_update(p: CholeskyUpdate, steps: CpuRecorder) -> None:
    """LAPACK has none."""
    with steps.each(p) as p:
        steps.call_kernel(update.SOURCE, update.ENTRY, p.dtype, {**update.prepare(p, steps), "arrivals": None})


ALGORITHMS = {
    record.__name__: (Algorithm("blocked", record),)
    for record in (gbtrf, gbtrs, pbtrf, pbtrs, sytrf, sytrs, geqp3, pstrf)
} | {"cholesky_update": (Algorithm("rotations", cholesky_update),)}
