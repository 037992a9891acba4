"""`vendorsolve check`: what is installed, and whether each operation works."""

import argparse
from collections.abc import Sequence

import numpy as np

import vendorsolve as vs

from .devices import GPU_KINDS, count_devices
from .verify import recurrent, sparse
from .verify.residuals import LIMIT, residual
from .verify.samples import Arrays, Sampler
from .verify.staging import Staged

# The number of sizes that each planner takes.
OPERATIONS = {
    "getrf": 2, "getrs": 2, "potrf": 1, "potrs": 2, "trsm": 2, "syrk": 2, "geqrf": 2, "orgqr": 3, "ormqr": 3, "qr": 2,
    "syevd": 1, "sytrd": 1, "gesvd": 2, "geev": 1, "gtsv": 2,
}  # fmt: skip
OPTIONAL = ("csrlsvqr", "geev", "rnn")  # some devices have no routine for these
ORDER, BATCH, SIDE = 24, 3, 6


def solved(device: vs.Device, plan: vs.Plan, inputs: Arrays) -> Arrays:
    with Staged(device, plan, inputs) as staged:
        staged.run()
        return staged.outputs()


def try_operation(device: vs.Device, operation: str) -> tuple[vs.Plan, float]:
    """The plan, and its residual."""
    dtype, planner = np.dtype(np.float32 if operation == "rnn" else np.float64), getattr(vs, operation)
    if operation == "rnn":
        net = planner(device, dtype, cell="lstm", input_size=ORDER, hidden_size=ORDER, batch=BATCH, max_length=SIDE)
        parameters, x, dy = recurrent.sample(dtype, BATCH, SIDE, ORDER, 1)
        y = solved(device, net.forward, {"x": x, "weights": vs.pack_weights(net.weight_layout, parameters)})["y"]
        return net.forward, recurrent.residual({"x": x, **parameters}, y, dy, {})
    if operation in sparse.OPERATIONS:
        plan, inputs = (
            planner(device, dtype, *sparse.sizes(operation, SIDE, BATCH)),
            sparse.inputs(operation, dtype, SIDE, BATCH),
        )
        measure = sparse.residual(operation, inputs, outputs := solved(device, plan, inputs))
    else:
        sizes = (ORDER,) * OPERATIONS[operation]
        plan, inputs = planner(device, dtype, *sizes, batch=BATCH), Sampler(dtype, BATCH).inputs(operation, sizes, {})
        measure = residual(operation, inputs, outputs := solved(device, plan, inputs), {})
    return plan, np.inf if np.any(outputs.get("info", 0)) else measure


def check_operation(device: vs.Device, operation: str) -> bool:
    try:
        plan, measure = try_operation(device, operation)
    except vs.Error as error:
        is_optional = operation in OPTIONAL and isinstance(error, vs.UnsupportedError)
        print(f"  {operation:<10} {'not available' if is_optional else 'FAILED'}: {error}")
        return is_optional
    verdict = "ok" if measure <= LIMIT else "FAILED"
    print(f"  {operation:<10} {plan.algorithm:<15} residual {measure:5.2f} n*eps  {verdict}")
    return measure <= LIMIT


def check_device(name: str) -> bool:
    print(name)
    try:
        device = vs.device(name)
    except vs.Error as error:
        print(f"  FAILED: {error}")
        return False
    for component, state in device.components():
        print(f"  {component:<10} {state}")
    results = [check_operation(device, operation) for operation in (*OPERATIONS, *sparse.OPERATIONS, "rnn")]
    return all(results)


def present_devices() -> list[str]:
    names = ["cpu"]
    for kind in GPU_KINDS:
        try:
            count, reason = count_devices(kind), "the driver sees no GPU"
        except vs.Error as error:
            count, reason = 0, str(error)
        if not count:
            print(f"{kind}: not available: {reason}")
        names += [f"{kind}:{index}" for index in range(count)]
    return names


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="vendorsolve")
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("check", help="list devices and libraries, and run each operation once")
    check.add_argument("--device", help='only this one, such as "cpu" or "cuda:0"')
    options = parser.parse_args(arguments)
    print(f"vendorsolve {vs.__version__}")
    results = [check_device(name) for name in ([options.device] if options.device else present_devices())]
    return 0 if all(results) else 1
