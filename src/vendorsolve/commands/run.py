"""`vendorsolve run`: a program, unchanged, with `install()` called in each of its Python processes.

The settings travel in the environment, and startup/sitecustomize.py acts on them.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from ..adapters import journal
from ..adapters.names import function_names
from ..errors import ArgumentError
from .calls import report

STARTUP = Path(__file__).with_name("startup")
FORWARDED = signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGINT


def _python() -> list[str]:
    """This interpreter, with its own flags, such as -u."""
    flags = sys.orig_argv[1 : -len(sys.argv)]
    if flags and flags[-1].startswith("-") and flags[-1].endswith(("m", "c")):
        flags[-1] = flags[-1][:-1]
    return [sys.executable, *(flag for flag in flags if flag != "-")]


def _is_executable(path: str) -> bool:
    """A Python script that may be executed still gets this interpreter, which has vendorsolve."""
    if path.endswith(".py") or not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return False
    with open(path, "rb") as file:
        first = file.readline(256)
    return first.startswith(b"\x7fELF") or (first.startswith(b"#!") and b"python" not in first)


def command_for(program: str, arguments: Sequence[str], is_module: bool = False) -> list[str]:
    if is_module:
        sys.path.insert(0, os.getcwd())
        if not ((package := program.partition(".")[0]) and find_spec(package)):
            raise ArgumentError(f"there is no module {program!r}")
        return [*_python(), "-m", program, *arguments]
    if os.path.exists(program):
        return [os.path.abspath(program), *arguments] if _is_executable(program) else [*_python(), program, *arguments]
    # An environment that has not been activated has its commands beside its Python.
    if found := shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])):
        return [found, *arguments]
    raise ArgumentError(f"there is no script {program!r}, and no such command")


def environment(devices: Sequence[str], only: Sequence[str] | None = None, skip: Sequence[str] = ()) -> dict[str, str]:
    function_names("--only", only or ())
    function_names("--skip", skip)
    settings = json.dumps({"devices": devices, "only": only, "skip": skip})
    path = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "VENDORSOLVE_RUN": settings, "PYTHONPATH": path}


def supervise(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Its exit status, as a shell gives it. It gets our signals, but for Ctrl-C, which a terminal sends it too."""
    with subprocess.Popen(command, env=variables, close_fds=False) as process:

        def forward(number: int, _: object) -> None:
            if number != signal.SIGINT or not any(map(os.isatty, range(3))):
                process.send_signal(number)

        before = {number: signal.signal(number, forward) for number in FORWARDED}
    for number, handler in before.items():
        signal.signal(number, handler)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def run(command: Sequence[str], variables: Mapping[str, str], shows_calls: bool) -> int:
    """Without `shows_calls`, the command takes this process's place."""
    if not shows_calls:
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, which a shell script would not expect
            signal.signal(ignored, signal.SIG_DFL)
        os.execve(command[0], list(command), variables)
    with tempfile.TemporaryDirectory(prefix="vendorsolve-", ignore_cleanup_errors=True) as folder:
        status = supervise(command, {**variables, journal.VARIABLE: folder})
        print(*report(list(journal.read(Path(folder)))), sep="\n", file=sys.stderr)
    return status
