"""Time whole programs before and after `install()`, and compare their results."""

import argparse
from collections import Counter
from importlib import import_module

import numpy as np

from .. import report
from ..dropin import SIDES, add_recording_options, recorded
from . import TARGETS

MOST_DIFFERENCE = 1e-3  # between the two sides' results, over their norm
SHOWN = 8  # kernels of each program


def compared(name, device, **size):
    """Both sides of a program, and the largest difference between their results."""
    framework, program = name.split()[0], import_module(f"{__package__}.{name.replace(' ', '_')}").program
    sides = SIDES[framework].of_program(program, device, **size)
    return sides, max(float(np.linalg.norm(x - y) / np.linalg.norm(y)) for x, y in zip(*sides.results(), strict=True))


def measured(sides, difference, seconds):
    if not difference <= MOST_DIFFERENCE:
        return {"error": f"the results differ by {difference:.2g}", "peers": {}}
    ours, stock = sides.times(seconds)
    return {"ms": ours, "peers": {"stock": stock}, "difference": difference}


def profiled(name, sides):
    from ..timeline import kernel_times  # which needs PyTorch

    with sides.installed():
        sides.ours()
        kernels = kernel_times(sides.ours)
    by_name = Counter()
    for kernel, ms in kernels:
        by_name[kernel] += ms
    print(name, *(f"{ms:8.3f} ms  {kernel[:90]}" for kernel, ms in by_name.most_common(SHOWN)), sep="\n")
    own = sum(ms for kernel, ms in kernels if kernel.startswith("vs_"))
    return {"launches": len(kernels), "busy_ms": float(by_name.total()), "own_kernels_ms": float(own)}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    parser.add_argument("programs", nargs="*", help='names such as "torch gp" (default: all)')
    add_recording_options(parser, seconds=0.1)
    options = parser.parse_args()
    programs = {name: compared(name, "cuda") for name in options.programs or TARGETS}
    cases = {name: measured(*program, options.seconds) for name, program in programs.items()}
    for name, (sides, _) in programs.items():  # last, since the profiler slows launches even once it has stopped
        cases[name] |= profiled(name, sides)
    results = recorded(cases, options, report.PROGRAMS, is_subset=options.programs)
    print(report.programs_table(results))
    return any("error" in record for record in cases.values())


if __name__ == "__main__":
    raise SystemExit(main())
