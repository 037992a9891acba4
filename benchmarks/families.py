"""How much longer eigenvalues and the SVD take on each family of hard matrices than on random input."""

import argparse
import json
from pathlib import Path

import numpy as np

from vendorsolve.verify.staging import Staged

from .cases import Case
from .matrices import inputs_of
from .ours import Ours, make_plans

RESULTS = Path(__file__).parent / "results" / "families.json"
CASES = (
    "syevd f32 512x128x128", "syevd f64 64x256x256", "syevd f32 1x1024x1024", "syevd c128 1x512x512",
    "gesvd f32 32x256x256", "gesvd f32 1x1024x1024", "gesvd f64 16x256x256", "gesvd c128 1x512x512",
    "syevd f32 4096x24x24", "gesvd f32 4096x24x24",
)  # fmt: skip
SECONDS = 0.01


def milliseconds(ours, case):
    """By family. The whole batch is copies of one matrix."""
    [plan], (names, inputs) = make_plans(ours.gpu, case), inputs_of(case.operation, case.dtype, case.sizes)
    matrices, times = (
        {"random": case._replace(batch=1).inputs()["a"][0], **dict(zip(names, inputs["a"], strict=True))},
        {},
    )
    with ours.gpu.driver.current(), Staged(ours.gpu, plan, {}) as staged:
        for name, a in matrices.items():
            ours.gpu.memory.upload(staged.addresses[0], np.repeat(a[None], case.batch, 0))
            times[name] = round(ours.time([staged], SECONDS), 3)
    return times


def table(results):
    lines = ["| case | random, ms | the slowest family | its time over that |", "|---|--:|---|--:|"]
    for name, times in results.items():
        slowest = max(sorted(times.keys() - {"random"}), key=times.get)
        lines.append(f"| {name} | {times['random']:.2f} | {slowest} | {times[slowest] / times['random']:.2f} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.families", description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS)
    output, ours = parser.parse_args().output, Ours()
    results = {name: milliseconds(ours, Case.named(name)) for name in CASES}
    output.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(results[name])}' for name in CASES) + "\n}\n")
    print(table(results))


if __name__ == "__main__":
    main()
