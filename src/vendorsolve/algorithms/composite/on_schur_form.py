"""Equations and functions of general matrices: to the Schur form, a problem on that, and back by two products."""

from ...planning.problems import Gemm
from ...planning.recorder import Recorder
from ...planning.schur import FunctionOfForm, Gees, Logm, Sqrtm, Sylvester, Trsyl
from ...planning.views import View
from ...runtime.dtypes import INT32, complex_of
from .direct import in_turn, product_into


def _schur_form(steps: Recorder, a: View) -> tuple[View, View, View]:
    """T, Z and `info`. A matrix that the whole batch shares is decomposed once."""
    if a.stride == 0 and int(a.batch) > 1:
        t, z, info = (view._replace(batch=a.batch, stride=0) for view in _schur_form(steps, a._replace(batch=1)))
        return t, z, info
    t, z, info = steps.like(a), steps.like(a), steps.matrices(INT32, a.batch, 1)
    in_turn(steps, Gees(a=t, source=a, w=steps.matrices(complex_of(a.dtype), a.batch, a.rows), z=z, info=info))
    return t, z, info


def _transform_back(steps: Recorder, to: View, left: View, x: View, right: View, alpha: int = 1) -> None:
    half = steps.like(x)
    in_turn(steps, product_into(half, left, x))
    with steps.writing(to) as whole:
        in_turn(steps, Gemm(a=half, b=right.T, conjugate_b=True, c=whole, source=whole, alpha=alpha, beta=0))


def function(p: Sqrtm | Logm, steps: Recorder) -> None:
    (t, z, info), x = _schur_form(steps, p.source), steps.like(p.a)
    in_turn(steps, FunctionOfForm(a=x, source=t, info=p.info, info_form=info, is_logarithm=isinstance(p, Logm)))
    _transform_back(steps, p.a, z, x, z)


def sylvester(p: Sylvester, steps: Recorder) -> None:
    """Bartels and Stewart's method."""
    a, left, info_a = first = _schur_form(steps, p.a)
    b, right, info_b = _schur_form(steps, p.b) if p.b else first
    x = steps.like(p.c)
    with steps.scope():
        half = steps.like(p.c)
        in_turn(steps, product_into(half, left, steps.reading(p.source), is_adjoint=True), product_into(x, half, right))
    triangular = Trsyl(
        a=a, b=b, c=x, source=x, info=p.info, trans_a="N", trans_b="N" if p.b else "C", is_stein=p.is_discrete,
        is_rounded=True, info_a=info_a, info_b=info_b,
    )  # fmt: skip
    in_turn(steps, triangular)
    _transform_back(steps, p.c, left, x, right, alpha=-1 if p.is_discrete else 1)
