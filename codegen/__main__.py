"""`python -m codegen scan|prove`: rewrite the signature files, or check them against headers."""

import argparse
import sys
from pathlib import Path

from . import catalogue
from .model import CodegenError, Library, load_libraries
from .prove import prove
from .toolchain import find_include_dirs


def rescan(library: Library, is_catalogue: bool, include_dirs: list[Path], newer_dirs: list[Path]) -> str:
    from .scan import scan, scan_catalogue  # the proof needs no libclang

    signatures = scan_catalogue(library, include_dirs) if is_catalogue else scan(library, include_dirs, newer_dirs)
    (library.catalogue_path if is_catalogue else library.path).write_text(signatures.dumps())
    return signatures.version


def main() -> int:
    libraries = load_libraries()
    parser = argparse.ArgumentParser(prog="python -m codegen", description=__doc__)
    parser.add_argument("command", choices=("scan", "prove"))
    parser.add_argument("vendor", choices=sorted({library.vendor for library in libraries}))
    parser.add_argument("--catalogues", action="store_true", help="only the libraries' catalogues")
    parser.add_argument("--include", type=Path, action="append", default=[], help="an include folder, or its prefix")
    parser.add_argument(
        "--newer", type=Path, action="append", default=[], help="a later release, for optional routines"
    )
    options = parser.parse_args()
    try:
        include_dirs = find_include_dirs(options.include)
        newer_dirs = options.newer and find_include_dirs(options.newer)
        for library in (library for library in libraries if library.vendor == options.vendor):
            for is_catalogue in [False] * (not options.catalogues) + [True] * bool(library.prefix):
                title = library.name + "'s catalogue" * is_catalogue
                if options.command == "scan":
                    print(f"{title}: scanned {rescan(library, is_catalogue, include_dirs, newer_dirs)}")
                else:
                    signatures = library.catalogue() if is_catalogue else library.signatures()
                    print(f"{title}: proved {prove(library, signatures, include_dirs, is_catalogue)} declarations")
        if options.command == "scan":
            catalogue.REPORT.write_text(catalogue.report(libraries))
    except CodegenError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
