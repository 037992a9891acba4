"""One library's process. It prepares every case, and then times them whenever it is told that the GPU is its own."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import timing
from .cases import Case
from .peers import PEERS
from .recurrent import MEASURES

THREADS = 8
DONE, UNFINISHED = "done", "unfinished"  # with the preparation or a case


def end_turn(state):
    print(state, flush=True)
    sys.stdin.readline()


def unless_failed(stage, *arguments):
    """A failure is recorded, and passes through the later stages."""
    if isinstance(arguments[-1], Exception):
        return arguments[-1]
    try:
        return stage(*arguments)
    except Exception as error:
        return error


class Recurrent:
    """A side's stages for the LSTM cases, which do all in one."""

    def __init__(self, library, side):
        self.prepare = lambda case: None
        self.measure = lambda case, seconds, _: MEASURES[library](side, case, seconds) if library in MEASURES else None
        self.finish = lambda case, measured: measured


def main(library, folder, seconds):
    if library in PEERS:
        side = PEERS[library]()
    elif library == "linalg":
        from .adapter import Linalg

        side = Linalg()
    else:
        from .ours import Ours

        side = Ours()
    recurrent = Recurrent(library, side)

    def stage(name, case, *arguments):
        return unless_failed(getattr(recurrent if case.operation == "lstm" else side, name), case, *arguments)

    names = json.loads(Path(folder, "cases.json").read_text())
    cases = list(map(Case.named, names))
    with ThreadPoolExecutor(THREADS) as pool:
        prepared = list(pool.map(lambda case: stage("prepare", case), cases))
        end_turn(DONE)
        timing.give_way, measured = lambda: end_turn(UNFINISHED), []
        for case, ready in zip(cases, prepared, strict=True):
            measured.append(stage("measure", case, float(seconds), ready))
            end_turn(DONE)
        results = pool.map(lambda case, timed: stage("finish", case, timed), cases, measured)
    records = [{"error": repr(result)[:200]} if isinstance(result, Exception) else result for result in results]
    report = {"versions": side.versions, "cases": dict(zip(names, records, strict=True))}
    Path(folder, f"{library}.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
