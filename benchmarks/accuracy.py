"""The worst of LAPACK's test ratios, for each operation, algorithm and dtype: `python -m benchmarks.accuracy`."""

import argparse
import json
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import vendorsolve as vs
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.verify.residuals import LIMIT, gates_of
from vendorsolve.verify.staging import outputs_of

from .cases import DENSE, DTYPES
from .matrices import LAPACKS_FAMILIES, inputs_of

RESULTS = Path(__file__).parent / "results" / "accuracy.json"
OBLONG, SOLVES = [(3, 3), (13, 6), (7, 20), (32, 32), (70, 41)], [(3, 3), (13, 1), (32, 32), (70, 41)]
BY_NAMES = {
    ("n",): [(3,), (13,), (32,), (70,)], ("m", "n"): OBLONG, ("n", "k"): OBLONG, ("n", "nrhs"): SOLVES,
    ("m", "n", "k"): [(3, 3, 3), (32, 32, 32), (70, 41, 41)],
    ("m", "n", "nrhs"): [(3, 3, 3), (13, 6, 1), (7, 20, 2), (32, 32, 32), (70, 41, 3)],
    ("n", "kl", "ku"): [(3, 1, 1), (13, 2, 5), (70, 2, 2), (70, 20, 9)],
    ("n", "kd"): [(3, 1), (13, 5), (70, 2), (70, 20)],
    ("n", "kl", "ku", "nrhs"): [(3, 1, 1, 3), (13, 2, 5, 1), (70, 20, 9, 2)],
    ("n", "kd", "nrhs"): [(3, 1, 3), (13, 5, 1), (70, 20, 2)],
    ("blocks", "size", "nrhs"): [(3, 1, 3), (7, 2, 1), (9, 8, 2)],
}  # fmt: skip
SIZES = {name: BY_NAMES[operation.sizes] for name, operation in DENSE.items()} | {
    "trsm": SOLVES, "ormqr": [(3, 3, 3), (32, 32, 32), (70, 41, 70)], "geev": [(3,), (13,), (20,)],
    "gtsv": [*SOLVES, (600, 1)],
}  # fmt: skip
JUDGES = 6  # threads
LARGE_ORDERS = (45, 129, 600)  # on a GPU; cuSOLVER changes its methods after 32, 128 and 512
SHORTER_ORDERS = dict.fromkeys(
    (
        "gehrd",
        "gees",
        "trsyl",
        "sqrtm",
        "logm",
        "sytrs",
        *(name for name in DENSE if "ldab" in DENSE[name].defaults),
        "btsv",
    ),
    (45, 129, 250),
)  # no vendor's; slow judges
MORE_ORDERS = {
    "syevd": (100, 512, 1200),
    "geev": (200, 512),
    "gesvd": (200,),
    "gtsv": (33, 2048, 2049),
    "lstsq": (4, 5, 16, 17),
}
TALL = {
    "geqrf": [(2100, 70), (2100, 16)],
    "qr": [(2100, 70)],
    "geqp3": [(2100, 70)],
    "gesvd": [(2100, 70)],
    "lstsq": [(2100, 70, 1), (200, 300, 2)],
}


def square(operation, n):
    """The sizes of a problem of about that order."""
    names, band = (
        OPERATIONS[operation].sizes,
        dict.fromkeys(("kl", "ku", "kd"), min(n // 4, 200)) | {"blocks": max(n // 5, 1), "size": 5},
    )
    if band.keys() & set(names):
        return tuple((band | {"nrhs": 2}).get(name, n) for name in names)
    return (n, 2) if operation == "gtsv" else (n + n // 2, n, 2) if operation == "lstsq" else (n,) * len(names)


def large_sizes(device, operation, dtype):
    """With the last order that the small kernel takes, and the next."""

    def is_past_small(n):
        return "small" not in vs.algorithms(getattr(vs, operation), device, dtype, *square(operation, n))

    edge = bisect(range(1, 300), False, key=is_past_small)
    orders = {*SHORTER_ORDERS.get(operation, LARGE_ORDERS), *MORE_ORDERS.get(operation, ())}
    orders |= {edge, edge + 1} if 0 < edge < 299 else set()
    return [square(operation, n) for n in sorted(orders)] + TALL.get(operation, [])


def lapacks_ratio(operation, algorithm, inputs, outputs, is_lapacks_own, **widths):
    """`residual` is in n ulp. LAPACK's tests of linear equations count in half ulps, and some do not divide by n.

    Not dividing holds only for LAPACK's own families and small sizes: on others, LAPACK itself misses the threshold.
    """
    n = max(max(values.shape[1:], default=1) for values in inputs.values())
    scale = {"getrs": 2 * n, "potrs": 2 * n, "trsm": 2 * n, "gtsv": 2 * min(n, 100), "geev": n}
    scale = scale if is_lapacks_own else dict.fromkeys(("getrs", "potrs", "trsm", "gtsv"), 2)
    scale |= dict.fromkeys(("getrf", "potrf", "geqrf", "orgqr", "ormqr", "qr", "gesv", "posv", "inverse", "potri"), 2)
    # A singular matrix has its LU and LDL factors all the same.
    is_reported = operation not in ("getrf", "gbtrf", "sytrf") and np.any(outputs.get("info", 0))
    gates = {"lapack_scale": scale.get(operation, 1), **gates_of(algorithm), **widths}
    return np.inf if is_reported else OPERATIONS[operation].judge(inputs, outputs, **gates)


def worst_ratios(device, operation, dtype, skipped=(), large=False):
    """For each algorithm, the worst ratio and where it was."""
    every_size = large_sizes(device, operation, dtype) if large else SIZES[operation]
    return worst_of_sizes(device, operation, dtype, every_size, skipped, large)


def worst_of_sizes(device, operation, dtype, every_size, skipped=(), large=True):
    """Judging takes far longer than solving, so large matrices are judged side by side."""
    planner, judged, worst = getattr(vs, operation), [], {}
    with ThreadPoolExecutor(JUDGES if large else 1) as pool:
        for sizes in every_size:
            names, inputs = inputs_of(operation, dtype, sizes)
            for algorithm in vs.algorithms(planner, device, dtype, *sizes, batch=len(names)):
                if algorithm in skipped:
                    continue
                plan = planner(device, dtype, *sizes, batch=len(names), algorithm=algorithm)
                sides = inputs, outputs_of(device, plan, inputs)
                for at, family in enumerate(names):
                    member = [{name: values[at : at + 1] for name, values in side.items()} for side in sides]
                    is_lapacks_own = family in LAPACKS_FAMILIES and not large
                    ratio = pool.submit(
                        lapacks_ratio,
                        operation,
                        algorithm,
                        *member,
                        is_lapacks_own,
                        **OPERATIONS[operation].widths(sizes),
                    )
                    judged.append((algorithm, ratio, f"{family}, {'x'.join(map(str, sizes))}"))
    for algorithm, ratio, where in judged:
        found = ratio.result(), where
        worst[algorithm] = max(worst.get(algorithm, found), found)
    return worst


def worst_at_any_size(device, operation, dtype):
    small = worst_ratios(device, operation, dtype)
    large = {} if device.is_host else worst_ratios(device, operation, dtype, large=True)
    return {name: max(side[name] for side in (small, large) if name in side) for name in small | large}


def table(results):
    lines = [f"| device | operation | algorithm | {' | '.join(DTYPES.values())} |", "|---|---|---|--:|--:|--:|--:|"]
    for row, ratios in results.items():
        cells = ["" if ratio is None else f"{ratio:.1f}{' **missed**' * (ratio > LIMIT)}" for ratio in ratios]
        lines.append(f"| {' | '.join([*row.split(), *cells])} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS)
    output, results = parser.parse_args().output, {}
    for device in dict.fromkeys((vs.device(), vs.device("cpu"))):
        offered = [name for name in SIZES if device.kind != "hip" or not DENSE[name].is_optional]
        requests = [(name, dtype) for name in offered for dtype in DTYPES.values()]
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(lambda request, device=device: worst_at_any_size(device, *request), requests)
        for (operation, dtype), worst in zip(requests, found, strict=True):
            for algorithm, (ratio, where) in worst.items():
                row = results.setdefault(f"{device.kind} {operation} {algorithm}", [None] * len(DTYPES))
                row[list(DTYPES.values()).index(dtype)] = round(ratio, 2)
                if ratio > LIMIT:
                    print(f"{device.kind} {operation} {dtype} {algorithm}: {ratio:.3g} at {where}")
    output.write_text("{\n" + ",\n".join(f'"{row}": {json.dumps(results[row])}' for row in sorted(results)) + "\n}\n")
    print(f"the worst is {max(ratio or 0 for row in results.values() for ratio in row)}")


if __name__ == "__main__":
    main()
