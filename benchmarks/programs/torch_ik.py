"""A step of inverse kinematics for 4096 arms of seven joints."""

import torch


def program(device, size=4096):
    jacobians, errors = torch.randn(size, 6, 7, device=device), torch.randn(size, 6, 1, device=device)
    return lambda: [torch.linalg.pinv(jacobians) @ errors]
