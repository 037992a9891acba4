"""Hermitian eigenvalues and singular values on the CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...planning.algorithm import Algorithm, require
from ...planning.problems import Gesvd, Syevd, Sytrd
from ...planning.screening import screened_gesvd, screened_syevd
from ...planning.views import View
from ...raw import lapack
from ...runtime.dtypes import INT32, double_of, is_complex, real_of
from ...runtime.routines import INT_MAX
from ...runtime.steps import Argument, Load
from .recorder import CpuRecorder, uplo

Finder = Callable[[View, View, View], None]  # of a matrix, its values and its `info`


def job(wanted: object) -> str:
    return "V" if wanted else "N"


def optional(name: str, view: View | None) -> dict[str, Argument]:
    return {name: view.address if view else None, f"ld{name}": view.ld if view else 1}


def require_countable(work: int) -> None:
    """LAPACK's workspace queries overflow in silence."""
    require(work <= INT_MAX, f"it needs a work array of {work} elements; LAPACK takes at most {INT_MAX}")


@contextmanager
def refined(a: View, values: View, has_vectors: bool, steps: CpuRecorder, steep: View, find: Finder) -> Iterator[None]:
    """Afterwards `find` gets a steeply graded matrix's values again, in double precision and without vectors.

    Divide and conquer deflates against the norm, and a reduction mixes large lines into small ones.
    """

    def convert(to: View, source: View) -> None:
        steps.helper("convert", to, to=to, source=source, source_bytes=real_of(source.dtype).itemsize)

    if a.dtype == double_of(a.dtype) and not has_vectors:
        yield
        return
    wide, found = (steps.like(view._replace(dtype=double_of(view.dtype))) for view in (a, values))
    is_steep = Load(steep.address, INT32.itemsize)
    with steps.unless_zero(is_steep):
        convert(wide, a)
    yield
    with steps.unless_zero(is_steep):
        find(wide, found, steps.like(steep))
        convert(values, found)


def _call_syevd(p: Syevd, steps: CpuRecorder) -> None:
    with steps.scope():
        matrix: dict[str, Argument] = {"n": p.a.rows, "a": p.a.address, "lda": p.a.ld}
        steps.lapack(lapack.syevd, p.dtype, p.info, jobz=job(p.vectors), uplo="L", **matrix, w=p.w.address)


def syevd(p: Syevd, steps: CpuRecorder) -> None:
    n = int(p.a.rows)
    require_countable(2 * n * n + 6 * n + 1 if p.vectors else 2 * n + 1)

    def find(a: View, w: View, info: View) -> None:
        _call_syevd(replace(p, a=a, w=w, info=info, vectors=False), steps)

    with (
        steps.each(p) as p,
        screened_syevd(p, steps) as (p, steep),
        refined(p.a, p.w, p.vectors, steps, steep, find),
    ):
        _call_syevd(p, steps)


def sytrd(p: Sytrd, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.a, p.source) as a, steps.writing(p.e) as e, steps.writing(p.tau) as tau:
        steps.lapack(
            lapack.sytrd, p.dtype, p.info, uplo=uplo(p.lower), n=a.rows, a=a.address, lda=a.ld,
            d=p.d.address, e=e.address, tau=tau.address,
        )  # fmt: skip


@contextmanager
def svd_operands(p: Gesvd, steps: CpuRecorder) -> Iterator[dict[str, Argument]]:
    """The arguments that gesvd and gesdd share."""
    with steps.scope(), steps.writing_if_wanted(p.u) as u, steps.writing_if_wanted(p.vh) as vh:
        matrix: dict[str, Argument] = {"m": p.a.rows, "n": p.a.cols, "a": p.a.address, "lda": p.a.ld}
        yield {**matrix, "s": p.s.address, **optional("u", u), **optional("vt", vh)}


def svd_job(p: Gesvd) -> str:
    return "N" if not p.u else "S" if p.is_thin else "A"


def _call_gesvd(p: Gesvd, steps: CpuRecorder) -> None:
    with svd_operands(p, steps) as operands:
        rwork = steps.matrices(real_of(p.dtype), 1, 5 * int(p.s.rows)).address
        steps.lapack(lapack.gesvd, p.dtype, p.info, jobu=svd_job(p), jobvt=svd_job(p), **operands, rwork=rwork)


@contextmanager
def each_svd(p: Gesvd, steps: CpuRecorder) -> Iterator[Gesvd]:
    def find(a: View, s: View, info: View) -> None:
        _call_gesvd(replace(p, a=a, s=s, info=info, u=None, vh=None), steps)

    with steps.each(p) as p, screened_gesvd(p, steps) as (p, steep), refined(p.a, p.s, bool(p.u), steps, steep, find):
        yield p


def gesvd(p: Gesvd, steps: CpuRecorder) -> None:
    with each_svd(p, steps) as p:
        _call_gesvd(p, steps)


def gesdd(p: Gesvd, steps: CpuRecorder) -> None:
    k, long = sorted((int(p.a.rows), int(p.a.cols)))
    real_work = k * max(5 * k + 7, 2 * (long + k) + 1 if is_complex(p.dtype) else 0) if p.u else 7 * k
    require_countable(real_work + long)
    with each_svd(p, steps) as p, svd_operands(p, steps) as operands:
        rwork = steps.matrices(real_of(p.dtype), 1, real_work).address if is_complex(p.dtype) else None
        iwork = steps.matrices(INT32, 1, 8 * k).address
        steps.lapack(lapack.gesdd, p.dtype, p.info, jobz=svd_job(p), **operands, rwork=rwork, iwork=iwork)


ALGORITHMS = {
    "syevd": (Algorithm("divide_conquer", syevd),),
    "sytrd": (Algorithm("blocked", sytrd),),
    "gesvd": (Algorithm("divide_conquer", gesdd), Algorithm("qr_iteration", gesvd)),
}
