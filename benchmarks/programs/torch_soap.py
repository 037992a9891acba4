"""SOAP, for Shampoo's 57 preconditioners: a step of power iteration on each basis, and Adam's update in it."""

import torch

from .torch_shampoo import gradients


def program(device, size=2048):
    layers = []
    for g in gradients(device, size):
        earlier = g + 0.1 * torch.randn_like(g)
        basis = torch.linalg.eigh(earlier @ earlier.T).eigenvectors.flip(1)
        layers.append((g, g @ g.T, basis, 1 + torch.rand_like(g)))

    def update(g, gram, basis, second_moment):
        q = torch.linalg.qr(gram @ basis).Q
        return q @ (q.T @ g / second_moment.sqrt())

    return lambda: [update(*layer) for layer in layers]
