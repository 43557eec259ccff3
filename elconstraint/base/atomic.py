"""Files written whole or not at all."""

import os
import secrets
import shutil
import stat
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
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR):
        raise InputError(f"Cannot write {os.fspath(path)}: it is read-only.")
    # On Windows a file keeps the permissions of the folder that it was made in, so there that must not be private.
    folder = target.with_name(f".elconstraint-{secrets.token_hex(6)}")
    try:
        folder.mkdir(0o777 if os.name == "nt" else 0o700)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from None
    try:
        scratch = folder / target.name
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
