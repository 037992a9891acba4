"""`vendorsolve check`: what is installed, and whether each operation works."""

import vendorsolve as vs

from ..devices import GPU_KINDS, count_devices
from ..ops.operation import OPERATIONS, Operation
from ..verify.residuals import LIMIT

ORDER, BATCH = 24, 3  # of the problems that are solved


def check_operation(device: vs.Device, operation: Operation) -> bool:
    try:
        plan, measure = operation.trial(device, ORDER, BATCH)
    except vs.Error as error:
        is_optional = operation.is_optional and isinstance(error, vs.UnsupportedError | vs.LibraryNotFoundError)
        print(f"  {operation.name:<13} {'not available' if is_optional else 'FAILED'}: {error}")
        return is_optional
    verdict = "ok" if measure <= LIMIT else "FAILED"
    print(f"  {operation.name:<13} {plan.algorithm:<15} residual {measure:5.2f} n*eps  {verdict}")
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
    results = [check_operation(device, operation) for operation in OPERATIONS.values()]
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


def check(name: str | None) -> bool:
    print(f"vendorsolve {vs.__version__}")
    results = [check_device(each) for each in ([name] if name else present_devices())]
    return all(results)
