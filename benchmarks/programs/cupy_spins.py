"""A step of imaginary time for a Heisenberg chain of 32 spins, as a matrix product state of bond dimension 128."""

import cupy
import cupyx.scipy.linalg
import numpy as np

SPINS, STEP = 32, 0.05
EXCHANGE = np.array([[1, 0, 0, 0], [0, -1, 2, 0], [0, 2, -1, 0], [0, 0, 0, 1]]) / 4


def program(size=128):
    random, bonds = np.random.default_rng(0), [min(size, 2 ** min(at, SPINS - at)) for at in range(SPINS + 1)]
    start = [cupy.asarray(random.standard_normal((bonds[at], 2, bonds[at + 1]))) for at in range(SPINS)]
    exchange = cupy.asarray(EXCHANGE)

    def step():
        sites, gate, spectra = list(start), cupyx.scipy.linalg.expm(-STEP * exchange), []
        for at in range(SPINS - 1, 0, -1):
            q, r = cupy.linalg.qr(sites[at].reshape(bonds[at], -1).T)
            sites[at], sites[at - 1] = q.T.reshape(sites[at].shape), sites[at - 1] @ (r.T / cupy.linalg.norm(r))
        for at, bond in enumerate(bonds[1:-1]):
            pair = sites[at].reshape(-1, bond) @ sites[at + 1].reshape(bond, -1)
            pair = (gate @ pair.reshape(bonds[at], 4, -1)).reshape(pair.shape)
            u, s, vh = cupy.linalg.svd(pair, full_matrices=False)
            spectra.append(kept := s[:bond] / cupy.linalg.norm(s[:bond]))
            sites[at] = u[:, :bond].reshape(sites[at].shape)
            sites[at + 1] = (kept[:, None] * vh[:bond]).reshape(sites[at + 1].shape)
        return [cupy.concatenate(spectra)]

    return step
