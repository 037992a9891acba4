"""Remakes the table of timings that the package ships, as `vendorsolve tune` does for a user's cache."""

import argparse
from pathlib import Path

import vendorsolve as vs
from vendorsolve.commands.tune import measured
from vendorsolve.tuning.ranking import TIMINGS
from vendorsolve.tuning.timings import read_table, table_text

from .cases import DTYPES


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crossovers", description=__doc__)
    parser.add_argument("operations", nargs="*", help="only these; the rest of the table is kept")
    parser.add_argument("--from-order", type=int, default=0, help="smaller orders keep their times")
    parser.add_argument("--output", type=Path, default=TIMINGS)
    options, gpu = parser.parse_args(), vs.device("cuda:0")
    for table in measured(gpu, read_table(TIMINGS), options.operations, list(DTYPES.values()), options.from_order):
        options.output.write_text(table_text(gpu.driver.describe(), table))


if __name__ == "__main__":
    main()
