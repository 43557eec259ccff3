"""From options to tables."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from ..base.errors import InputError
from ..data.files import TableFile, merge_spellings
from .arguments.shared import given
from .console import progress


def read(args: Namespace, names: Sequence[str], path: str | None = None, **how: Any) -> Any:
    """DATA, or another table read in the same way. `how` is for `TableFile.read`."""
    source = TableFile(path or args.data, **given(args, "columns", "sheet", "encoding", "delimiter", "decimal"))
    with progress(f"Reading {source.path}"):
        return source.read(names, **how)


def role_columns(args: Namespace) -> list[str]:
    """The columns that `add_roles` names."""
    roles = [args.label, *dict.fromkeys(args.sensitive), *filter(None, [args.weight])]
    if not args.sensitive:
        raise InputError("--sensitive names no column.")
    if len(set(roles)) < len(roles):
        raise InputError("--label, --sensitive and --weight must name different columns.")
    return [*roles, *args.categorical, *args.continuous]


def read_training_table(args: Namespace) -> Any:
    return merge_spellings(read(args, role_columns(args), others=True, drop=args.drop, text=args.categorical))
