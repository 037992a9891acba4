"""`vendorsolve run`: a program, unchanged, with `install()` called for whichever framework it imports.

A framework is not imported ahead of the program, which may first set variables such as XLA_FLAGS.
"""

import os
import runpy
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ..errors import UnsupportedError

FRAMEWORKS = ("torch", "jax")


class Watcher:
    """A finder that lets the others find a framework, and installs into it once its import has finished."""

    def __init__(self, devices: Sequence[str]) -> None:
        self._devices = devices
        self.installed: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.removeprefix("vendorsolve.") not in FRAMEWORKS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_install(module: ModuleType) -> None:
                execute(module)
                self.install(name.removeprefix("vendorsolve."))

            loader.exec_module = execute_and_install
        return spec

    def install(self, framework: str) -> None:
        """If the program imports our front end first, that is still loading when the framework has; its turn comes."""
        if framework in self.installed:
            return
        try:
            front_end = import_module(f"vendorsolve.{framework}")
            if hasattr(front_end, "install"):
                self.installed[framework] = front_end
                front_end.install(self._devices)
        except (ImportError, UnsupportedError) as error:
            warnings.warn(f"vendorsolve leaves {framework} as it is: {error}", stacklevel=1)


def print_calls(installed: dict[str, ModuleType]) -> None:
    print(f"{'vendorsolve':40}{'taken':>10}{'passed on':>11}", file=sys.stderr)
    for framework, front_end in installed.items():
        for name, (taken, passed_on) in front_end.calls().items():
            if taken or passed_on:
                print(f"{f'{framework} {name}':40}{taken:10}{passed_on:11}", file=sys.stderr)


def missing(program: str, is_module: bool) -> str | None:
    """Sets the import path as `python` would for the program, and says so if the program is not there."""
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(program))
    if not is_module:
        return None if os.path.exists(program) else f"there is no script {program!r}"
    package = program.partition(".")[0]
    return None if package and find_spec(package) else f"there is no module {program!r}"


def run(program: str, arguments: Sequence[str], is_module: bool, devices: Sequence[str], shows_calls: bool) -> None:
    """As `python` runs it. The program's exceptions, `SystemExit` among them, pass through."""
    sys.argv = [program, *arguments]
    sys.meta_path.insert(0, watcher := Watcher(devices))
    for framework in sys.modules.keys() & FRAMEWORKS:
        watcher.install(framework)
    try:
        if is_module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(program, run_name="__main__")
    finally:
        if shows_calls:
            print_calls(watcher.installed)
