"""One update of 4096 Kalman filters, with 12 states and 6 measurements."""

import torch


def program(device, size=4096):
    x, z, h, root = (torch.randn(size, *shape, device=device) for shape in ((12, 1), (6, 1), (6, 12), (12, 12)))
    p, noise = root @ root.mT + torch.eye(12, device=device), torch.eye(6, device=device)

    def update():
        hp = h @ p
        gain = torch.linalg.solve(hp @ h.mT + noise, hp).mT
        return [x + gain @ (z - h @ x), p - gain @ hp]

    return update
