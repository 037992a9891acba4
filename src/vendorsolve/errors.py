"""What vendorsolve raises. A singular or non-converged matrix is no error: it is reported in `info`."""


class Error(Exception):
    """The base of all that vendorsolve raises."""


class ArgumentError(Error, ValueError):
    """An argument is wrong. Nothing was enqueued, and no buffer was touched."""


class UnsupportedError(Error):
    """The request is sound, but this device or its libraries cannot carry it out."""


class LibraryNotFoundError(Error):
    """A library or driver is missing. The message says what was looked for, and how to install it."""


class VendorError(Error):
    """A vendor's routine failed."""

    def __init__(self, routine: str, status: str, detail: str = "") -> None:
        super().__init__(routine, status, detail)
        self.routine = routine
        self.status = status
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.routine} failed with {self.status}" + (f": {self.detail}" if self.detail else "")
