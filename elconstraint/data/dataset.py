"""A training set: features, label, sensitive columns and weights, read together."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..base.errors import Argument, InputError, Place, listing, unknown
from .align import align, as_names, is_dask
from .features import Design, read_design
from .outcome import Classes, read_classes, read_numbers
from .people import Population, read_population
from .table import Factor, Table


@dataclass(frozen=True)
class Dataset:
    design: Design
    population: Population
    classes: Classes | None  # None in regression
    label: str


def read_dataset(
    X: Any,
    y: Any,
    sensitive_features: Any,
    sample_weight: Any,
    *,
    classify: bool,
    pos_label: Any,
    weight_type: str,
    drop: Any,
    categorical: Any,
    continuous: Any,
    fit_intercept: bool,
    bands: Any,
    missing: Any,
    min_rows: int,
    aware: bool,
    shapes: Any,
    monotone: Any,
    base_score: str | None,
) -> Dataset:
    if X is None or y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None." if y is None else "X is None.")
    unused, grouped, measured = as_names(drop), as_names(categorical), as_names(continuous)
    y, sample_weight = (_column_of(X, value, unused) for value in (y, sample_weight))
    names_in_x = sensitive_names(X, sensitive_features)
    if names_in_x:
        sensitive_features = None
    if names_in_x and is_dask(X) and set(names_in_x) <= set(getattr(X, "columns", ())):
        sensitive_features = X[names_in_x]  # apart from X, they can stay on the workers
    aligned = align(X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight)
    header, label = aligned.headers["X"], aligned.headers["y"].only()
    header.require([*unused, *names_in_x])
    known = [*header.names, *aligned.headers.get("sensitive_features", header).names]
    for name in [*grouped, *measured]:
        if name not in known:
            raise unknown("column", name, known)
        if name in grouped and name in measured:
            raise InputError(f"Column {name!r} cannot be both categorical and continuous.")

    classes = read_classes(aligned.tables["y"], pos_label) if classify else None
    target = aligned.tables["y"].map(classes.encode) if classes else read_numbers(aligned.tables["y"])
    population = read_population(
        aligned, target, weight_type=weight_type, names_in_x=names_in_x, categorical=grouped, continuous=measured
    )
    unused += names_in_x
    if header.named:
        features = [name for name in header.names if name not in unused]
        # A few rows can agree by chance, so there only a column of the label's name counts.
        suspects = features if aligned.rows >= 30 else [name for name in features if name == label]
        for name, pairs in aligned.tables["X"].sum(_pairs_with_label, suspects, target, classify).items():
            if _repeats_label(pairs, classify):
                raise InputError(
                    Place("X", name),
                    " repeats the label, so the model would only read off the answer. Leave it out with ",
                    Argument("drop", [name]),
                    ".",
                )
    design = read_design(
        aligned.tables["X"],
        header,
        population.people.map(lambda people: people.mass),
        aligned.rows,
        unused=unused,
        categorical=grouped,
        continuous=measured,
        may_shift=fit_intercept,
    )
    return Dataset(design, population.split(design.block_rows), classes, label)


def sensitive_names(X: Any, sensitive_features: Any) -> list[str]:
    """The columns of X that `sensitive_features` names, or nothing if it holds the values themselves."""
    if isinstance(sensitive_features, str | int):
        return [str(sensitive_features)]
    if not isinstance(sensitive_features, list | tuple) or not sensitive_features:
        return []
    rows = None if is_dask(X) else X.shape[0] if hasattr(X, "shape") else len(X)
    if len(sensitive_features) == rows or not all(isinstance(name, Hashable) for name in sensitive_features):
        return []
    names = as_names(sensitive_features)
    columns = as_names(X.columns) if hasattr(X, "columns") else [f"x{j}" for j in range(np.shape(X)[-1])]
    if set(names) & set(columns):
        return list(dict.fromkeys(names))
    if len(names) > 20:
        return []
    raise InputError(
        f"sensitive_features must name columns of X or hold a value for each row, not list the groups: "
        f"{listing(names)}. {unknown('column named', names[0], columns)}"
    )


def _column_of(X: Any, value: Any, unused: list[str]) -> Any:
    """`value`, or the column of X that it names, which is then no feature."""
    if not isinstance(value, str):
        return value
    if value not in getattr(X, "columns", ()):
        raise unknown("column in X named", value, getattr(X, "columns", ()))
    unused.append(value)
    return X[value]


def _pairs_with_label(table: Table, names: list[str], y: Array, classify: bool) -> dict[str, dict[Any, int]]:
    """Each column's distinct (value, class) pairs, or the key None once it cannot be a copy of the label."""
    found: dict[str, dict[Any, int]] = {}
    for name in names:
        column = table.column(name)
        values = column.codes if isinstance(column, Factor) else column
        found[name] = {None: 1}
        if not classify:
            found[name] = {} if np.array_equal(values, y) else {None: 1}
        elif all(np.array_equal(values[:stop] == values[0], y[:stop] == y[0]) for stop in (64, None)):
            factor = table.factor(name)
            rows = np.unique(factor.codes, return_index=True)[1][:3]
            found[name] = {(factor.recode(np.array(factor.levels, dtype=object), None)[i], y[i]): 1 for i in rows}
    return found


def _repeats_label(pairs: dict[Any, int], classify: bool) -> bool:
    return None not in pairs and (not classify or len(pairs) == len({value for value, _ in pairs}) == 2)
