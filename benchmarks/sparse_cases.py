"""The sparse solves that are timed. A case is named "spsolve dtype batch matrix kind"."""

import re
from pathlib import Path

import numpy as np

# cuDSS 0.7.1's milliseconds to factor and solve, and to analyse, on an H200; and the target for its time over ours.
BATCHES = {
    "spsolve f64 16384 poisson10 cholesky": (16.4, 9, 20),
    "spsolve f64 4096 494_bus cholesky": (50.2, 11, 100),
    "spsolve f64 4096 west0479 lu": (228, 15, 60),
    "spsolve f64 4096 olm500 lu": (57.7, 10, 25),
    "spsolve f64 1024 poisson32 cholesky": (34.4, 15, 15),
    "spsolve f64 1024 add32 lu": (54.2, 44, 15),
    "spsolve f64 256 kkt200a ldl": (16.3, 42, 4),
    "spsolve f64 256 pegase9241 lu": (36.7, 88, 5),
    "spsolve f64 64 bcsstk13 cholesky": (21.8, 39, 4),
}
SINGLES = {
    "spsolve f64 1 bcsstk13 cholesky": (1.70, 36, 1),
    "spsolve f64 1 pegase9241 lu": (0.863, 90, 0.7),
    "spsolve f64 1 microgrid lu": (0.573, 156, 0.7),
    "spsolve f64 1 poisson256 cholesky": (2.91, 426, 1),
    "spsolve f64 1 poisson1024 cholesky": (29.3, 8230, 1),
    "spsolve f64 1 flow512 lu": (10.6, 1850, 0.8),
    "spsolve f64 1 cube32 cholesky": (9.56, 385, 1),
    "spsolve f64 1 cube64 cholesky": (74.3, 3550, 1),
}
STATED = BATCHES | SINGLES
GRIDS = {"poisson": (2,), "cube": (3,), "flow": (2, -1.5, -0.5)}


def grid(side, dimensions, below=-1.0, above=-1.0):
    """The Laplacian, by default."""
    import scipy.sparse

    a = line = scipy.sparse.diags_array([below, 2, above], offsets=[-1, 0, 1], shape=(side, side))
    for _ in range(dimensions - 1):
        a = scipy.sparse.kronsum(a, line)
    (a := scipy.sparse.csr_array(a)).eliminate_zeros()
    return a


def matrix(name: str, folder: Path | None):
    """A grid, or a Matrix Market file in the folder, compressed or not. None if there is no such file."""
    import scipy.io

    if found := re.fullmatch(rf"({'|'.join(GRIDS)})(\d+)", name):
        return grid(int(found[2]), *GRIDS[found[1]])
    path = folder and next(folder.glob(f"{name}.mtx*"), None)
    return path and scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False))


def batch_of_values(a, batch: int, dtype) -> np.ndarray:
    """The first is the matrix's own. Each other has its rows and columns scaled alike, by 0.8 to 1.25."""
    scales = 1.25 ** np.random.default_rng(0).uniform(-1, 1, (batch, a.shape[0]))
    scales[0] = 1
    rows, cols = a.tocoo().coords
    return (a.data * scales[:, rows] * scales[:, cols]).astype(dtype)
