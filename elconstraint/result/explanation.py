"""Why a row got its margin: each input column's part of it, against a typical accepted row."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..base.blocks import Array
from ..base.errors import Argument, InputError, listing
from ..data.frames import is_dask
from ..data.levels import level_name, match_levels
from ..data.outcome import is_plainly_favourable
from ..model import LinearModel
from .record import Record, Side

BASELINE = "(baseline)"
MOST_PARTS = 2**22  # held at once for the reasons of a sparse matrix, whose parts are dense
ROUNDING = 1e-9  # of the row's largest part; a shortfall below this is no reason


def explain(result: Record, X: Any, accepted: str | float | None) -> pd.DataFrame:
    model = result.require_model()
    typical = _typical(result, _side(model, accepted))
    columns = [*model.encoding.columns, BASELINE]
    on_rows = partial(_parts, model, np.zeros(len(columns) - 1) if typical is None else typical)
    return _by_partition(X, on_rows, pd.DataFrame(columns=columns, dtype=float))


def reasons(result: Record, X: Any, top: int, accepted: str | float | None) -> pd.DataFrame:
    model = result.require_model()
    if not isinstance(top, Integral) or top < 1:
        raise InputError(Argument("top", top), " must be a whole number of at least 1.")
    favourable = [is_plainly_favourable(label) for label in model.classes or ()]
    if accepted is None and favourable == [True, False]:
        assert model.classes
        raise InputError(
            f"The model's positive class is {model.classes.positive!r}, so its reasons would tell why a row did not "
            "get that. Say which decision accepts an applicant, with ",
            Argument("accepted", model.classes.negative),
            ".",
        )
    side = _side(model, accepted)
    typical = _typical(result, side)
    if typical is None:
        raise InputError(
            "This model holds no typical accepted row to compare with: files of format version 1 have none. "
            "Fit and save it again."
        )
    columns = [f"reason_{rank + 1}" for rank in range(top)]
    on_rows = partial(_reasons, model, typical, 1 if side == "positive" else -1, columns)
    if sparse.issparse(X) and X.shape[0] > (step := 1 + MOST_PARTS // len(typical)):
        X = X.tocsr()
        return pd.concat([on_rows(X[start : start + step]) for start in range(0, X.shape[0], step)], ignore_index=True)
    return _by_partition(X, on_rows, pd.DataFrame(columns=columns, dtype=object))


def _side(model: LinearModel, accepted: str | float | None) -> Side:
    if accepted is None:
        return "positive"
    labels = list(model.classes or ())
    if not labels:
        raise InputError(Argument("accepted"), " names a class, and a regression has none.")
    (position,) = (
        [labels.index(accepted)] if accepted in labels else match_levels([accepted], [*map(level_name, labels)])
    )
    if position < 0:
        raise InputError(Argument("accepted", accepted), f" is not one of the model's classes: {listing(labels)}.")
    return "positive" if position else "negative"


def _typical(result: Record, side: Side) -> Array | None:
    parts = (result.evidence.typical or {}).get(side)
    return None if parts is None else np.array([parts[name] for name in result.model.encoding.columns])


def _parts(model: LinearModel, typical: Array, rows: Any) -> pd.DataFrame:
    parts = model.encoding.parts(rows, model.beta[:-1]) - typical
    baseline = np.full(len(parts), model.beta[-1] + typical.sum())
    index = rows.index if isinstance(rows, pd.DataFrame) else None
    return pd.DataFrame(np.column_stack([parts, baseline]), index, [*model.encoding.columns, BASELINE])


def _reasons(model: LinearModel, typical: Array, sign: int, columns: list[str], rows: Any) -> pd.DataFrame:
    table = _parts(model, typical, rows)
    parts = sign * table.to_numpy()[:, :-1]
    worst = np.argsort(parts, axis=1, kind="stable")[:, : len(columns)]
    against = np.take_along_axis(parts, worst, axis=1) < -ROUNDING * np.abs(parts).max(axis=1, keepdims=True)
    chosen = np.full((len(parts), len(columns)), -1)
    chosen[:, : worst.shape[1]] = np.where(against, worst, -1)
    names = np.array([*model.encoding.columns, None], dtype=object)[chosen]
    return pd.DataFrame(names, table.index, columns, dtype=object)


def _by_partition(X: Any, on_rows: Callable[[Any], pd.DataFrame], empty: pd.DataFrame) -> pd.DataFrame:
    if not is_dask(X):
        return on_rows(X)
    if hasattr(X, "map_partitions"):
        return X.map_partitions(on_rows, meta=empty)
    return X.to_dask_dataframe().map_partitions(lambda rows: on_rows(rows.to_numpy()).set_axis(rows.index), meta=empty)
