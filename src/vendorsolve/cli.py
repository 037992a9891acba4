"""`vendorsolve check`: what is installed, and whether each operation works."""

import argparse
from collections.abc import Sequence

import numpy as np

import vendorsolve as vs

from .devices import count_cuda_devices
from .verify import sparse
from .verify.residuals import LIMIT, residual
from .verify.samples import Sampler
from .verify.staging import Staged

# The number of sizes that each planner takes.
OPERATIONS = {
    "getrf": 2, "getrs": 2, "potrf": 1, "potrs": 2, "trsm": 2, "syrk": 2, "geqrf": 2, "orgqr": 3, "ormqr": 3, "qr": 2,
    "syevd": 1, "sytrd": 1, "gesvd": 2, "geev": 1, "gtsv": 2,
}  # fmt: skip
ORDER, BATCH, SIDE = 24, 3, 6


def check_operation(device: vs.Device, operation: str) -> bool:
    dtype, is_sparse = np.dtype(np.float64), operation in sparse.OPERATIONS
    if is_sparse:
        sizes, options = sparse.sizes(operation, SIDE, BATCH), {}
        inputs = sparse.inputs(operation, dtype, SIDE, BATCH)
    else:
        sizes, options = (ORDER,) * OPERATIONS[operation], {"batch": BATCH}
        inputs = Sampler(dtype, BATCH).inputs(operation, sizes, {})
    try:
        plan = getattr(vs, operation)(device, dtype, *sizes, **options)
        with Staged(device, plan, inputs) as staged:
            staged.run()
            outputs = staged.outputs()
    except vs.Error as error:
        is_optional = operation == "csrlsvqr" and isinstance(error, vs.UnsupportedError)
        print(f"  {operation:<10} {'not available' if is_optional else 'FAILED'}: {error}")
        return is_optional
    measure = sparse.residual(operation, inputs, outputs) if is_sparse else residual(operation, inputs, outputs, {})
    passed = measure <= LIMIT and not np.any(outputs.get("info", 0))
    print(f"  {operation:<10} {plan.algorithm:<15} residual {measure:5.2f} n·eps  {'ok' if passed else 'FAILED'}")
    return passed


def check_device(name: str) -> bool:
    print(name)
    try:
        device = vs.device(name)
    except vs.Error as error:
        print(f"  FAILED: {error}")
        return False
    for component, state in device.components():
        print(f"  {component:<10} {state}")
    results = [check_operation(device, operation) for operation in (*OPERATIONS, *sparse.OPERATIONS)]
    return all(results)


def present_devices() -> list[str]:
    try:
        count = count_cuda_devices()
        reason = "the driver sees no GPU"
    except vs.Error as error:
        count, reason = 0, str(error)
    if not count:
        print(f"cuda: not available: {reason}")
    return ["cpu", *(f"cuda:{index}" for index in range(count))]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="vendorsolve")
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("check", help="list devices and libraries, and run each operation once")
    check.add_argument("--device", help='only this one, such as "cpu" or "cuda:0"')
    options = parser.parse_args(arguments)
    print(f"vendorsolve {vs.__version__}")
    results = [check_device(name) for name in ([options.device] if options.device else present_devices())]
    return 0 if all(results) else 1
