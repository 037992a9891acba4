"""The CUDA calls with which the pool keeps handles, streams and events."""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import NamedTuple

from ...errors import UnsupportedError
from ...raw import cublas, cuda, cudnn, cusolver, cusparse
from ...runtime.builder import make_call
from ...runtime.libraries import Library
from ...runtime.pool import FIRST, SECOND, THIRD, HandleKind
from ...runtime.routines import Dispatcher
from ...runtime.steps import Argument, Call


class Kind(NamedTuple):
    number: int
    routines: ModuleType
    size: int  # the device memory that one handle holds
    majors: tuple[int, ...]  # the versions whose headers the signatures were proved against
    default_modes: tuple[tuple[Dispatcher, int], ...]  # what a borrower may have changed
    prefix: str = ""  # of `create`, `destroy` and `set_stream`


KINDS = {
    "cusolver": Kind(0, cusolver, 96 << 20, (11, 12), (
        (cusolver.set_deterministic_mode, cusolver.CUSOLVER_DETERMINISTIC_RESULTS),
        (cusolver.set_math_mode, cusolver.CUSOLVER_DEFAULT_MATH),
    )),
    "cublas": Kind(1, cublas, 64 << 20, (12, 13), (
        (cublas.set_pointer_mode, cublas.CUBLAS_POINTER_MODE_HOST),
        (cublas.set_math_mode, cublas.CUBLAS_DEFAULT_MATH),
        (cublas.set_atomics_mode, cublas.CUBLAS_ATOMICS_NOT_ALLOWED),
    )),
    "cusparse": Kind(2, cusparse, 2 << 20, (12,), ((cusparse.set_pointer_mode, cusparse.CUSPARSE_POINTER_MODE_HOST),)),
    "cusolver_sp": Kind(3, cusolver, 96 << 20, (11, 12), (), "sp_"),
    "cudnn": Kind(4, cudnn, 64 << 20, (9,), ()),
}  # fmt: skip


def handle_kind(kind: Kind, library: Callable[[str], Library]) -> HandleKind:
    create, destroy, attach = (
        getattr(kind.routines, kind.prefix + name) for name in ("create", "destroy", "set_stream")
    )
    return HandleKind(
        create=make_call(library, create, None, {"handle": FIRST}),
        destroy=make_call(library, destroy, None, {"handle": FIRST}),
        attach=make_call(library, attach, None, {"handle": FIRST, "streamId": SECOND}),
        size=kind.size,
    )


def hooks(context: int, library: Callable[[str], Library]) -> dict[str, Call]:
    def hook(dispatcher: Dispatcher, **arguments: Argument) -> Call:
        return make_call(library, dispatcher, None, arguments)

    calls = {
        "get_context": hook(cuda.ctx_get_current, pctx=FIRST),
        "push_context": hook(cuda.ctx_push_current, ctx=context),
        "pop_context": hook(cuda.ctx_pop_current, pctx=FIRST),
        "is_capturing": hook(cuda.stream_is_capturing, hStream=FIRST, captureStatus=SECOND),
        "swap_capture_mode": hook(cuda.thread_exchange_stream_capture_mode, mode=FIRST),
        "create_event": hook(cuda.event_create, phEvent=FIRST, Flags=cuda.CU_EVENT_DISABLE_TIMING),
        "destroy_event": hook(cuda.event_destroy, hEvent=FIRST),
        "record_event": hook(cuda.event_record, hEvent=FIRST, hStream=SECOND),
        "wait_event": hook(cuda.stream_wait_event, hEvent=FIRST, hStream=SECOND, Flags=0),
        "query_event": hook(cuda.event_query, hEvent=FIRST),
        "synchronize_event": hook(cuda.event_synchronize, hEvent=FIRST),
        "create_stream": hook(cuda.stream_create, phStream=FIRST, Flags=cuda.CU_STREAM_NON_BLOCKING),
        "allocate_pinned": hook(cuda.mem_host_alloc, pp=FIRST, bytesize=SECOND, Flags=0),
        "free_pinned": hook(cuda.mem_free_host, p=FIRST),
        "destroy_stream": hook(cuda.stream_destroy, hStream=FIRST),
    }
    with suppress(UnsupportedError):  # drivers before CUDA 12.3 lack it
        unwanted = dict.fromkeys(("graph_out", "dependencies_out", "edgeData_out", "numDependencies_out"))
        calls["get_capture_id"] = hook(
            cuda.stream_get_capture_info, hStream=FIRST, captureStatus_out=SECOND, id_out=THIRD, **unwanted
        )
    return calls
