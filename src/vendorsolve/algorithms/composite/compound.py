"""The table of the algorithms for compound problems, which every device offers."""

import numpy as np

from ...planning.algorithm import Algorithm, Standing, last_resort
from ...planning.compound import Compound, Lstsq
from ...planning.launches import Limits
from ...planning.wrappers import chunked
from ..structured import band_systems, inertia, unpacked
from . import direct, exponential, on_schur_form
from .hessenberg import hessenberg
from .least_squares import by_svd, completed, pinv, qr_first, qr_waiting

TINY_SVD = 32, 4  # the long and short side up to which an SVD is quicker than the launches that would prove full rank


def factored_standing(p: Compound, limits: Limits) -> Standing:
    """Times of whole slots say nothing of a batch whose matrices have orders of their own."""
    return Standing.LAST_RESORT if p.orders else Standing.USUAL


def svd_standing(p: Lstsq, limits: Limits) -> Standing:
    """Where a small `rcond` asks for all that can be had, the QR factorisation's answer is more accurate."""
    if p.s or p.cuts or p.rcond < np.finfo(p.dtype).eps:
        return Standing.LAST_RESORT
    short, long = sorted((p.a.rows, p.a.cols))
    return Standing.SUITED if long <= TINY_SVD[0] and short <= TINY_SVD[1] else Standing.USUAL


ALGORITHMS: dict[str, tuple[Algorithm, ...]] = {
    **{
        record.__name__: (
            Algorithm("factored", chunked(record), takes_any_batch=True, takes_orders=True, standing=factored_standing),
        )
        for record in (direct.gesv, direct.posv, direct.inverse, direct.det, direct.sygvd)
    },
    "potri": (Algorithm("factored", chunked(direct.potri), takes_any_batch=True),),
    "copy": (Algorithm("direct", lambda p, steps: steps.copy(p.a, p.source), takes_any_batch=True),),
    "unpack_lu": (Algorithm("factored", direct.unpack_lu, takes_any_batch=True),),
    "permutation": (Algorithm("direct", direct.permutation, takes_any_batch=True),),
    "spoil": (Algorithm("direct", direct.spoil, takes_any_batch=True),),
    "lstsq": (
        Algorithm("qr_first", completed(qr_first), takes_any_batch=True),
        Algorithm("svd", completed(by_svd), takes_any_batch=True, standing=svd_standing),
        Algorithm("qr_waiting", completed(qr_waiting), standing=last_resort),
    ),
    "pinv": (Algorithm("factored", pinv, takes_any_batch=True),),
    **dict.fromkeys(("sqrtm", "logm"), (Algorithm("schur", chunked(on_schur_form.function), takes_any_batch=True),)),
    "hessenberg": (Algorithm("factored", chunked(hessenberg), takes_any_batch=True),),
    "sylvester": (Algorithm("schur", chunked(on_schur_form.sylvester), takes_any_batch=True),),
    **band_systems.ALGORITHMS,
    **inertia.ALGORITHMS,
    **unpacked.ALGORITHMS,
    "expm": (Algorithm("taylor", chunked(exponential.taylor), takes_any_batch=True),),
}
