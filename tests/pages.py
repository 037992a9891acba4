"""The files that are made from the code: `python -m tests.pages` rewrites them, and test_docs.py checks them."""

import ast
import contextlib
import inspect
import io
import json
import re
import textwrap
from pathlib import Path

import numpy as np

import vendorsolve as vs
from benchmarks import report
from benchmarks.cases import DENSE
from vendorsolve import cli, linalg, raw
from vendorsolve.adapters import functions, schur_functions, structured_functions
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.runtime.dtypes import ALL_NAMES
from vendorsolve.runtime.routines import _FAMILIES

from . import rocm
from .simulator import SimulatedDevice

FUNCTIONS = functions, schur_functions, structured_functions
ROOT = Path(__file__).parent.parent
PUBLIC_MEMBERS = {
    vs.Device: ("memory_limit", "memory_held", "release", "handle"),
    vs.Analysis: ("n", "nnz", "kind", "fill", "flops", "permutation"),
}
COMMON = "batch", "order", "source", "algorithm", "capturable"
SHORT = {"float": "f", "complex": "c", "int": "i"}
REQUESTS = {name: operation.example(4) for name, operation in sorted(OPERATIONS.items())}
REQUESTS |= {"gesvd": ((8, 4), {}), "gtsv": ((1500, 1), {"pivot": False})}
TALL = dict.fromkeys(("geqrf", "qr"), (5000, 4)) | {"lstsq": (5000, 4, 1)}  # sizes at which further algorithms apply


def signature(function):
    given = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in given.parameters.values() if p.name != "self"]
    return str(given.replace(parameters=bare, return_annotation=given.empty))


def described(name, value):
    """Yields a name with its signature, and its docstring; for a class, its members' too."""
    if not inspect.isclass(value):
        yield name + (signature(value) if callable(value) else ""), inspect.getdoc(value)
        return
    is_made_by_users = value in (vs.Csr, vs.Coo) or issubclass(value, tuple)
    bases = f": {', '.join(base.__name__ for base in value.__bases__)}" if issubclass(value, Exception) else ""
    yield name + (signature(value) if is_made_by_users else bases), inspect.getdoc(value)
    for member in PUBLIC_MEMBERS.get(value, vars(value)):
        found = inspect.getattr_static(value, member)
        if (member == "__call__" or member[0] != "_") and (inspect.isfunction(found) or isinstance(found, property)):
            yield from described(f"{name}.{member}", found)


def of_module(module):
    return [
        entry for name in sorted(module.__all__) if name != "raw" for entry in described(name, getattr(module, name))
    ]


def of_front_end(name, *files):
    """From the source, since the framework may not be installed."""
    folder = Path(vs.__file__).with_name(name)
    trees = [ast.parse((folder / f"{file}.py").read_text()) for file in ("__init__", *files)]
    own = {node.name: node for tree in trees for node in tree.body if isinstance(node, ast.FunctionDef)}
    [exported] = [node.value for node in trees[0].body if ast.unparse(node).startswith("__all__")]
    for name in sorted(ast.literal_eval(exported)):
        if name not in own:
            [function] = [vars(each)[name] for each in FUNCTIONS if inspect.isfunction(vars(each).get(name))]
            yield from described(name, functions.publish(function, None, "", has_check=False))
            continue
        for parameter in (*own[name].args.args, *own[name].args.kwonlyargs):
            parameter.annotation = None
        yield f"{name}({ast.unparse(own[name].args)})", ast.get_docstring(own[name])


def modules():
    return {
        "vendorsolve": of_module(vs),
        "vendorsolve.linalg": of_module(linalg),
        "vendorsolve.torch": list(of_front_end("torch", "sparse")),
        "vendorsolve.cupy": list(of_front_end("cupy")),
        "vendorsolve.jax": list(of_front_end("jax", "installing", "recurrent", "sparse", "sparse_solves")),
    }


def reference():
    lines = ["# Reference", "", "Made from the docstrings, by `python -m tests.pages`."]
    for module, entries in modules().items():
        lines += ["", f"## {module}"]
        for heading, text in entries:
            wrapped = textwrap.wrap(heading, 116, subsequent_indent="    ")
            lines += ["", f"### `{re.match(r'[^(:]+', heading)[0]}`"]
            lines += ["", "```", *wrapped, "```"] * bool(re.search("[(:]", heading)) + ["", text] * bool(text)
    return "\n".join(lines) + "\n"


def supported(device, operation):
    """Each dtype that has an algorithm, and every algorithm."""
    dtypes, names, (sizes, options) = [], set(), REQUESTS[operation]
    for dtype in ALL_NAMES.values():
        with contextlib.suppress(vs.Error):
            found = vs.algorithms(getattr(vs, operation), device, dtype, *sizes, **options)
            found += vs.algorithms(getattr(vs, operation), device, dtype, *TALL.get(operation, sizes), **options)
            dtypes, names = dtypes + [dtype] * bool(found), names | set(found)
    return dtypes, sorted(names)


def devices():
    return {"cpu": vs.device("cpu"), "cuda": SimulatedDevice(), "hip": rocm.device()}


def support():
    lines = [
        "# Support",
        "",
        "The dtypes of each operation on each device, and then its algorithms, as the planners report them. A dash",
        "raises `UnsupportedError` at plan time. The `hip` column [has not run on AMD hardware](amd.md).",
        "Made by `python -m tests.pages`.",
        "",
        "| operation | cpu | cuda | hip |",
        "|---|---|---|---|",
    ]
    every = devices()
    for operation in REQUESTS:
        cells = []
        for dtypes, names in (supported(device, operation) for device in every.values()):
            short = " ".join(re.sub("float|complex|int", lambda word: SHORT[word[0]], dtype) for dtype in dtypes)
            cells.append(f"{short}<br>{', '.join(f'`{name}`' for name in names)}" if dtypes else "—")
        lines.append(f"| `{operation}` | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def dense():
    """Its table of planners."""
    lines = ["| planner | computes | sizes; options | buffers in call order (**written**) |", "|---|---|---|---|"]
    for name, operation in sorted(DENSE.items()):
        options = [
            f"`{key}={json.dumps(value) if isinstance(value, str) else value}`"
            for key, value in operation.defaults.items()
            if key not in (*COMMON, "source_b") and not key.startswith(("ld", "stride_"))
        ]
        buffers = [
            (each.name if each.access == "read" or each.is_spared else f"**{each.name}**")
            + " (destroyed)" * each.is_destroyed
            for each in operation.operands_for(np.dtype(float), operation.example(4)[0], {})
            if not each.is_scalar
        ]
        arguments = "; ".join(", ".join(part) for part in (operation.sizes, options) if part)
        lines.append(f"| `{name}` | {operation.computes} | {arguments} | {', '.join(buffers)} |")
    [text] = report.with_sections({("dense.md", "planners"): "\n".join(lines)}).values()
    return text


def api():
    lines = [f"{module}.{heading}" for module, entries in modules().items() for heading, _ in entries]
    for library in raw.__all__:
        routines = {
            name: f for name, f in vars(getattr(raw, library)).items() if inspect.isfunction(f) and f in _FAMILIES
        }
        lines += [f"vendorsolve.raw.{library}.{name}{signature(f)}" for name, f in sorted(routines.items())]
    for kind, device in devices().items():
        lines += [f"algorithm {kind} {op} {name}" for op in REQUESTS for name in supported(device, op)[1]]
    for command in ("check", "warm", "tune", "run"):
        with contextlib.redirect_stdout(io.StringIO()) as usage, contextlib.suppress(SystemExit):
            cli.main([command, "--help"])
        lines += [f"vendorsolve {command} {flag}" for flag in sorted(set(re.findall(r"--[\w-]+", usage.getvalue())))]
    return "\n".join(lines) + "\n"


PAGES = {"docs/reference.md": reference, "docs/support.md": support, "docs/dense.md": dense, "tests/api.txt": api}

if __name__ == "__main__":
    for path, render in PAGES.items():
        (ROOT / path).write_text(render())
