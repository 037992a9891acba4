"""Tables and a plot from the results. Run as a module, it rewrites those in docs/."""

import json
import statistics
from pathlib import Path

from . import accuracy, cases, families, programs, schur_cases, sparse_cases
from .cases import DTYPES, FACTORISATIONS, FLOORS, LINALG_SLACK, SPECTRA, SWEEP_TARGET, SWEPT, TARGETS, Case

HERE = Path(__file__).parent
LATEST, SWEEP, MEDIUM, COMPOUND, PROGRAMS, CALLS, LARGE_CALLS, LARGE_SWEEP = (
    HERE / "results" / f"{name}.json"
    for name in ("latest", "sweep", "medium", "compound", "programs", "calls", "large_calls", "large_sweep")
)
GENERAL_SWEEP, GENERAL_HARD = (HERE / "results" / f"general_{name}.json" for name in ("sweep", "hard"))
CUPY_CALLS = HERE / "results" / "cupy_calls.json"
DOCS = HERE.parent / "docs"
BATCH_KINDS = (("o", "large batch", range(9, 10**6)), ("+", "1 to 8", range(9)))
HEADLINES = (
    ("LU, Cholesky, QR and their solves, n = 129 to 4096", MEDIUM, "getrf potrf trsm qr lu_solve cholesky_solve"),
    ("symmetric eigenproblems, n = 129 to 4096", MEDIUM, "syevd"),
    ("the SVD, n = 129 to 4096", MEDIUM, "gesvd"),
    ("all those, n = 4100 to 16384", LARGE_SWEEP, "getrf potrf trsm qr syevd gesvd"),
    ("all those, n = 1 to 160", SWEEP, "getrf potrf trsm qr lu_solve cholesky_solve syevd gesvd"),
    (
        "systems, inverses, determinants, least squares and `expm`, n = 3 to 2048",
        COMPOUND,
        "gesv posv inverse det lstsq expm",
    ),
)


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def save(results, path):
    """One case a line."""
    head = json.dumps({key: value for key, value in results.items() if key != "cases"})[:-1]
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(rounded(case))}" for name, case in results["cases"].items())
    path.write_text(f'{head}, "cases": {{\n{lines}\n}}}}\n')


def with_recorded(results, path):
    """A subset's results, among those that the file has of the same card."""
    kept = json.loads(path.read_text()) if path.exists() else {}
    if not kept or kept["device"] != results["device"]:
        return results
    commits = " ".join(dict.fromkeys(f"{kept['commit'] or ''} {results['commit'] or ''}".split()))
    return results | {
        "versions": kept["versions"] | results["versions"],
        "commit": commits,
        "cases": kept["cases"] | results["cases"],
    }


def fastest_peer(record):
    return min(((ms, peer) for peer, ms in record["peers"].items() if isinstance(ms, float)), default=None)


def speedups(results):
    timed = {name: record for name, record in results["cases"].items() if "ms" in record and fastest_peer(record)}
    return {name: fastest_peer(record)[0] / record["ms"] for name, record in timed.items()}


def figure(value):
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def adapter_cells(ms, peer):
    if not isinstance(ms, float):
        return ms["error"] if ms else "", ""
    return figure(ms), (peer and figure(peer[0] / ms) + " **missed**" * (ms > LINALG_SLACK * peer[0])) or ""


def averages(ratios):
    return figure(statistics.geometric_mean(ratios)), figure(statistics.median(ratios))


def only(results, names):
    return results | {"cases": {name: results["cases"][name] for name in names}}


def table(results):
    ratios = speedups(results)
    lines = [
        "| case | algorithm | ms | fastest peer, ms | speed-up | target | linalg, ms | speed-up | over the limit |"
    ]
    lines.append("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, record in results["cases"].items():
        peer, ratio, target = fastest_peer(record), ratios.get(name), (TARGETS | cases.COMPOUND_TARGETS).get(name)
        cells = [name, record.get("algorithm", ""), figure(record["ms"]) if "ms" in record else record["error"]]
        cells += [f"{peer[1]} {figure(peer[0])}" if peer else "", figure(ratio) if ratio else ""]
        cells.append(f"{target or ''}{' **missed**' if ratio and target and ratio < target else ''}")
        cells += adapter_cells(record.get("linalg_ms"), peer)
        cells.append(figure(record["ms"] / record["limit_ms"]) if "limit_ms" in record else "")
        lines.append(f"| {' | '.join(cells)} |")
    if ratios:
        lines.append(
            "\nThe speed-ups have a geometric mean of {}, and a median of {}.".format(*averages(ratios.values()))
        )
    return "\n".join(lines)


def sparse_table(results):
    ratios = speedups(results)
    lines = ["| case | algorithm | ms | peer, ms | speed-up | target | analysis, ms | its limit | planning, ms |"]
    lines.append("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, record in results["cases"].items():
        if "error" in record:
            lines.append(f"| {name} | {record['algorithm']} | {record['error']} |")
            continue
        cells = [name, record["algorithm"], figure(record["ms"])]
        cells += [figure(fastest_peer(record)[0]), figure(ratios[name])] if name in ratios else ["", ""]
        target = limit = ""
        if "stated" in record["peers"]:
            _, analysis_ms, least = sparse_cases.STATED[name]
            target, most = f"{least}{' **missed**' * (ratios[name] < least)}", 1.5 * analysis_ms + 300
            limit = figure(most) + " **missed**" * (record["analysis_ms"] > most)
        cells += [target, figure(record["analysis_ms"]), limit, figure(record["plan_ms"])]
        lines.append(f"| {' | '.join(cells)} |")
    if ratios:
        lines.append(f"\nThe speed-ups have a geometric mean of {averages(ratios.values())[0]}.")
    return "\n".join(lines)


def stated_table(results):
    ratios = speedups(results)
    heads, rule = (" peer, ms | speed-up | target |", "--:|" * 3) if ratios else ("", "")
    lines = [f"| case | algorithm | ms |{heads}", f"|---|---|--:|{rule}"]
    for name, record in results["cases"].items():
        cells = [name, record["algorithm"], figure(record["ms"]) if "ms" in record else record["error"]]
        if name in ratios:
            stated, least = (schur_cases.STATED | cases.STRUCTURED)[name]
            cells += [figure(stated), figure(ratios[name]), f"{least}{' **missed**' * (ratios[name] < least)}"]
        lines.append(f"| {' | '.join(cells)} |")
    if ratios:
        lines.append(f"\nThe speed-ups have a geometric mean of {averages(ratios.values())[0]}.")
    return "\n".join(lines)


def errors(results):
    return [f"\n{name}: {record['error']}" for name, record in results["cases"].items() if "error" in record]


def general_sweep_table(results):
    """A step is the ratio of the times at two neighbouring orders, whichever is longer."""
    times = {Case.named(name): record["ms"] for name, record in results["cases"].items() if "ms" in record}
    ratios = {Case.named(name): ratio for name, ratio in speedups(results).items()}
    lines = [
        "| dtype | largest step alone | in a batch | speed-up alone: geometric mean | least |",
        "|---|--:|--:|--:|--:|",
    ]
    for label, dtype in DTYPES.items():
        cells = [label]
        for batch in (1, schur_cases.SWEPT_BATCH):
            ms = {case.n: time for case, time in times.items() if (case.dtype, case.batch) == (dtype, batch)}
            steps = [(max(ms[n] / ms[n + 1], ms[n + 1] / ms[n]), n) for n in ms if n + 1 in ms]
            cells.append(f"{figure(max(steps)[0])} after {max(steps)[1]}" if steps else "")
        if own := {case.n: ratio for case, ratio in ratios.items() if case.dtype == dtype}:
            cells += [averages(own.values())[0], f"{figure(min(own.values()))} at {min(own, key=own.get)}"]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines + errors(results))


def hard_table(results):
    times = {name: record["ms"] for name, record in results["cases"].items() if "ms" in record}
    lines = ["| case | random, ms | families | the slowest of them, over that |", "|---|--:|--:|---|"]
    for case in (name for name in times if len(name.split()) == 3):
        own = {name[len(case) + 1 :]: ms / times[case] for name, ms in times.items() if name.startswith(f"{case} ")}
        slowest = ", ".join(f"{name} {figure(own[name])}" for name in sorted(own, key=own.get, reverse=True)[:3])
        lines.append(f"| {case} | {figure(times[case])} | {len(own)} | {slowest} |")
    return "\n".join(lines + errors(results))


def headline():
    """Every case of a sweep, and none that was picked."""
    lines = ["| work | cases | geometric mean | median | least |", "|---|--:|--:|--:|--:|"]
    for title, path, operations in HEADLINES:
        found = speedups(json.loads(path.read_text()))
        ratios = [ratio for name, ratio in found.items() if name.split()[0] in operations.split()]
        lines.append(f"| {title} | {len(ratios)} | {' | '.join(averages(ratios))} | {figure(min(ratios))} |")
    return "\n".join(lines)


def summary_row(title, ratios):
    worst, losses = min(ratios, key=ratios.get), sum(ratio < SWEEP_TARGET for ratio in ratios.values())
    mean = figure(statistics.geometric_mean(ratios.values()))
    return f"| {title} | {len(ratios)} | {mean} | {figure(ratios[worst])} at {worst} | {losses} |"


def sweep_summary(results):
    ratios = speedups(results)
    lines = [f"| operation | cases | geometric mean | least | below {SWEEP_TARGET} |", "|---|--:|--:|---|--:|"]
    for operation in (*SWEPT, *cases.COMPOUND, *cases.FUNCTIONS):
        if own := {name.partition(" ")[2]: ratio for name, ratio in ratios.items() if name.split()[0] == operation}:
            lines.append(summary_row(operation, own))
    return "\n".join(lines + errors(results))


def programs_table(results):
    ratios = speedups(results)
    lines = ["| program | stock, ms | installed, ms | speed-up | target | launches | GPU busy, ms | own kernels, ms |"]
    lines.append("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, record in results["cases"].items():
        if "error" in record:
            lines.append(f"| {name} | {record['error']} |")
            continue
        cells = [name, *map(figure, (record["peers"]["stock"], record["ms"], ratios[name]))]
        cells += [f"{programs.TARGETS[name]}{' **missed**' * (ratios[name] < programs.TARGETS[name])}"]
        cells += [str(record["launches"]), figure(record["busy_ms"]), figure(record["own_kernels_ms"])]
        lines.append(f"| {' | '.join(cells)} |")
    lines.append("\nThe speed-ups have a geometric mean of {}, and a median of {}.".format(*averages(ratios.values())))
    return "\n".join(lines)


def calls_table(results):
    """A case's name ends with its dtype and its shape."""
    groups = {}
    for name, ratio in speedups(results).items():
        framework, function, *_ = name.split()
        groups.setdefault(f"{framework} `{function}`", {})[name.split(maxsplit=2)[2]] = ratio
    lines = [f"| call | cases | geometric mean | least | below {SWEEP_TARGET} |", "|---|--:|--:|---|--:|"]
    lines += [summary_row(title, ratios) for title, ratios in groups.items()]
    return "\n".join(lines + errors(results))


def cupy_table(results):
    """With the most that a call's peak memory is over stock's, each counted as a megabyte at least."""
    ratios, groups = speedups(results), {}
    for name in ratios:
        groups.setdefault(name.split()[1], []).append(name)
    lines = [f"| call | cases | geometric mean | least | below {SWEEP_TARGET} | peak memory over stock's, at most |"]
    lines.append("|---|--:|--:|---|--:|--:|")
    for function, names in groups.items():
        peaks = (results["cases"][name]["peaks"] for name in names)
        most = max(max(each["ours"], 1 << 20) / max(each["stock"], 1 << 20) for each in peaks)
        own = {name.split(maxsplit=2)[2]: ratios[name] for name in names}
        lines.append(f"{summary_row(f'`{function}`', own)} {figure(most)} |")
    lines.append("\nThe speed-ups have a geometric mean of {}, and a median of {}.".format(*averages(ratios.values())))
    return "\n".join(lines + errors(results))


def plot_programs(results, path):
    import matplotlib.pyplot as plt

    ratios = dict(sorted(speedups(results).items(), key=lambda item: item[1]))
    plt.rcParams.update({"font.size": 9})
    canvas, axis = plt.subplots(figsize=(7, 4.2), layout="constrained")
    colors = [f"C{('torch', 'jax', 'cupy').index(name.split()[0])}" for name in ratios]
    bars = axis.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colors)
    axis.bar_label(bars, [f" {figure(ratio)}× " for ratio in ratios.values()])
    axis.set(
        xscale="log",
        xlim=(0.7, 1.7 * max(ratios.values())),
        xlabel=f"speed-up of the whole program after install(), on an {results['device']}",
    )
    axis.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], list(map(str, ticks)))
    axis.minorticks_off()
    axis.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=110)


def plot(results, path):
    import matplotlib.pyplot as plt

    points = {Case.named(name): ratio for name, ratio in speedups(results).items()}
    plt.rcParams.update({"font.size": 8})
    canvas, axes = plt.subplots(2, 5, figsize=(13, 5), sharex=True, sharey=True, layout="constrained")
    for axis, operation in zip(axes.flat, SWEPT, strict=False):
        for color, (label, dtype) in enumerate(DTYPES.items()):
            own = [(c, ratio) for c, ratio in points.items() if (c.operation, c.dtype) == (operation, dtype)]
            for marker, kind, batches in BATCH_KINDS:
                shown = [(case.n, ratio) for case, ratio in own if case.batch in batches]
                axis.plot(*zip(*shown, strict=True), marker, color=f"C{color}", markersize=3, label=f"{label}, {kind}")
        axis.axhline(1, color="black", linewidth=0.5)
        axis.set(title=operation, xscale="log", yscale="log")
        axis.xaxis.set_major_formatter("{x:g}")
        axis.yaxis.set_major_formatter("{x:g}")
    axes.flat[-1].axis("off")
    axes.flat[-1].legend(*axes.flat[0].get_legend_handles_labels(), loc="center")
    canvas.supxlabel("n")
    canvas.supylabel("speed-up over the fastest peer")
    canvas.savefig(path, dpi=110)


def sections():
    """The generated parts of the docs, by page and marker."""
    latest, compound = (json.loads(path.read_text()) for path in (LATEST, COMPOUND))
    return {
        ("../README.md", "headline"): headline(),
        ("performance.md", "programs"): programs_table(json.loads(PROGRAMS.read_text())),
        ("performance.md", "calls"): calls_table(json.loads(CALLS.read_text())),
        ("performance.md", "cupy calls"): cupy_table(json.loads(CUPY_CALLS.read_text())),
        ("performance.md", "large calls"): calls_table(json.loads(LARGE_CALLS.read_text())),
        ("performance.md", "factorisations"): table(only(latest, FACTORISATIONS)),
        ("performance.md", "spectra"): table(only(latest, SPECTRA)),
        ("performance.md", "families"): families.table(json.loads(families.RESULTS.read_text())),
        ("performance.md", "large"): table(only(latest, cases.LARGE)),
        ("performance.md", "large sweep"): sweep_summary(json.loads(LARGE_SWEEP.read_text())),
        ("performance.md", "sparse batches"): sparse_table(only(latest, sparse_cases.BATCHES)),
        ("performance.md", "sparse singles"): sparse_table(only(latest, sparse_cases.SINGLES)),
        ("performance.md", "general batches"): stated_table(only(latest, schur_cases.BATCHES)),
        ("performance.md", "general singles"): stated_table(only(latest, schur_cases.SINGLES)),
        ("performance.md", "matrix functions"): stated_table(only(latest, schur_cases.FUNCTIONS)),
        ("performance.md", "general sweep"): general_sweep_table(json.loads(GENERAL_SWEEP.read_text())),
        ("performance.md", "general hard"): hard_table(json.loads(GENERAL_HARD.read_text())),
        ("performance.md", "structured"): stated_table(only(latest, cases.STRUCTURED)),
        ("performance.md", "structured others"): stated_table(only(latest, cases.STRUCTURED_WITHOUT_PEER)),
        ("performance.md", "floors"): table(only(latest, FLOORS)),
        ("performance.md", "medium"): sweep_summary(json.loads(MEDIUM.read_text())),
        ("performance.md", "sweep"): sweep_summary(json.loads(SWEEP.read_text())),
        ("performance.md", "compound"): sweep_summary(compound),
        ("performance.md", "compound targets"): table(only(compound, cases.COMPOUND_TARGETS)),
        ("reliability.md", "accuracy"): accuracy.table(json.loads(accuracy.RESULTS.read_text())),
    }


def with_sections(bodies):
    """The text that each page should have."""
    pages = {}
    for (name, marker), body in bodies.items():
        before, rest = pages.get(DOCS / name, (DOCS / name).read_text()).split(f"<!-- {marker} -->\n")
        pages[DOCS / name] = f"{before}<!-- {marker} -->\n{body}\n{rest[rest.index('<!-- end -->') :]}"
    return pages


if __name__ == "__main__":
    for path, text in with_sections(sections()).items():
        path.write_text(text)
    small, medium, large = (json.loads(path.read_text())["cases"] for path in (SWEEP, MEDIUM, LARGE_SWEEP))
    plot({"cases": small | medium | large}, DOCS / "speedup.png")
    plot_programs(json.loads(PROGRAMS.read_text()), DOCS / "programs.png")
