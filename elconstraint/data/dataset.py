"""A training set: features, label, sensitive columns and weights, read together."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..base.blocks import Array
from ..base.errors import Argument, InputError, Place, listing, unknown
from .align import align, as_names, is_dask
from .features import Design, Form, read_design
from .frames import as_frame
from .missing import check_missing_columns
from .outcome import Classes, read_classes, read_numbers
from .people import People, Population, read_population
from .repeats import find_repeats
from .table import Table


@dataclass(frozen=True)
class Dataset:
    design: Design
    population: Population
    classes: Classes | None  # None in regression
    label: str
    repeats: dict[str, str]  # the columns of X that were left out, each with the sensitive column that it repeats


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
    if isinstance(min_rows, bool) or not isinstance(min_rows, Integral) or min_rows < 1:
        raise InputError(Place("min_rows"), f" must be a whole number of at least 1, not {min_rows!r}.")
    X = as_frame(X)
    roles: list[str] = []
    y, sample_weight = (_column_of(X, value, roles) for value in (y, sample_weight))
    names_in_x = sensitive_names(X, sensitive_features)
    if names_in_x:
        sensitive_features = None
    if names_in_x and is_dask(X) and set(names_in_x) <= set(getattr(X, "columns", ())):
        sensitive_features = X[names_in_x]  # apart from X, they can stay on the workers
    aligned = align(missing=missing, X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight)
    header, label = aligned.headers["X"], aligned.headers["y"].only()
    known = [*header.names, *aligned.headers.get("sensitive_features", header).names]
    unused, grouped, measured = (column_names(each, header.names, known) for each in (drop, categorical, continuous))
    header.require([*unused, *names_in_x])
    check_missing_columns(missing, [*known, label])
    for name in [*grouped, *measured]:
        if name not in known:
            raise unknown("column", name, known)
        if name in grouped and name in measured:
            raise InputError(f"Column {name!r} cannot be both categorical and continuous.")
    form = _form(header, shapes, monotone, base_score, classify)
    if isinstance(bands, Mapping):
        bands = dict(zip(column_names(list(bands), header.names, known), bands.values(), strict=True))

    classes = read_classes(aligned.tables["y"], pos_label) if classify else None
    target = aligned.tables["y"].map(classes.encode) if classes else read_numbers(aligned.tables["y"])
    population = read_population(
        aligned,
        target,
        weight_type=weight_type,
        names_in_x=names_in_x,
        categorical=grouped,
        continuous=measured,
        bands=bands,
    )
    unused += roles
    hidden = [] if aware else names_in_x
    features = [name for name in header.names if name not in unused and name not in hidden]
    repeats = find_repeats(aligned, population, features, label, classify, aware)
    repeats.pop(form.base_score or "", None)
    _check_left_out(form, features, unused, {name: name for name in hidden} | repeats)
    plain = sample_weight is None
    design = read_design(
        aligned.tables["X"],
        header,
        population.people.map(lambda people: people.mass),
        aligned.rows,
        unused={*unused, *hidden, *repeats},
        categorical=grouped,
        continuous=measured,
        may_shift=fit_intercept,
        min_rows=int(min_rows),
        counts=None if plain else population.people.map(_headcount),
        form=form,
    )
    return Dataset(design, population.split(design.block_rows), classes, label, repeats)


def column_names(columns: Any, names: list[str], labels: list[str] | None = None) -> list[str]:
    """One column or several, by name. An integer is a label where the table has such labels, and else a position.

    `names` are the columns of X, and `labels` those of every table that may be meant.
    """

    def name(column: Any) -> str:
        if isinstance(column, bool) or not isinstance(column, Integral):
            return str(column)
        if str(column) in (labels or names) or (int(column) >= 0 and any(each.isdigit() for each in names)):
            return str(column)
        if not -len(names) <= int(column) < len(names):
            raise InputError(f"There is no column at position {column}: X has {len(names)}.")
        return names[int(column)]

    return [] if columns is None else [name(each) for each in ([columns] if np.isscalar(columns) else columns)]


def input_names(X: Any) -> list[str]:
    """The names of the columns of X, which is not read."""
    return as_names(X.columns) if hasattr(X, "columns") else [f"x{j}" for j in range(np.shape(X)[-1])]


def sensitive_names(X: Any, sensitive_features: Any) -> list[str]:
    """The columns of X that `sensitive_features` names, or nothing if it holds the values themselves."""
    if isinstance(sensitive_features, str):
        return [sensitive_features]
    if isinstance(sensitive_features, Integral):
        return column_names(sensitive_features, input_names(X))
    if not isinstance(sensitive_features, list | tuple) or not sensitive_features:
        return []
    rows = None if is_dask(X) else X.shape[0] if hasattr(X, "shape") else len(X)
    if len(sensitive_features) == rows or not all(isinstance(name, Hashable) for name in sensitive_features):
        return []
    names, columns = as_names(sensitive_features), input_names(X)
    lists_groups = hasattr(X, "columns") and sorted(names) == ["0", "1"]
    if len(set(names)) == len(names) <= len(columns) and not lists_groups:
        names = column_names(sensitive_features, columns)
    if set(names) & set(columns):
        return list(dict.fromkeys(names))
    if len(names) > 20:
        return []
    raise InputError(
        f"sensitive_features must name columns of X or hold a value for each row, not list the groups: "
        f"{listing(names)}. {unknown('column named', names[0], columns)}"
    )


def _column_of(X: Any, value: Any, roles: list[str]) -> Any:
    """`value`, or the column of X that it names, which is then no feature."""
    if not isinstance(value, str):
        return value
    if value not in getattr(X, "columns", ()):
        raise unknown("column in X named", value, getattr(X, "columns", ()))
    roles.append(value)
    return X[value]


def _headcount(people: People) -> Array | None:
    """How many people each row is. Under sampling weights it is one, whatever it stands for."""
    return people.counts if people.weights is None else (people.weights > 0).astype(float)


def _form(header: Table, shapes: Any, monotone: Any, base_score: Any, classify: bool) -> Form:
    monotone = {} if monotone is None else monotone
    if not isinstance(monotone, Mapping) or not all(np.isscalar(d) and d in (1, 0, -1) for d in monotone.values()):
        example = Argument("monotone", {"income": 1, "debt": -1})
        raise InputError("Give each column's direction as 1 or -1, as in ", example, f", not {monotone!r:.200}.")
    if base_score is not None and not isinstance(base_score, str | Integral):
        raise InputError(Place("base_score"), " names a column of X. Put the other model's scores into X.")
    everywhere = isinstance(shapes, bool | np.bool_)
    directions = zip(column_names(list(monotone), header.names), monotone.values(), strict=True)
    form = Form(
        curved=[] if everywhere else column_names(shapes, header.names),
        all_curved=everywhere and bool(shapes),
        monotone={name: int(direction) for name, direction in directions if direction},
        base_score=None if base_score is None else column_names(base_score, header.names)[0],
        classify=classify,
    )
    header.require(form.columns)
    return form


def _check_left_out(form: Form, features: list[str], unused: list[str], sensitive: dict[str, str]) -> None:
    """What the user shapes must be a feature, and some feature must be left."""
    advice = ", so it is no feature. Let the model see it with ", Argument("aware", True), "."
    wanted = form.columns if set(features) - set(sensitive) else [*form.columns, *features]
    for name in wanted:
        if name in unused:
            raise InputError(Place("X", name), " is no feature, so it cannot be a curve, monotone or the base score.")
        if name in sensitive:
            why = " is sensitive" if sensitive[name] == name else f" repeats the sensitive column {sensitive[name]!r}"
            raise InputError(Place("X", name), why, *advice)
