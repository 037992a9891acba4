"""`vendorsolve warm`: fills the kernel cache on all cores, so that no later plan waits for a compile."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import kernels
from ..adapters.names import FUNCTIONS
from ..backends.cuda import compiler, releases
from ..backends.gpu.device import GpuDevice
from ..devices import device as open_device
from ..errors import UnsupportedError, refuse
from ..kernels import Module
from ..ops import notes
from ..ops.arguments import integer
from ..ops.operation import OPERATIONS
from ..planning.launches import Limits
from ..tuning.cards import HOPPER, Card, is_like_hopper
from .run import command_for, environment, supervise
from .shared import check_names, with_progress, writable_cache
from .survey import Survey

LARGEST_ORDER = 1 << 16
VISIBLE = "CUDA_VISIBLE_DEVICES"  # which HIP reads too
# A usual card of each compute capability. Only its shared memory, which they all have, changes a kernel.
CARDS = {
    70: Card(80, 9e11, 2, 96 << 10),
    75: Card(40, 3.2e11, 32, 64 << 10),
    80: Card(108, 2e12, 2, 163 << 10),
    86: Card(82, 9.4e11, 64, 99 << 10),
    89: Card(128, 1e12, 64, 99 << 10),
    90: HOPPER,
    100: Card(148, 8e12, 2, 227 << 10),
    120: Card(170, 1.8e12, 64, 99 << 10),
}
ARCHITECTURES = {f"sm_{number}": number for number in CARDS}


def limits_of(card: Card) -> Limits:
    return Limits(32, card.shared_bytes, 1 << 16, card.multiprocessors, has_warpgroups=is_like_hopper(card))


def _gpu(device: str | None) -> GpuDevice:
    if not isinstance(gpu := open_device(device), GpuDevice):
        raise refuse("the device", gpu.name, "a GPU; without one, give --architecture")
    return gpu


def _target(device: str | None, architecture: str | None) -> tuple[Survey, Callable[[Module], object]]:
    """What to plan for, and what compiles for it."""
    if architecture is None:
        gpu = _gpu(device)
        return Survey(gpu.driver.limits, getattr(gpu.driver, "card", HOPPER)), gpu.driver.compile
    if (number := ARCHITECTURES.get(architecture.lower())) is None:
        raise refuse("--architecture", architecture, f"one of {', '.join(ARCHITECTURES)}")
    # The driver that will run them is not known, and a newer one may want PTX.
    drivers = {compiler.options(number, driver): driver for driver in ((), releases.COMPILER_KEEPS_REGISTERS)}

    def compile_for_each(module: Module) -> None:
        for driver in drivers.values():
            compiler.binary(module, number, driver)

    return Survey(limits_of(CARDS[number]), CARDS[number]), compile_for_each


def _operations(names: Sequence[str]) -> list[str]:
    known = {name: operations for name, operations in FUNCTIONS.items() if operations}
    known |= {name: (name,) for name, operation in OPERATIONS.items() if "source" in operation.defaults}
    check_names(names, known)
    return list(dict.fromkeys(operation for name in names for operation in known[name]))


def _run(program: Sequence[str], variables: Mapping[str, str]) -> None:
    if status := supervise(command_for(program[0], program[1:]), variables):
        raise UnsupportedError(f"{program[0]} ended with status {status}")


def _showing_only(device: str | None) -> dict[str, str]:
    """The variable that makes a chosen GPU a script's only one. It counts among those that this process sees."""
    if device is None:
        return {}
    index, visible = _gpu(device).index, os.environ.get(VISIBLE)
    return {VISIBLE: visible.split(",")[index] if visible else str(index)}


def _used_by(program: Sequence[str], survey: Survey) -> set[Module]:
    """Runs it on the CPU, and makes its plans again for a GPU."""
    with tempfile.NamedTemporaryFile(prefix="vendorsolve-") as file:
        _run(program, environment(["cpu"]) | {notes.VARIABLE: file.name})
        requests = {repr(request): request for request in notes.noted(Path(file.name))}.values()
    if not requests:
        raise UnsupportedError(f"{program[0]} ran no dense solver on the CPU, so there is nothing to compile")
    return set().union(*(survey.modules_like(*request) for request in requests))


def warm(
    names: Sequence[str], dtypes: Sequence[str], max_order: int, device: str | None, architecture: str | None,
    like: Sequence[str] = (),
) -> None:  # fmt: skip
    operations = _operations(names)
    max_order, folder = integer("--max-order", max_order, 1, LARGEST_ORDER), writable_cache()
    (survey, build), before = _target(device, architecture), set(folder.iterdir())
    modules: set[Module] = set()
    if like and architecture is None:
        _run(like, environment(["cuda"]) | _showing_only(device))  # on the GPU, that compiles what it uses
    elif like:
        modules = _used_by(like, survey)
    jobs = [(operation, dtype) for operation in operations for dtype in dtypes]
    for operation, dtype in with_progress("planning", jobs, len(jobs)):
        modules |= survey.modules(operation, dtype, max_order)
    kernels.announces = False
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for _ in with_progress("compiling", pool.map(build, sorted(modules)), len(modules)):
            pass
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for them all
        kernels.announces = True
    added = len(set(folder.iterdir()) - before)
    print(f"{added} files are new in {folder}" if like else f"{len(modules)} kernels are in {folder}")
