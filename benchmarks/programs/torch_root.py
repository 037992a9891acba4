"""The inverse fourth root of a preconditioner of order 8192, by its eigenvectors."""

import torch


def program(device, size=8192):
    gradients = torch.randn(size, 2 * size, device=device)
    statistics = gradients @ gradients.T / size

    def root():
        w, v = torch.linalg.eigh(statistics)
        return [v * w.clamp(min=1e-6) ** -0.25 @ v.T]

    return root
