"""Lets Ctrl-C end a long run. The runner calls back into Python now and then, which runs any pending handler."""

from typing import NoReturn

from .._ffi import ffi, lib

_raised: list[BaseException] = []  # by a handler, on the main thread


def _keep(kind: object, error: BaseException, traceback: object) -> int:
    _raised.append(error)
    return 1


def raise_interruption() -> NoReturn:
    raise _raised.pop()


_CHECK = ffi.callback("vs_signal_check *", lambda: 0, onerror=_keep)
lib.vs_set_signal_check(_CHECK)
