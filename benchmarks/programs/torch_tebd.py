"""15 steps in time of a Heisenberg chain of 16 spins, as a matrix product state with bonds of at most 20."""

import torch

STEPS, BOND, CUTOFF, DT = 15, 20, 1e-10, 0.05


def program(device, size=16):
    options = {"dtype": torch.complex128, "device": device}
    one, x, y, z = torch.tensor([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]], **options)
    coupling = sum(torch.kron(pauli, pauli) for pauli in (x, y, z)) / 4
    fields = torch.randn(size - 1).tolist()
    gates = [torch.matrix_exp(-1j * DT * (coupling + field * torch.kron(z, one))).view(2, 2, 2, 2) for field in fields]

    def evolve():
        """Each site's tensor is right-orthonormal, and has the Schmidt values of the bond on its left."""
        sites = [one[site % 2].view(1, 2, 1) for site in range(size)]
        schmidt = [torch.ones(1, device=device)] * size
        for _ in range(STEPS):
            for i in (*range(0, size - 1, 2), *range(1, size - 1, 2)):
                pair = torch.einsum("uvst,asb,btc->auvc", gates[i], sites[i], sites[i + 1]).flatten(2)
                _, s, vh = torch.linalg.svd((schmidt[i][:, None, None] * pair).flatten(0, 1), full_matrices=False)
                kept = min(BOND, int((s > CUTOFF).sum()))
                norm = s[:kept].norm()
                sites[i], sites[i + 1] = pair @ vh[:kept].mH / norm, vh[:kept].reshape(kept, 2, -1)
                schmidt[i + 1] = s[:kept] / norm
        return [torch.stack([(s**4).sum() for s in schmidt[1:]])]  # the purity of each cut

    return evolve
