"""A lossy photonic crystal slab at 32 wavelengths, by coupled waves: complex128 eigenproblems of 162 modes."""

import torch

HARMONICS, PIXELS, THICKNESS = 9, 64, 0.05


def program(device, size=32):
    axis = torch.linspace(-0.5, 0.5, PIXELS, device=device, dtype=torch.float64)
    is_hole = axis[:, None] ** 2 + (1.3 * axis) ** 2 < 0.3**2
    spectrum = torch.fft.fft2(1 + (11 + 0.2j) * (~is_hole).double()) / PIXELS**2
    p, q = torch.cartesian_prod(*[torch.arange(HARMONICS, device=device) - HARMONICS // 2] * 2).T
    permittivity = spectrum[p[:, None] - p, q[:, None] - q]
    wavelengths = torch.linspace(1.2, 1.8, size, device=device, dtype=torch.float64)[:, None]
    kx, ky = (torch.diag_embed(shift + wavelengths * order + 0j) for shift, order in ((0.1, p), (0.05, q)))

    def coupling(left, right):
        """Of the two transverse fields, through `left`."""
        rows = (kx @ left @ ky, right - kx @ left @ kx), (ky @ left @ ky - right, -ky @ left @ kx)
        return torch.cat([torch.cat(row, -1) for row in rows], -2)

    def transfer():
        identity = torch.eye(len(p), device=device, dtype=kx.dtype)
        w, v = torch.linalg.eig(coupling(torch.linalg.inv(permittivity), identity) @ coupling(identity, permittivity))
        phases = torch.cosh(2 * torch.pi * THICKNESS / wavelengths * w.sqrt())
        return [torch.linalg.solve(v, v * phases[:, None], left=False)]

    return transfer
