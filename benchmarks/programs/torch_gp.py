"""A Gaussian process's log likelihood at 2048 points, and its gradient."""

import torch


def program(device, size=2048, batch=()):
    x = torch.randn(*batch, size, 4, device=device)
    y = x.sum(-1, keepdim=True).sin()
    distances, identity = torch.cdist(x, x) ** 2, torch.eye(size, device=device)
    logarithms = torch.tensor([0.0, 0.0, -1.0], device=device, requires_grad=True)

    def step():
        scale, length, noise = logarithms.exp()
        factor = torch.linalg.cholesky(scale * torch.exp(-distances / (2 * length**2)) + noise * identity)
        loss = (y * torch.cholesky_solve(y, factor)).sum() / 2 + factor.diagonal(0, -2, -1).log().sum()
        return [loss.detach(), *torch.autograd.grad(loss, logarithms)]

    return step
