"""From options to tables."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..base.errors import InputError
from ..data.files import TableFile
from ..data.missing import MissingByColumn, declared_for, missing_by_column
from ..model import LinearModel
from ..result import Result
from ..result.file import load
from .arguments.shared import given
from .console import progress


def missing(args: Namespace) -> MissingByColumn:
    """`--missing`, as the library's `missing=`."""
    return missing_by_column(*args.missing)


def read(
    args: Namespace, names: Sequence[str], path: str | None = None, model: LinearModel | None = None, **how: Any
) -> Any:
    """DATA, or another table read in the same way. `how` is for `TableFile.read`.

    Columns that `model` reads keep its words for a missing value.
    """
    saved = {name: model.encoding.feature(name).missing_values for name in model.encoding.columns} if model else None
    source = TableFile(
        path or args.data,
        missing=missing_by_column(missing(args), saved),
        **given(args, "columns", "sheet", "encoding", "delimiter", "decimal"),
    )
    with progress(f"Reading {source.path}"):
        return source.read(names, **how)


def read_model(args: Namespace) -> Result:
    """MODEL, which also takes what `--missing` names for missing values."""
    result, declared = load(args.model), missing(args)

    def told(features: list[Any]) -> list[Any]:
        return [replace(f, missing_values=(*f.missing_values, *declared_for(declared, f.name))) for f in features]

    encoding = result.model.encoding
    encoding = replace(encoding, numeric=told(encoding.numeric), categorical=told(encoding.categorical))
    result.model = replace(result.model, encoding=encoding)
    return result


def role_columns(args: Namespace) -> list[str]:
    """The columns that `add_roles` names. An audit may have no label."""
    if args.sensitive and args.proxy:
        raise InputError("--proxy stands in for --sensitive. Give one of the two.")
    if not args.sensitive and not args.proxy:
        raise InputError("Name the groups' columns with --sensitive, or their probabilities with --proxy.")
    roles = [*filter(None, [args.label]), *dict.fromkeys(args.sensitive or args.proxy), *filter(None, [args.weight])]
    if len(set(roles)) < len(roles):
        option = "--proxy" if args.proxy else "--sensitive"
        raise InputError(f"--label, {option} and --weight must name different columns.")
    return [*roles, *args.categorical, *args.continuous]


def read_training_table(args: Namespace) -> Any:
    return read(args, role_columns(args), others=True, drop=args.drop, text=args.categorical)
