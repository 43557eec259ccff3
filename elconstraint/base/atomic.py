"""Files written whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path of the same name, which takes the place of `path` once the block has ended well."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {os.fspath(path)}: its folder does not exist.")
    if Path(path).exists() and not target.is_file():
        raise InputError(f"Cannot write {os.fspath(path)}: it is not a regular file.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".elconstraint-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
