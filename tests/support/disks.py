"""A small disk of our own, to fill."""

import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.support.needs import need


@contextmanager
def small_disk(path, limits="size=64k"):
    path.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"{limits},mode=700", "small", path]
    need(not subprocess.run(mount, capture_output=True).returncode, "the right to mount")
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


@contextmanager
def filled(disk, leaving=0):
    assert disk.is_mount()
    with (disk / "filler").open("wb", buffering=0) as filler:
        size = filler.write(bytes(16 << 20))
        with pytest.raises(OSError, match="No space"):
            filler.write(bytes(4096))
        filler.truncate(size - leaving)

    def top_up():
        with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
            filler.write(bytes(16 << 20))

    try:
        yield top_up
    finally:
        (disk / "filler").unlink()
