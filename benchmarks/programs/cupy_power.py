"""Newton's power flow for 32 load cases of a grid of 300 buses, as one block-diagonal sparse system."""

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg
import numpy as np
import scipy.sparse

CASES, ITERATIONS, FEEDERS = 32, 3, 10


def admittances(random, buses):
    """A meshed grid with short lines, of which every tenth bus is fed from the slack bus; and those feeders'."""
    ends = np.concatenate([np.arange(1, buses), random.integers(1, buses, buses // 2)])
    starts = np.maximum(ends - random.integers(1, 12, len(ends)), 0)
    lines = scipy.sparse.csr_matrix(
        (1 / (random.uniform(0.01, 0.05, len(ends)) * (1 + 4j)), (starts, ends)), (buses,) * 2
    )
    lines, feeders = lines + lines.T, (np.arange(buses) % FEEDERS == 0) / (0.01 + 0.05j)
    return scipy.sparse.diags(lines @ np.ones(buses) + feeders) - lines, feeders


def program(size=300):
    grid, feeders = admittances(random := np.random.default_rng(0), size)
    y = scipy.sparse.block_diag([grid] * CASES, "csr").tocoo()
    places = 2 * y.row + np.array([[0], [0], [1], [1]]), 2 * y.col + np.array([[0], [1], [0], [1]])
    pattern = scipy.sparse.csr_matrix((np.arange(1.0, 4 * y.nnz + 1), tuple(each.ravel() for each in places)))
    jacobian, order = cupyx.scipy.sparse.csr_matrix(pattern), cupy.asarray(pattern.data.astype(int) - 1)
    rows, cols, entries, fed = map(cupy.asarray, (y.row, y.col, y.data, np.tile(feeders, CASES)))
    y, loads = cupyx.scipy.sparse.csr_matrix(y), cupy.asarray(random.uniform(0, 0.1, len(fed)) * (1 + 0.3j))

    def flow():
        v = cupy.ones_like(fed)
        for _ in range(ITERATIONS):
            power = v * (y @ v - fed).conj()
            mutual, own = v[rows] * (entries * v[cols]).conj(), power[rows] * (rows == cols)
            by_angle, by_size = 1j * (own - mutual), own + mutual
            jacobian.data = cupy.concatenate([by_angle.real, by_size.real, by_angle.imag, by_size.imag])[order]
            step = cupyx.scipy.sparse.linalg.spsolve(jacobian, (power + loads).view(float))
            v = v * (1 - step[1::2]) * cupy.exp(-1j * step[::2])
        return [v - 1]

    return flow
