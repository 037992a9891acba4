"""Runs a plan by every algorithm, and checks what holds for all operations."""

import subprocess
import sys

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.verify.residuals import LIMIT, gates_of
from vendorsolve.verify.samples import Sampler
from vendorsolve.verify.staging import GUARD, POISON, Staged, laid_out

from . import rocm

DTYPES = ["float32", "float64", "complex64", "complex128"]
OWN_KERNELS = ("small", "panels", "resident", "partitioned", "tiled", "thin", "tree", "split", "lookahead", "streamed")
OWN_KERNELS += ("multishift", "tiles", "columns", "cyclic")
LARGEST_POISONED = 32 << 20


def skip_if_optional(device, operation):
    if device.kind == "hip" and OPERATIONS[operation].is_optional:
        pytest.skip(f"ROCm has no {operation}")


def plans(device, operation, dtype, sizes, **options):
    planner = getattr(vs, operation)
    skip_if_optional(device, operation)
    names = vs.algorithms(planner, device, dtype, *sizes, **options)
    if rocm.is_fake(device):
        # The simulated device tests the own kernels, and checking a large SVD's residual takes the simulator long.
        slow = ("divide_conquer", "jacobi") if operation == "gesvd" and min(sizes) > 32 else ()
        names = [name for name in names if name not in (*OWN_KERNELS, *slow)]
    assert names
    return [planner(device, dtype, *sizes, **options, algorithm=name) for name in names]


def assert_only_outputs_changed(staged):
    for buffer in staged.used:
        before, after = staged.images[buffer.name].copy(), staged.image_now(buffer)
        if buffer.is_written:
            laid_out(buffer, before)[...] = laid_out(buffer, after)[...] = np.zeros((), buffer.dtype)
        assert np.array_equal(before, after), f"{staged.plan} wrote to {buffer.name} where it must not"


def run_amid_junk(staged, junk):
    """`junk` is a byte. It fills the workspace, as far as LARGEST_POISONED, and the guards on either side of that."""
    size, memory, guard = staged.plan.workspace_bytes, staged.memory, np.full(GUARD, junk, np.uint8)
    memory.upload(staged.workspace - GUARD, np.full(GUARD + min(size, LARGEST_POISONED), junk, np.uint8))
    memory.upload(staged.workspace + size, guard)
    staged.run()
    assert_only_outputs_changed(staged)
    for address in (staged.workspace - GUARD, staged.workspace + size):
        memory.download(guard, address)
        assert (guard == junk).all(), f"{staged.plan} wrote outside its workspace"
    return staged.outputs()


def run(device, plan, inputs):
    """The outputs, from a poisoned workspace and outputs, at addresses with the least alignment allowed."""
    with Staged(device, plan, inputs, barely_aligned=True) as staged:
        return run_amid_junk(staged, POISON)


def results(device, operation, inputs, sizes=None, **options):
    """Each algorithm's plan and outputs. The sizes default to those of `a`."""
    first = inputs.get("a", next(iter(inputs.values())))
    sizes = sizes or first.shape[1:][: len(OPERATIONS[operation].sizes)]
    for plan in plans(device, operation, first.dtype, sizes, batch=len(first), **options):
        yield plan, run(device, plan, inputs)


def assert_right(operation, plan, inputs, outputs, **options):
    assert not np.any(outputs.get("info", 0)), f"{plan} has info {outputs['info']}"
    if "kl" in OPERATIONS[operation].sizes:
        *_, arguments = plan.__reduce__()[1]
        options |= {name: arguments[name] for name in ("kl", "ku")}
    measure = OPERATIONS[operation].judge(inputs, outputs, **gates_of(plan.algorithm), **options)
    assert measure <= LIMIT, f"{plan} has a residual of {measure:.3g} n·eps"


def solved(device, operation, inputs, sizes=None, **options):
    """`results`, each checked."""
    checked = list(results(device, operation, inputs, sizes, **options))
    for plan, outputs in checked:
        assert_right(operation, plan, inputs, outputs, **options)
    return checked


def destroyed(operation, dtype, sizes, **options):
    """The buffers that a plan leaves with no meaning."""
    return {
        each.name for each in OPERATIONS[operation].operands_for(np.dtype(dtype), sizes, options) if each.is_destroyed
    }


def sample(operation, dtype, sizes, batch=3, seed=0, **options):
    return OPERATIONS[operation].sample(Sampler(np.dtype(dtype), batch, seed), *sizes, **options)


def in_process(function, *arguments):
    """Calls a test module's function in a fresh process."""
    code = f"from {function.__module__} import *; {function.__name__}{arguments!r}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def valid_indices(device, m, nnz):
    """The addresses of a square CSR pattern whose last row has every entry, for `bind`."""
    arrays = {"rows": np.int32([0] * m + [nnz]), "cols": np.zeros(nnz, np.int32)}
    addresses = {name: device.memory.allocate(array.nbytes) for name, array in arrays.items()}
    for name, array in arrays.items():
        device.memory.upload(addresses[name], array)
    return addresses
