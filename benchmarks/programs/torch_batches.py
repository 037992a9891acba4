"""400 solves of 6 × 6, each for another number of bodies, as in a simulator whose contacts come and go."""

import torch


def program(device, size=4096):
    a = torch.randn(size, 6, 6, device=device) + 6 * torch.eye(6, device=device)
    b, counts = torch.randn(size, 6, 1, device=device), (1 + torch.randperm(size)[:400]).tolist()
    return lambda: [torch.linalg.solve_ex(a[:count], b[:count]).result for count in counts]
