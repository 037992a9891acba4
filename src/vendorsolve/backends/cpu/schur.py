"""General eigenproblems on the CPU, the Schur form, and what is solved on it."""

from ...algorithms.composite.eigenvectors import as_complex_vectors, ruined_by_balancing
from ...algorithms.schur import equations
from ...planning.algorithm import Algorithm
from ...planning.problems import Geev
from ...planning.schur import FunctionOfForm, Gees, Gehrd, Trsyl
from ...planning.screening import screened_gees, screened_geev
from ...planning.views import View
from ...raw import lapack
from ...runtime.dtypes import INT32, is_complex, real_of
from ...runtime.routines import Dispatcher
from ...runtime.steps import Argument, Load
from .recorder import CpuRecorder
from .spectral import job, optional

EQUATIONS = "schur/equations"


def gehrd(p: Gehrd, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.a, p.source) as a, steps.writing(p.tau) as tau:
        steps.lapack(lapack.gehrd, p.dtype, n=a.rows, ilo=1, ihi=a.rows, a=a.address, lda=a.ld, tau=tau.address)


def _iterate(routine: Dispatcher, p: Gees | Geev, steps: CpuRecorder, **arguments: Argument) -> None:
    """A real routine gives the eigenvalues' parts apart, and a complex one needs a real work array."""
    n, real = p.a.rows, real_of(p.dtype)
    parts = steps.matrices(real, 1, n, 2)
    steps.lapack(
        routine, p.dtype, p.info, n=n, a=p.a.address, lda=p.a.ld, w=p.w.address, rwork=parts.address, wr=parts.address,
        wi=parts.block(n, 1, left=1).address, **arguments,
    )  # fmt: skip
    if not is_complex(p.dtype):
        steps.copy(p.w.real_parts(real)._replace(cols=2, col_step=1), parts)


def gees(p: Gees, steps: CpuRecorder) -> None:
    with steps.each(p) as p, screened_gees(p, steps) as p, steps.writing_if_wanted(p.z) as z:
        unsorted: dict[str, Argument] = {"sort": "N", "select": None, "sdim": steps.host_scratch(4), "bwork": None}
        _iterate(lapack.gees, p, steps, jobvs=job(z), **optional("vs", z), **unsorted)


def _solve_geev(p: Geev, steps: CpuRecorder, is_scaled: bool) -> None:
    """By geevx, since geev would always balance once more."""
    n, real, first, last = p.a.rows, real_of(p.dtype), steps.host_scratch(4), steps.host_scratch(4)
    scales = steps.matrices(real, 1, n).address
    balancing: dict[str, Argument] = {"job": "B" if is_scaled else "P", "n": n, "scale": scales}

    def balance(a: View) -> None:
        steps.lapack(lapack.gebal, p.dtype, **balancing, a=a.address, lda=a.ld, ilo=first, ihi=last)

    with screened_geev(p, steps, balance) as p:
        vl, vr = (steps.like(p.a) if wanted else None for wanted in (p.vl, p.vr))
        unused: dict[str, Argument] = {name: steps.matrices(real, 1, n).address for name in ("scale", "abnrm")}
        unused |= {name: steps.host_scratch(4) for name in ("ilo", "ihi")}
        unused |= dict.fromkeys(("rconde", "rcondv", "iwork"))
        vectors = {"jobvl": job(vl), "jobvr": job(vr), **optional("vl", vl), **optional("vr", vr)}
        _iterate(lapack.geevx, p, steps, balanc="N", sense="N", **vectors, **unused)
        for side, to, found in (("L", p.vl, vl), ("R", p.vr, vr)):
            if to and found:
                steps.lapack(
                    lapack.gebak, p.dtype, **balancing, side=side, ilo=Load(first, 4), ihi=Load(last, 4), m=n,
                    v=found.address, ldv=found.ld,
                )  # fmt: skip
                as_complex_vectors(steps, to, found, p.w)


def geev(p: Geev, steps: CpuRecorder) -> None:
    with steps.each(p) as p:
        with steps.scope():
            _solve_geev(p, steps, is_scaled=True)
        if p.vl or p.vr:
            with steps.unless_zero(Load(ruined_by_balancing(p, steps).address, INT32.itemsize)):
                _solve_geev(p, steps, is_scaled=False)


def by_tiles(p: Trsyl | FunctionOfForm, steps: CpuRecorder) -> None:
    with steps.each(p) as p:
        entry, task = equations.prepare(p, steps)
        steps.call_kernel(EQUATIONS, entry, p.dtype, {**task, "arrivals": None})


ALGORITHMS = {
    "gehrd": (Algorithm("blocked", gehrd),),
    "gees": (Algorithm("qr_iteration", gees),),
    "geev": (Algorithm("qr_iteration", geev),),
    **dict.fromkeys(equations.ALGORITHMS, (Algorithm("tiles", by_tiles),)),
}
