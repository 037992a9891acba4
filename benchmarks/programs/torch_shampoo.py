"""Shampoo's eigendecompositions of 57 preconditioners, each of half rank."""

import torch

ORDERS = [128] * 16 + [256] * 16 + [384] * 8 + [512] * 8 + [768] * 4 + [1024] * 4 + [2048]


def gradients(device, size):
    return [torch.randn(n, n // 2, device=device) for n in ORDERS if n <= size]


def program(device, size=2048):
    grams = [g @ g.T for g in gradients(device, size)]
    return lambda: [torch.linalg.eigh(gram).eigenvalues for gram in grams]
