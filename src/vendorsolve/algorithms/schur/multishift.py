"""The Schur form and general eigenvalues, by the multishift QR iteration with aggressive early deflation.

The host never learns how the iteration goes. So the second attempt, without balancing, is always enqueued,
and its launches end at once for the matrices that do not need it.
"""

from dataclasses import replace
from functools import partial

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Geev
from ...planning.scaling import measure
from ...planning.schur import Gees
from ...planning.screening import screened_gees, screened_geev
from ...planning.tasks import Task
from ...planning.views import Band, View
from ...planning.wrappers import chunked, panels
from ...tuning import schur
from ..composite.direct import product_into
from ..composite.eigenvectors import Balancing, as_complex_vectors, ruined_by_balancing
from ..crews import launch_crews
from .hessenberg import multiply, reduce

(THREADS,) = constants("schur/window.cuh", "BLOCK")


def to_schur_form(p: Gees, steps: GpuRecorder, is_whole: bool = True, wanted: View | None = None) -> None:
    """In place, for a packed and normalised `a`, and a column-major `z`. Without `is_whole` only `w` is found."""
    module, window = schur.iteration_module(p.dtype, steps.limits), schur.deflation_window(p.a)
    crew = schur.crew_size(p.a, schur.UPDATED_ROWS, steps.limits)
    steps.identities(p.z)
    with steps.scope():
        max_abs = measure(steps, p.a)
        reduce(steps, p.a, steps.matrices(p.dtype, p.batch, p.a.rows), p.z, wanted)
        steps.fill(p.a, band=Band(lowest=2))
        task: Task = {
            "n": p.a.rows, "window": window, "is_whole": is_whole, "h": p.a, "z": p.z, "w": p.w,
            "max_abs": max_abs, "info": p.info, "wanted": wanted,
            "notes": steps.scratch(p.batch * module.size_of("Notes")) if crew > 1 else None,
        }  # fmt: skip
        for first, count in panels(steps, p.a.rows, schur.found_in_a_launch(p.a, steps.limits), backwards=True):
            part: Task = {**task, "first": first, "end": first + count}
            launch_crews(steps, module, "multishift", crew, p.batch, part, threads=THREADS)


def gees(p: Gees, steps: GpuRecorder) -> None:
    with screened_gees(p, steps) as p:
        balancing, z = Balancing.room(steps, p.a), p.z and steps.like(p.z)
        balancing.apply(steps, p.a, is_scaled=False)
        to_schur_form(replace(p, z=z), steps)
        if p.z and z:
            balancing.undo_rows(steps, p.z, z, are_left=False)


def _find_vectors(steps: GpuRecorder, to: View, form: Gees, z: View, are_left: bool, wanted: View | None) -> None:
    n, module = to.rows, Module.of("schur/vectors", form.dtype, steps.limits.wave)
    with steps.scope():
        x, found = steps.like(z), steps.like(z)
        if not are_left:
            steps.copy(found.T, form.a)
        task: Task = {
            "n": n, "are_left": are_left, "form": form.a if are_left else found.T, "x": x, "w": form.w, "wanted": wanted
        }  # fmt: skip
        steps.launch(
            Launch(module, "back_substitute", (n, to.batch, 1), steps.limits.wave, n * to.dtype.itemsize), task
        )
        multiply(steps, wanted, product_into(found, z, x))
        as_complex_vectors(steps, to, found, form.w)


def _solve(p: Geev, steps: GpuRecorder, balancing: Balancing | None, wanted: View | None = None) -> None:
    balance = partial(balancing.apply, steps) if balancing else None
    with steps.scope(), screened_geev(p, steps, balance) as p:
        z = steps.like(p.a) if p.vl or p.vr else None
        to_schur_form(form := Gees(a=p.a, source=p.a, w=p.w, z=z, info=p.info), steps, bool(z), wanted)
        for to, are_left in ((p.vl, True), (p.vr, False)):
            if to and z:
                with steps.scope():
                    _find_vectors(steps, found := steps.like(to) if balancing else to, form, z, are_left, wanted)
                    if balancing:
                        balancing.undo(steps, to, found, are_left)


def geev(p: Geev, steps: GpuRecorder) -> None:
    _solve(p, steps, Balancing.room(steps, p.a))
    if not (p.vl or p.vr):
        return
    is_ruined = ruined_by_balancing(p, steps)
    results = {name: view for name in ("w", "vl", "vr", "info") if (view := getattr(p, name))}
    again = {name: steps.like(view) for name, view in results.items()}
    _solve(replace(p, **again), steps, None, is_ruined)
    for name, view in results.items():
        steps.copy_where(view, again[name], is_ruined)


ALGORITHMS = {
    "gees": (Algorithm("multishift", chunked(gees), is_own_kernel=True),),
    "geev": (Algorithm("multishift", chunked(geev), is_own_kernel=True),),
}
