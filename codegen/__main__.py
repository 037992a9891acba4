"""`python -m codegen scan|prove`: rewrite the signature files, or check them against headers."""

import argparse
import sys
from pathlib import Path

from .model import CodegenError, load_libraries
from .prove import prove
from .toolchain import find_include_dirs


def main() -> int:
    libraries = load_libraries()
    parser = argparse.ArgumentParser(prog="python -m codegen", description=__doc__)
    parser.add_argument("command", choices=("scan", "prove"))
    parser.add_argument("vendor", choices=sorted({library.vendor for library in libraries}))
    parser.add_argument("--include", type=Path, action="append", default=[], help="an include folder, or its prefix")
    parser.add_argument(
        "--newer", type=Path, action="append", default=[], help="a later release, for optional routines"
    )
    options = parser.parse_args()
    try:
        include_dirs = find_include_dirs(options.include)
        for library in (library for library in libraries if library.vendor == options.vendor):
            if options.command == "scan":
                from .scan import scan  # the proof needs no libclang

                signatures = scan(library, include_dirs, options.newer and find_include_dirs(options.newer))
                library.path.write_text(signatures.dumps())
                print(f"{library.name}: scanned {signatures.version}")
            else:
                print(f"{library.name}: proved {prove(library, library.signatures(), include_dirs)} declarations")
    except CodegenError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
