"""One library's process. It prepares every case, says so, and times them once it is told that the GPU is its own."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cases import Case
from .peers import PEERS

THREADS = 8


def unless_failed(stage, *arguments):
    """A failure is recorded, and passes through the later stages."""
    if isinstance(arguments[-1], Exception):
        return arguments[-1]
    try:
        return stage(*arguments)
    except Exception as error:
        return error


def main(library, folder, seconds):
    if library in PEERS:
        side = PEERS[library]()
    else:
        from .ours import Ours

        side = Ours()
    names = json.loads(Path(folder, "cases.json").read_text())
    cases = list(map(Case.named, names))
    with ThreadPoolExecutor(THREADS) as pool:
        prepared = list(pool.map(lambda case: unless_failed(side.prepare, case), cases))
        print("ready", flush=True)
        sys.stdin.readline()
        measured = [
            unless_failed(side.measure, case, float(seconds), ready)
            for case, ready in zip(cases, prepared, strict=True)
        ]
        results = pool.map(lambda case, timed: unless_failed(side.finish, case, timed), cases, measured)
    records = [{"error": repr(result)[:200]} if isinstance(result, Exception) else result for result in results]
    report = {"versions": side.versions, "cases": dict(zip(names, records, strict=True))}
    Path(folder, f"{library}.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
