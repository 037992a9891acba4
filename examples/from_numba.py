"""Run a plan inside a `numba.njit` loop: implicit steps of the heat equation, each a tridiagonal solve."""

import ctypes

import numba
import numpy as np

import vendorsolve as vs

POINTS, STEPS, RATE = 199, 500, 2.0

plan = vs.gtsv(vs.device("cpu"), np.float64, POINTS, 1)  # it must live as long as the loop uses it
run = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 4)(plan.c_entry.function)


@numba.njit(nogil=True)
def cool(entry, beside, diagonal, heat, work):
    buffers = np.empty(4, np.uintp)
    buffers[0] = buffers[2] = beside.ctypes.data
    buffers[1], buffers[3] = diagonal.ctypes.data, heat.ctypes.data
    for _ in range(STEPS):
        status = run(entry, buffers.ctypes.data, work.ctypes.data, 0)
        if status:
            return status
    return 0


angle = np.pi / (POINTS + 1)
start = np.sin(angle * np.arange(1, POINTS + 1))
heat, work = start.copy(), np.empty(plan.workspace_bytes, np.uint8)
status = cool(plan.c_entry.plan, np.full(POINTS, -RATE), np.full(POINTS, 1 + 2 * RATE), heat, work)

exact = start / (1 + 2 * RATE * (1 - np.cos(angle))) ** STEPS
print(f"status {status}, error {np.abs(heat - exact).max():.1e}")
