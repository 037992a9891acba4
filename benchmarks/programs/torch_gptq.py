"""GPTQ's preparation of a layer of 14336 inputs: the Cholesky factor of the inverse of a damped Gram matrix."""

import torch


def program(device, size=14336):
    activations = torch.randn(max(size // 4, 2), size, device=device)
    gram = activations.T @ activations
    gram.diagonal().add_(0.01 * gram.diagonal().mean())
    return lambda: [torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(gram)), upper=True)]
