"""Files that must appear whole, and must never replace another."""

import os
import tempfile
from pathlib import Path


def create_file(path: Path, content: bytes, mode: int) -> None:
    """Raises FileExistsError rather than overwrite, even in a race."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        draft.write(content)
        draft.flush()
        os.fchmod(draft.fileno(), mode)
        os.fsync(draft.fileno())
        os.link(draft.name, path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
