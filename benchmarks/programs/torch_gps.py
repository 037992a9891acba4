"""The same Gaussian process, for 4096 sets of 32 points."""

from . import torch_gp


def program(device, size=4096):
    return torch_gp.program(device, 32, batch=(size,))
