"""Compiled kernels on disk. The cache is disposable: whatever goes wrong with it costs one compile."""

import fcntl
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

DIGEST_BYTES = hashlib.sha256().digest_size
LONGEST_WAIT, POLL = 120, 0.02  # seconds


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def candidate_folders() -> list[Path]:
    if chosen := os.environ.get("VENDORSOLVE_CACHE"):
        return [Path(chosen)]
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [Path(caches, "vendorsolve")] if os.path.isabs(caches) else []
    with suppress(OSError):
        folders.append(Path(tempfile.gettempdir(), f"vendorsolve-{os.getuid()}"))
    return folders


def find_folder() -> Path | None:
    """The first that can be made, and that no other user can write to: its files run on the GPU."""
    for folder in candidate_folders():
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.stat()
            is_ours = {status.st_uid, folder.lstat().st_uid} <= {os.getuid(), 0}  # another's link could be turned
            # An image may ship a warm cache that cannot be written to.
            if is_ours and not status.st_mode & 0o022 and (os.access(folder, os.W_OK) or any(folder.iterdir())):
                return folder
    return None


def _seal(key: str, binary: bytes) -> bytes:
    return hashlib.sha256(key.encode() + binary).digest()


def store(path: Path, content: bytes) -> None:
    """By renaming, so that no reader sees half of it."""
    with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        draft.write_bytes(content)
        draft.replace(path)


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        entry = path.read_bytes()
        if entry[:DIGEST_BYTES] == _seal(path.name, entry[DIGEST_BYTES:]):
            return entry[DIGEST_BYTES:]
    return None


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Waits for another process that is building the entry, unless that seems stuck or the folder has no locks."""
    lock, deadline = path.with_name(f"{path.name}.lock"), time.monotonic() + LONGEST_WAIT
    with ExitStack() as cleanup:
        with suppress(OSError):
            file = cleanup.enter_context(lock.open("ab"))
            while time.monotonic() < deadline and not _read(path):
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(POLL)
        yield
        with suppress(OSError):
            lock.unlink()


def fetch(key: str, build: Callable[[], bytes]) -> bytes:
    """The entry called `key`; if it is missing or damaged, what `build` returns, which is then stored."""
    if (folder := find_folder()) is None:
        return build()
    if (binary := _read(path := folder / key)) is not None:
        return binary
    with _turn(path):
        if (binary := _read(path)) is None:
            binary = build()
            with suppress(OSError):
                store(path, _seal(key, binary) + binary)
    return binary
