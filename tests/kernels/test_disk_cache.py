import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor

import pytest

from vendorsolve.kernels import disk_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDORSOLVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_entry_is_built_once(folder):
    assert [disk_cache.fetch("key", lambda v=value: v) for value in (b"first", b"second")] == [b"first"] * 2


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    disk_cache.fetch("key", lambda: b"first")
    (folder / "key").write_bytes(damage((folder / "key").read_bytes()))
    assert [disk_cache.fetch("key", lambda v=value: v) for value in (b"second", b"third")] == [b"second"] * 2


def test_a_folder_that_others_can_write_is_not_trusted(folder):
    disk_cache.fetch("key", lambda: b"first")
    folder.chmod(0o777)
    assert disk_cache.fetch("key", lambda: b"second") == b"second"


def test_the_cache_is_private_to_its_user(folder, tmp_path, monkeypatch):
    disk_cache.fetch("key", lambda: b"first")
    assert folder.stat().st_mode & 0o777 == 0o700
    if os.getuid() == 0:  # only root can give a file away
        (link := tmp_path / "link").symlink_to(folder)
        os.lchown(link, 12345, 0)
        monkeypatch.setenv("VENDORSOLVE_CACHE", str(link))
        assert disk_cache.find_folder() is None


def test_no_writable_home(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for name in ("VENDORSOLVE_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert disk_cache.find_folder() == tmp_path / f"vendorsolve-{os.getuid()}"
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "file"))
    assert disk_cache.fetch("key", lambda: b"built") == b"built"


def fetch_many(byte):
    return {len(set(disk_cache.fetch(f"key{key}", lambda: bytes([byte]) * 200_000))) for key in range(30)}


def test_many_processes_leave_whole_entries(folder):
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        assert set().union(*pool.map(fetch_many, range(4))) == {1}
    assert len(list(folder.iterdir())) == 30
