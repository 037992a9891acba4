"""PiSSA's start for an adapter: the leading 16 terms of the SVD of a weight of 14336 × 4096."""

import torch

RANK = 16


def weight_of(device, size):
    """As a trained layer's: noise, and a few directions that stand out of it."""
    rows, rank = size * 7 // 2, min(RANK, size // 2)
    left, right = torch.randn(rows, rank, device=device), torch.randn(rank, size, device=device)
    strengths = torch.linspace(12, 4, rank, device=device) / size**0.5
    return 0.02 * (torch.randn(rows, size, device=device) + left * strengths @ right)


def program(device, size=4096):
    weight = weight_of(device, size)

    def start():
        u, s, vh = torch.linalg.svd(weight, full_matrices=False)
        return [u[:, :RANK] * s[:RANK] @ vh[:RANK]]

    return start
