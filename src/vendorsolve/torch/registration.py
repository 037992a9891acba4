"""Puts the leaves in PyTorch's dispatcher, in front of its own kernels, and gives them `out=`."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..adapters import journal
from ..adapters.takeover import THREAD, PassOn, SwitchedOff, Tally, Undo, cuda_is_usable
from ..analysis.pattern import has_extra
from ..errors import Error, UnsupportedError
from .leaves import LEAVES, NotFinite
from .probes import is_as_expected
from .running import FRAMEWORK, PORTIONS, Tensors, shape_like
from .sparse import spsolve_leaf


def _deliver(results: Tensors, outs: Tensors) -> Tensors:
    """PyTorch gets an `out` that needs a cast or resizing, for which each operation has its own rules and warnings."""
    pending = [(result, out) for result, out in zip(results, outs, strict=True) if result is not out]
    for result, out in pending:
        if (out.dtype, out.device) != (result.dtype, result.device) or (out.numel() and out.shape != result.shape):
            raise PassOn("an out= needs a cast or resizing")
    for result, out in pending:
        if not out.numel():
            shape_like(out, result.shape, result.stride())
        out.copy_(result)
    return outs


def _kernel(compute: Callable[..., Tensors], stock: Any, out_names: Sequence[str], tally: Tally) -> Callable[..., Any]:
    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        outs = {name: kwargs.pop(name) for name in out_names} if out_names else {}
        into = tuple(outs.values())
        try:
            if not tally.is_on or THREAD.is_in_stock:
                raise SwitchedOff
            try:
                results = compute(into, *args, **kwargs)
            except NotFinite as found:
                results = found.results
                stock.call_boxed(keyset, *args, **kwargs, **{name: out.new_empty(0) for name, out in outs.items()})
            if into:
                results = _deliver(results, into)
        except (PassOn, Error, torch.cuda.OutOfMemoryError) as error:  # what was allocated is freed as this block ends
            tally.pass_on(error)
        else:
            tally.taken += 1
            return tuple(results) if len(results) > 1 else results[0]
        return tally.stock(stock.call_boxed, keyset, *args, **kwargs, **outs)

    return _journalled(kernel, tally)


def _journalled(kernel: Callable[..., Any], tally: Tally) -> Callable[..., Any]:
    def timed(*args: Any, **kwargs: Any) -> Any:
        where, place, stream = next(each.device for each in args if isinstance(each, torch.Tensor)), None, 0
        if where.type == "cpu":
            place = "cpu"
        elif cuda_is_usable():
            place, stream = str(where), FRAMEWORK.stream(where.index)
        with journal.timing(tally.kind._replace(shapes=journal.shapes_of(args)), place, stream):
            return kernel(*args, **kwargs)

    return timed if journal.FOLDER else kernel


def _hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Code that `torch.compile` leaves to run eagerly has its Python frames compiled, and a kernel is one.

    `torch.compiler.disable` would import the compiler, and cost each call a microsecond.
    """
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _pass_on(*args: Any, **kwargs: Any) -> Tensors:
    raise PassOn("this PyTorch gives other results than are known")


def _kernels(key: str, tallies: dict[str, Tally]) -> dict[str, Callable[..., Any]]:
    """An operation that this PyTorch lacks, or gives other arguments, is left alone. Its own kernels still answer."""
    kernels = {}
    for name, (compute, overloads) in LEAVES.items():
        taken = compute if is_as_expected(name) else _pass_on
        for overload in overloads:
            packet, _, variant = overload.partition(".")
            if not (operation := getattr(getattr(torch.ops.aten, packet, None), variant, None)):
                continue
            out_names = [argument.name for argument in operation._schema.arguments if argument.is_out]
            if len(operation._schema.arguments) - len(out_names) == len(inspect.signature(compute).parameters) - 1:
                kernel = _kernel(taken, torch.library.get_kernel(operation, key), out_names, tallies[name])
                _hide_from_dynamo(kernel)
                kernels[operation] = kernel
    return kernels


def _sparse_kernel(tally: Tally) -> Callable[..., Any]:
    """PyTorch has none, unless it was built with cuDSS."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        tally.taken += 1
        return spsolve_leaf(*args, **kwargs)

    _hide_from_dynamo(registered := _journalled(kernel, tally))
    return registered


def replace(device: str, tallies: dict[str, Tally]) -> Undo:
    if device == "cuda" and not torch.version.cuda:  # a build for ROCm calls its GPUs "cuda" too
        return lambda: None
    try:
        kernels = _kernels(device.upper(), tallies)
    except AttributeError as error:
        raise UnsupportedError(
            f"install() cannot replace the kernels of PyTorch {torch.__version__}: {error}"
        ) from None
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for operation, kernel in kernels.items():
            library.impl(operation, kernel, device.upper(), with_keyset=True, allow_override=True)
        solves_sparse = has_extra() and tallies["_spsolve"].is_on
        for prefix in ("Autograd", "SparseCsr") if solves_sparse else ():  # the first is skipped in inference mode
            library.impl("_spsolve", _sparse_kernel(tallies["_spsolve"]), prefix + device.upper(), allow_override=True)

    def undo() -> None:
        library._destroy()
        PORTIONS.clear()

    return undo
