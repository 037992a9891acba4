"""What a solver of general eigenproblems needs around its iteration: balancing, and the vectors' final form."""

from typing import NamedTuple, Self

from ...planning.launches import GpuRecorder
from ...planning.problems import Getrf, Getrs
from ...planning.recorder import Recorder
from ...planning.views import View
from ...runtime.dtypes import INT32, is_complex, real_of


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

    def apply(self, steps: GpuRecorder, a: View) -> None:
        steps.per_matrix("balance", a, n=a.rows, a=a, **self._asdict())

    def undo(self, steps: GpuRecorder, to: View, vectors: View, are_left: bool) -> None:
        """`to` gets the normalised vectors of the matrix as it was before."""
        steps.per_column(
            "unbalance_vectors", to, to=to, source=vectors, origins=self.origins, scales=self.scales, are_left=are_left
        )
        normalise_columns(steps, to)
