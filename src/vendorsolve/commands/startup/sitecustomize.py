"""Starts each Python process under `vendorsolve run`: it calls `install()` once the program has imported a framework.

Nothing else is imported ahead of the program, which may first set variables such as XLA_FLAGS or OMP_NUM_THREADS. Any
Python that the program starts reads this file, so it keeps to old syntax.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A framework can be replaced only when none of its modules here is still loading.
WATCHED = {
    "torch": "torch", "vendorsolve.torch": "torch", "jax": "jax", "vendorsolve.jax": "jax",
    "cupy": "cupy", "cupyx": "cupy", "vendorsolve.cupy": "cupy",
}  # fmt: skip


class Watcher:
    """A finder that lets the others find a framework, and installs into it once its import has finished."""

    is_vendorsolves = True

    def __init__(self, settings: str) -> None:
        self._settings = settings  # the arguments of `install`, as JSON
        self._loading = dict.fromkeys(WATCHED.values(), 0)  # how many of each framework's modules are
        self._waiting = set(WATCHED.values())

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        framework = WATCHED.get(name, "")
        if framework not in self._waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_install(module: Any) -> None:
                loader.exec_module = execute
                self._loading[framework] += 1
                try:
                    execute(module)
                finally:
                    self._loading[framework] -= 1
                if framework in self._waiting and not self._loading[framework]:  # a lazy module may load later
                    self.install(framework)

            loader.exec_module = execute_and_install
        return spec

    def install(self, framework: str) -> None:
        import importlib
        import json
        import warnings

        self._waiting.remove(framework)
        try:
            importlib.import_module("vendorsolve." + framework).install(**json.loads(self._settings))
        except Exception as error:  # the program's own import must not fail for it
            warnings.warn(f"vendorsolve leaves {framework} as it is in {sys.executable}: {error}", stacklevel=1)


def watch() -> None:
    settings = os.environ.get("VENDORSOLVE_RUN")
    if settings and not any(hasattr(finder, "is_vendorsolves") for finder in sys.meta_path):
        watcher = Watcher(settings)
        sys.meta_path.insert(0, watcher)
        for framework in set(WATCHED.values()) & set(sys.modules):
            watcher.install(framework)


def give_way() -> None:
    """To the `sitecustomize` that this one hides."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


watch()
give_way()
