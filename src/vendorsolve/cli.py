"""The `vendorsolve` command's arguments."""

import argparse
import sys
from collections.abc import Sequence

from .commands.check import check
from .commands.run import missing, run
from .errors import Error
from .runtime.dtypes import NAMES

LARGEST_WARMED = 4096


def _devices(text: str) -> list[str]:
    if not set(devices := text.split(",")) <= {"cuda", "cpu"}:
        raise argparse.ArgumentTypeError(f"it is {text!r}; it must be cuda, cpu or cuda,cpu")
    return devices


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

    run = commands.add_parser("run", help="run a PyTorch or JAX program unchanged, with its solvers taken over")
    run.add_argument("--devices", type=_devices, default=["cuda"], help="cuda, which is the default; cpu; or cuda,cpu")
    run.add_argument("--calls", action="store_true", help="at the end, print what was taken and what passed on")
    run.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    run.add_argument("program", nargs=argparse.PARSER, help="a script or a module, and then its own arguments")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = (parser := _parser()).parse_args(arguments)
    if options.command == "run":
        program, *its_arguments = options.program
        if problem := missing(program, options.is_module):
            parser.error(problem)
        run(program, its_arguments, options.is_module, options.devices, options.calls)
        return 0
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
