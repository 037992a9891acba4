"""Aligns 16,384 sets of 16 points with their targets, by Kabsch's method, and differentiates the error."""

import torch


def program(device, size=16384):
    points = torch.randn(size, 16, 3, device=device) * torch.tensor([1.0, 3, 9], device=device)
    targets = points @ torch.linalg.qr(torch.randn(size, 3, 3, device=device)).Q + torch.randn_like(points) / 2
    points.requires_grad_()

    def step():
        p, q = points - points.mean(1, keepdim=True), targets - targets.mean(1, keepdim=True)
        u, _, vh = torch.linalg.svd(p.mT @ q)
        sign = torch.linalg.det((u @ vh).detach()).sign()
        rotation = torch.cat([u[..., :2], u[..., 2:] * sign[:, None, None]], -1) @ vh
        loss = (p @ rotation - q).square().mean()
        return [loss.detach(), *torch.autograd.grad(loss, points)]

    return step
