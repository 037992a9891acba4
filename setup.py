"""Hooks the generated code into setuptools; the metadata is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

sys.path.insert(0, str(Path(__file__).parent))

import build_ffi


class BuildWithDispatchers(build_py):
    def run(self) -> None:
        super().run()
        build_ffi.write_dispatchers(Path("src" if self.editable_mode else self.build_lib))
        site = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file("src/vendorsolve.pth", str(Path(site, "vendorsolve.pth")))


setup(
    cffi_modules=["build_ffi.py:make_ffi"],
    cmdclass={"build_py": BuildWithDispatchers},
    options={"bdist_wheel": {"py_limited_api": build_ffi.HAS_STABLE_ABI and "cp311"}},
)
