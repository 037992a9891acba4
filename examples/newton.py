"""Newton's method for a batch of Bratu problems, u_xx + u_yy + c exp(u) = 0, with one CUDA graph for every step.

Every Jacobian has the Laplacian's pattern, so one analysis serves all problems and all steps. It needs PyTorch.
"""

import argparse
import sys
import time

import numpy as np
import scipy.sparse
import torch

import vendorsolve as vs

SIDE, BATCH, STEPS = 24, 256, 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", default="cuda" if torch.cuda.is_available() else "cpu", help="the cpu has no graphs"
    )
    device = torch.device(parser.parse_args().device)

    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(SIDE, SIDE)) * (SIDE + 1) ** 2
    a = scipy.sparse.kronsum(line, line, format="csr")
    analysis = vs.analyse(a.indptr, a.indices, a.data, kind="cholesky")
    rows, cols = (torch.as_tensor(each.astype(np.int64), device=device) for each in a.tocoo().coords)
    laplacian, on_diagonal = torch.as_tensor(a.data, device=device), rows == cols
    strengths = torch.linspace(0.1, 6.5, BATCH, dtype=torch.float64, device=device)[:, None]
    u = torch.zeros(BATCH, SIDE**2, dtype=torch.float64, device=device)

    def residual() -> torch.Tensor:
        return (-strengths * u.exp()).index_add(1, rows, laplacian * u[:, cols])

    def step() -> None:
        jacobians = laplacian - on_diagonal * (strengths * u.exp())[:, rows]
        u.sub_(vs.linalg.spsolve(analysis, residual()[..., None], values=jacobians)[..., 0])

    step()  # it plans and compiles
    if device.type == "cuda":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step()
        step = graph.replay

    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    worst = residual().abs().max().item()  # a graph cannot raise, so this is also the check of its solves
    print(f"problems   {BATCH} of order {analysis.n}, on {device}")
    print(f"time       {1000 * (time.perf_counter() - start) / STEPS:.3f} ms a step")
    print(f"residual   {worst:.2e}")


if __name__ == "__main__":
    try:
        main()
    except vs.Error as error:
        sys.exit(str(error))
