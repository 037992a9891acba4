"""cuda-python's and hip-python's functions return a status, and then their results."""

from typing import Any

from ...errors import VendorError


def checked_call(module: Any, routine: str, *arguments: Any) -> Any:
    status, *results = getattr(module, routine)(*arguments)
    if status:
        raise VendorError(routine, status.name)
    return results[0] if len(results) == 1 else results
