"""Run the benchmark cases, or a sweep over sizes, and write the results as JSON."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from . import report
from .cases import FUNCTIONS, LARGE, TARGETS, compound_sweep, medium_sweep, sweep
from .peers import PEERS
from .worker import DONE, UNFINISHED


def await_state(worker):
    """A worker that has died is done."""
    return next((state for state in map(str.strip, worker.stdout) if state in (DONE, UNFINISHED)), DONE)


def give_turn(worker):
    with suppress(BrokenPipeError):
        worker.stdin.write("\n")
        worker.stdin.flush()
    return await_state(worker)


def run_workers(libraries, names, seconds):
    """All prepare at once. Then they take turns at each case, so that a host whose speed drifts is fair to all."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.json").write_text(json.dumps(names))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = {
            library: subprocess.Popen(
                [sys.executable, "-m", "benchmarks.worker", library, folder, str(seconds)], **pipes
            )
            for library in libraries
        }
        for worker in workers.values():
            await_state(worker)
        for _ in names:
            busy = list(workers.values())
            while busy:
                busy = [worker for worker in busy if give_turn(worker) == UNFINISHED]
        reports = {}
        for library, worker in workers.items():
            with suppress(BrokenPipeError):
                worker.communicate("\n")
            if worker.wait():
                print(f"{library}: exit code {worker.returncode}", file=sys.stderr)
            failed = {"versions": {}, "cases": {name: {"error": "the process failed"} for name in names}}
            reports[library] = failed if worker.returncode else json.loads(Path(folder, f"{library}.json").read_text())
        return reports


def current_commit():
    described = subprocess.run("git describe --always --dirty", shell=True, capture_output=True, text=True)
    return described.stdout.strip() or None


def add_case_options(parser, seconds):
    parser.add_argument("--match", default="", help="only the cases in whose name this regular expression is found")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seconds", type=float, default=seconds, help="to spend timing each case in each library")
    parser.add_argument("--commit", default=current_commit(), help="to record, where git cannot tell")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", help='names such as "potrf f64 100x48x48" (default: those with a target)')
    parser.add_argument("--sweep", type=int, nargs="*", metavar="N", help="run the sweep instead, or only these orders")
    parser.add_argument("--medium", action="store_true", help="run the sweep of medium orders instead")
    parser.add_argument("--compound", action="store_true", help="run the sweep of solvers and array functions instead")
    add_case_options(parser, seconds=0.25)
    parser.add_argument("--output", type=Path, help="a subset updates this file; a whole run defaults to results/")
    options = parser.parse_args()

    targets = [name for name in TARGETS if name not in LARGE]
    names, whole_output = (compound_sweep(), report.COMPOUND) if options.compound else (targets, report.LATEST)
    if is_sweep := options.medium or options.sweep is not None:
        names, whole_output = (
            (medium_sweep(), report.MEDIUM) if options.medium else (sweep(options.sweep), report.SWEEP)
        )
    names = options.cases or names
    names = [name for name in names if re.search(options.match, name)]
    reports = run_workers([*options.peers, "vendorsolve", *["linalg"] * (not is_sweep)], names, options.seconds)
    for name, ms in reports.get("linalg", {"cases": {}})["cases"].items():
        reports["vendorsolve"]["cases"][name] |= {"linalg_ms": ms} if ms else {}
        if name.split()[0] in FUNCTIONS:
            reports["vendorsolve"]["cases"][name] |= ms if isinstance(ms, dict) else {"ms": ms}
    versions = {name: version for side in reports.values() for name, version in side["versions"].items()}
    cases = {
        name: record | {"peers": {peer: reports[peer]["cases"][name] for peer in options.peers}}
        for name, record in reports["vendorsolve"]["cases"].items()
    }
    results = {"device": versions.pop("GPU", None), "versions": versions, "commit": options.commit, "cases": cases}
    is_whole = not (options.cases or options.match or options.sweep) and len(options.peers) == len(PEERS)
    if output := options.output or (is_whole and whole_output):
        results = results if is_whole and output != report.LATEST else report.with_recorded(results, output)
        report.save(results, output)
    print(report.sweep_summary(results) if is_sweep or options.compound else report.table(results))
    return any("error" in record for record in cases.values())


if __name__ == "__main__":
    sys.exit(main())
