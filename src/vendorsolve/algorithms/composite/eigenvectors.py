"""What a solver of general eigenproblems needs around its iteration: balancing, and the vectors' final form."""

from typing import NamedTuple, Self

from ...planning.launches import GpuRecorder
from ...planning.problems import NOT_FINITE, Geev, Gemm, Getrf, Getrs
from ...planning.recorder import Recorder
from ...planning.scaling import measure, rescale
from ...planning.views import View
from ...runtime.dtypes import INT32, is_complex, real_of
from .direct import column_lengths, in_turn


def normalise_columns(steps: Recorder, vectors: View) -> None:
    """Give each eigenvector norm 1, and make its largest element real."""
    steps.per_column("normalise_columns", vectors, vectors=vectors)


def as_complex_vectors(steps: Recorder, to: View, source: View, w: View) -> None:
    """Normalised eigenvectors from LAPACK's, which for a real matrix hold a conjugate pair in two columns."""
    if is_complex(source.dtype):
        steps.copy(to, source)
    else:
        steps.helper("unpack_pairs", to, to=to, source=source, w=w)
    normalise_columns(steps, to)


def left_vectors(steps: Recorder, vr: View) -> View:
    """The columns of VR⁻ᴴ. They are inaccurate where VR is nearly singular, which only a residual shows."""
    vl, factors, ipiv = steps.like(vr), steps.like(vr), steps.matrices(INT32, vr.batch, vr.rows)
    steps.solve(Getrf(a=factors, source=vr, ipiv=ipiv, info=steps.matrices(INT32, vr.batch, 1)))
    steps.fill(vl, 1)
    steps.solve(Getrs(a=factors, ipiv=ipiv, b=vl, source=vl, trans="C"))
    normalise_columns(steps, vl)
    return vl


def ruined_by_balancing(p: Geev, steps: Recorder) -> View:
    """Flags the solved matrices that have a vector with a large residual. Scaling back can magnify its errors."""
    flags, real = steps.zeros(INT32, p.batch), real_of(p.dtype)
    with steps.scope():
        a = steps.matrices(p.w.dtype, p.batch, p.a.rows, p.a.rows)
        w, residuals, max_abs = steps.like(p.w), steps.like(a), measure(steps, p.source)
        if not is_complex(p.dtype):
            steps.fill(a)
        rescale(steps, a if is_complex(p.dtype) else a.real_parts(real), p.source, down=max_abs)
        rescale(steps, w, p.w, down=max_abs)
        norm = column_lengths(steps, column_lengths(steps, a, count=1), count=1)
        for x, are_left in ((p.vl, True), (p.vr, False)):
            if x:
                steps.helper("weigh_vectors", x, to=residuals, vectors=x, w=w, conjugated=are_left)
                factor, to = a.T if are_left else a, residuals
                in_turn(steps, Gemm(a=factor, conjugate_a=are_left, b=x, c=to, source=to, alpha=1, beta=-1))
                lengths = column_lengths(steps, residuals, count=1)
                views = {"flags": flags, "info": p.info, "lengths": lengths, "norm": norm}
                steps.helper("flag_residuals", lengths, **views, not_finite=NOT_FINITE)
    return flags


class Balancing(NamedTuple):
    """The permutation and the scaling of kernels/common/balance.cuh, which is like LAPACK's gebal."""

    origins: View
    counts: View  # scratch
    core: View  # the first and the end of the rows and columns whose eigenvalues are not isolated
    scales: View

    @classmethod
    def room(cls, steps: Recorder, a: View) -> Self:
        origins, counts, core = (steps.matrices(INT32, a.batch, length) for length in (a.rows, a.rows, 2))
        return cls(origins, counts, core, steps.matrices(real_of(a.dtype), a.batch, a.rows))

    def apply(self, steps: GpuRecorder, a: View, is_scaled: bool = True) -> None:
        steps.per_matrix("balance", a, n=a.rows, is_scaled=is_scaled, a=a, **self._asdict())

    def undo_rows(self, steps: GpuRecorder, to: View, vectors: View, are_left: bool) -> None:
        steps.per_column(
            "unbalance_vectors", to, to=to, source=vectors, origins=self.origins, scales=self.scales, are_left=are_left
        )

    def undo(self, steps: GpuRecorder, to: View, vectors: View, are_left: bool) -> None:
        """`to` gets the normalised vectors of the matrix as it was before."""
        self.undo_rows(steps, to, vectors, are_left)
        normalise_columns(steps, to)
