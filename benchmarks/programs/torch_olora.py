"""OLoRA's start for an adapter: the leading 16 terms of the QR factorisation of a weight of 14336 × 4096."""

import torch

from .torch_pissa import RANK, weight_of


def program(device, size=4096):
    weight = weight_of(device, size)

    def start():
        q, r = torch.linalg.qr(weight)
        return [q[:, :RANK] @ r[:RANK], r.diagonal().abs()]

    return start
