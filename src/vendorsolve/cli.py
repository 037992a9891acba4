"""The `vendorsolve` command's arguments."""

import argparse
import sys
from collections.abc import Sequence

from .commands.check import check
from .commands.run import command_for, environment, run
from .errors import ArgumentError, Error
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
    warm.add_argument("operations", nargs="*", metavar="OPERATION", help="such as getrf, or an array function: svd")
    warm.add_argument(
        "--like", nargs=argparse.REMAINDER, default=[], help="a script, and then its arguments: compile what it uses"
    )
    warm.add_argument("--max-order", type=int, default=LARGEST_WARMED, metavar="N", help="the longest side of a matrix")
    target = warm.add_mutually_exclusive_group()
    target.add_argument("--device", help="the GPU to compile for; by default the first")
    target.add_argument("--architecture", help="such as sm_90; then no GPU is needed")

    tune = commands.add_parser("tune", help="time the algorithms on this card, into the cache")
    tune.add_argument("operations", nargs="*", metavar="OPERATION", help="by default all; the others' times are kept")
    tune.add_argument("--device", default="cuda:0")
    for command in (warm, tune):
        command.add_argument("--dtypes", nargs="+", choices=NAMES.values(), default=list(NAMES.values()))

    run = commands.add_parser("run", help="run a PyTorch, JAX or CuPy program with its solvers taken over")
    run.add_argument("--devices", type=_devices, default=["cuda"], help="cuda, which is the default; cpu; or cuda,cpu")
    run.add_argument("--calls", action="store_true", help="at the end, print each solver's calls, shapes and time")
    for switch, meaning in (("--only", "take only these"), ("--skip", "leave these alone")):
        run.add_argument(
            switch, type=lambda text: text.split(","), action="extend", metavar="NAMES", help=f"{meaning}: svd,lstsq"
        )
    run.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    run.add_argument("program", nargs=argparse.PARSER, help="a script, module or command, and then its own arguments")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = (parser := _parser()).parse_args(arguments)
    if options.command == "run":
        program, *its_arguments = options.program
        try:
            command = command_for(program, its_arguments, options.is_module)
            return run(command, environment(options.devices, options.only, options.skip or ()), options.calls)
        except (ArgumentError, OSError) as error:
            parser.error(str(error))
    if options.command == "warm" and not (options.operations or options.like):
        parser.error("warm needs an OPERATION, or --like and a script")
    if options.command == "check":
        return 0 if check(options.device) else 1
    # These import the GPU backends, which `check` loads only where there is a GPU.
    from .commands.tune import tune
    from .commands.warm import warm

    try:
        if options.command == "warm":
            target = options.device, options.architecture
            warm(options.operations, options.dtypes, options.max_order, *target, options.like)
        else:
            tune(options.operations, options.dtypes, options.device)
    except Error as error:
        print(f"vendorsolve {options.command}: {error}", file=sys.stderr)
        return 1
    return 0
