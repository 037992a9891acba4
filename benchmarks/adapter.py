"""Each dense case through `vendorsolve.linalg`, on PyTorch's tensors, timed as the peers are."""

from functools import partial

import vendorsolve as vs
from vendorsolve import linalg

from .cases import FUNCTIONS
from .peers import Peer, Torch


class Linalg(Torch):
    def __init__(self):
        super().__init__()
        self.versions = {}
        functions = {
            "getrf": linalg.lu_factor,
            "potrf": linalg.cholesky,
            "trsm": partial(linalg.solve_triangular, lower=True),
            "qr": linalg.qr,
            "syevd": linalg.eigh,
            "gesvd": partial(linalg.svd, full_matrices=False),
            "sytrd": linalg.tridiagonalize,
            "geev": linalg.eig,
            "gtsv": linalg.solve_tridiagonal,
            "lu_solve": linalg.solve,
            "inverse": linalg.inv,
            "sygvd": lambda a, b, check: linalg.eigh(a, b=b, check=check),
            **{name: getattr(linalg, name) for name in ("det", "lstsq", "expm", *FUNCTIONS)},
            "cholesky_solve": lambda a, b, check: linalg.cho_solve((linalg.cholesky(a, check=check), True), b),
        }
        self.operations = {name: partial(function, check=False) for name, function in functions.items()}

    def prepare(self, case):
        """It also compiles, so that the kernels of all cases compile side by side."""
        if (prepared := Peer.prepare(self, case)) and case.operation in FUNCTIONS:
            prepared[0](*map(self.upload, prepared[1]))
        return prepared

    def measure(self, case, seconds, prepared):
        vs.device("cuda:0").release()
        return Peer.measure(self, case, seconds, prepared)
