"""The `vendorsolve` command's arguments."""

import argparse
import sys
from collections.abc import Sequence

from .commands.check import check
from .errors import Error
from .runtime.dtypes import NAMES

LARGEST_WARMED = 4096


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="vendorsolve")
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("check", help="list devices and libraries, and run each operation once")
    check.add_argument("--device", help='only this one, such as "cpu" or "cuda:0"')

    warm = commands.add_parser("warm", help="compile kernels ahead, on all cores")
    warm.add_argument("operations", nargs="+", metavar="OPERATION", help="a dense operation, such as getrf, or gtsv")
    warm.add_argument("--max-order", type=int, default=LARGEST_WARMED, metavar="N", help="the longest side of a matrix")
    target = warm.add_mutually_exclusive_group()
    target.add_argument("--device", help="the GPU to compile for; by default the first")
    target.add_argument("--architecture", help="such as sm_90; then no GPU is needed")

    tune = commands.add_parser("tune", help="time the algorithms on this card, into the cache")
    tune.add_argument("operations", nargs="*", metavar="OPERATION", help="by default all; the others' times are kept")
    tune.add_argument("--device", default="cuda:0")
    for command in (warm, tune):
        command.add_argument("--dtypes", nargs="+", choices=NAMES.values(), default=list(NAMES.values()))
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if options.command == "check":
        return 0 if check(options.device) else 1
    # These import the GPU backends, which `check` loads only where there is a GPU.
    from .commands.tune import tune
    from .commands.warm import warm

    try:
        if options.command == "warm":
            warm(options.operations, options.dtypes, options.max_order, options.device, options.architecture)
        else:
            tune(options.operations, options.dtypes, options.device)
    except Error as error:
        print(f"vendorsolve {options.command}: {error}", file=sys.stderr)
        return 1
    return 0
