"""The table of the algorithms for compound problems, which every device offers."""

from ...planning.algorithm import Algorithm
from ...planning.wrappers import chunked
from . import direct, exponential
from .least_squares import by_svd, completed, pinv, qr_first, qr_waiting

ALGORITHMS: dict[str, tuple[Algorithm, ...]] = {
    **{
        record.__name__: (Algorithm("factored", chunked(record), takes_any_batch=True, takes_orders=True),)
        for record in (direct.gesv, direct.posv, direct.inverse, direct.det, direct.sygvd)
    },
    "copy": (Algorithm("direct", lambda p, steps: steps.copy(p.a, p.source), takes_any_batch=True),),
    "unpacklu": (Algorithm("factored", direct.unpack_lu, takes_any_batch=True),),
    "lstsq": (
        Algorithm("qr_first", completed(qr_first), takes_any_batch=True),
        Algorithm("svd", completed(by_svd), takes_any_batch=True),
        Algorithm("qr_waiting", completed(qr_waiting)),
    ),
    "pinv": (Algorithm("factored", pinv, takes_any_batch=True),),
    "expm": (Algorithm("taylor", chunked(exponential.taylor), takes_any_batch=True),),
}
