"""Feature columns that only repeat the label or a sensitive column.

One pass draws a few rows of each group, which clear nearly every column. Only the suspects are then read in full.
"""

import math
import warnings
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..base.blocks import SPARSEST, Array, Blocks
from ..base.errors import Argument, FairnessWarning, InputError, Place
from .align import Aligned
from .people import People, Population
from .sensitive import MOST_CODES, SensitiveColumn, means_unknown
from .table import Factor, Table, factorize

FEWEST_ROWS = 30  # fewer can agree by chance
DRAWN = 32  # rows of each group
STRIDE_ROWS = 8192
AGREEMENT = 0.99  # a copy with a few slips is still a copy


class _Drawn(NamedTuple):
    """A few rows, for one sensitive column."""

    features: Any  # rows by columns, perhaps sparse, with a number for each category
    groups: Array  # 0 throughout if the column has none
    quantities: Array  # rows by the numbers behind a continuous column, bands or a proxy


def find_repeats(
    aligned: Aligned, population: Population, names: list[str], label: str, classify: bool, aware: bool
) -> dict[str, str]:
    """Which of `names` repeat which sensitive column, unless the model is `aware`. To repeat the label is an error."""
    tables, enough = aligned.tables["X"], aligned.rows >= FEWEST_ROWS
    sources = aligned.tables.get("sensitive_features", tables)
    suspects = [name for name in names if aligned.headers["X"].named and (enough or name == label)]
    columns = population.columns if names and not aware else []
    each = math.ceil(DRAWN / len(tables.items))

    def beside_quantities(people: People, source: Table) -> tuple[Any, ...]:
        return people, tuple(tuple(_quantities(source, column)) for column in columns)

    def survey(table: Table, beside: Any) -> tuple[dict[str, dict[Any, int]], list[_Drawn]]:
        people, quantities = beside
        drawn = [_draw(table, names, people, *pair, each) for pair in zip(columns, quantities, strict=True)]
        return _pairs_with_label(table, suspects, people, classify), drawn

    surveyed, beside = tables, population.people.map(beside_quantities, sources)
    if thinned := tables.is_streamed and _has_enough_when_thinned(population.people, columns):  # it saves a pass
        surveyed, beside = tables.thinned(SPARSEST), beside.thinned(SPARSEST)
    by_block, drawn = zip(*surveyed.collect(survey, beside), strict=True)
    pairs = Blocks(by_block).sum(lambda found: found)
    if thinned and (left := [name for name, found in pairs.items() if None not in found]):
        pairs = tables.sum(_pairs_with_label, left, population.people, classify)
    _refuse_label(pairs, classify)
    repeats: dict[str, str] = {}
    giveaways = []
    for column, parts in zip(columns, zip(*drawn, strict=True), strict=True):
        sample, active = _joined(parts, names)
        crossed = {}
        if enough and _has_groups(column):
            doubtful = dict.fromkeys([*_steady_in_groups(sample, active), *_in_one_group_each(sample, active)])
            crossed = _cross_tables(tables, population.people, column, list(doubtful))
        found = [name for name, cells in crossed.items() if _foretells(cells)]  # a copy, recoding or group's indicator
        giveaways += [(name, cells, column) for name, cells in crossed.items()]
        for k, quantity in enumerate(sample.quantities.T):
            alike = [name for name, same in zip(active, _same_order(sample.features, quantity), strict=True) if same]
            found += _rescaled(tables, sources, column, k, alike) if alike else []
        # As with pd.cut(X["age"]). A name alone proves nothing: arithmetic on a Series keeps it.
        if column.name in names and _has_groups(column) and not column.name.isdigit():
            found += [column.name] * all(tables.collect(_gives_group, population.people, column))
        repeats |= dict.fromkeys(found, column.name)
    for name, cells, column in giveaways:
        if name not in repeats:
            _warn_of_giveaway(name, cells, column)
    return repeats


def _has_enough_when_thinned(people: Blocks[People], columns: Sequence[SensitiveColumn]) -> bool:
    def sizes(block: People, column: SensitiveColumn) -> Array:
        if not _has_groups(column):
            return np.array([len(block.position)])
        return np.bincount(block.sensitive[column.name] + 1, minlength=len(column.groups) + 1)[1:]

    few = people.thinned(SPARSEST)
    return all(few.sum(sizes, column).min() >= DRAWN for column in columns)


def _has_groups(column: SensitiveColumn) -> bool:
    return bool(column.groups) and not column.is_proxy


def _quantities(source: Table, column: SensitiveColumn) -> list[Array]:
    if column.is_proxy:
        return [source.numbers(name) for name in source.names]
    return [source.numbers(column.name)] if column.cuts or not column.groups else []


def _values(table: Table, name: str, rows: Array | slice = slice(None)) -> Array:
    """Numbers, or a hash of each category, which is the same in every block. NaN where unknown."""
    column = table.column(name)
    if not isinstance(column, Factor):
        return column[rows].astype(float)
    codes, position = np.unique(column.codes[rows], return_inverse=True)
    texts = [str(column.levels[code]) if code >= 0 else "" for code in codes.tolist()]
    hashes = [np.nan if means_unknown(text) else zlib.crc32(text.encode(errors="replace")) for text in texts]
    return np.array(hashes, dtype=float)[position]


def _draw(
    table: Table, names: list[str], people: People, column: SensitiveColumn, quantities: Sequence[Array], each: int
) -> _Drawn:
    values = people.sensitive[column.name]
    groups = values if _has_groups(column) else np.zeros(table.rows, np.int8)
    rows = _some_of_each(groups, len(column.groups) if _has_groups(column) else 1, each)
    rows = np.union1d(rows, np.array([end(q) for q in quantities for end in (np.argmin, np.argmax)], dtype=int))
    rows = rows[column.known(values[..., rows])]
    if table.is_matrix:
        position = {name: j for j, name in enumerate(table.names)}
        features = table.data[rows][:, [position[name] for name in names]]
    else:
        features = np.column_stack([_values(table, name, rows) for name in names])
    behind = np.array([quantity[rows] for quantity in quantities]).reshape(len(quantities), len(rows))
    return _Drawn(features.astype(float), groups[rows], behind.T)


def _some_of_each(groups: Array, count: int, each: int) -> Array:
    """Up to `each` evenly spaced rows of every group. Only groups that a stride would miss are sought in all rows."""
    rows = np.arange(0, len(groups), 1 + len(groups) // STRIDE_ROWS)
    scarce = np.bincount(groups[rows] + 1, minlength=count + 1)[1:] < each
    if scarce.any() and len(rows) < len(groups):
        rows = np.union1d(rows, np.flatnonzero(scarce[groups]))
    sizes = np.bincount(groups[rows] + 1)
    spaced = (np.cumsum(sizes) - sizes)[:, None] + np.arange(each) * sizes[:, None] // each
    return rows[np.argsort(groups[rows].astype(np.int16), kind="stable")[np.unique(spaced[sizes > 0])]]


def _joined(parts: Sequence[_Drawn], names: list[str]) -> tuple[_Drawn, list[str]]:
    """Every block's rows, and the names of their columns. A sparse column that is nearly empty is left out."""
    features, groups, quantities = zip(*parts, strict=True)
    if sparse.issparse(features[0]):
        stacked = sparse.vstack(features, format="csc")
        filled = np.flatnonzero(np.diff(stacked.indptr) >= 3)
        features, names = (stacked[:, filled].toarray(),), [names[j] for j in filled]
    return _Drawn(*map(np.concatenate, (features, groups, quantities))), names


def _steady_in_groups(sample: _Drawn, names: list[str]) -> list[str]:
    """The columns that mostly hold one value in each group, and not the same in all. Gaps may hide the latter."""
    usual, strays = [], np.zeros(len(names))
    for group in np.unique(sample.groups):
        own = np.sort(sample.features[sample.groups == group], axis=0)  # NaN sorts last
        present = np.count_nonzero(~np.isnan(own), axis=0)
        usual.append(own[present // 2, np.arange(len(names))])
        strays += present - np.count_nonzero(own == usual[-1], axis=0)
    if not usual:
        return []
    may_vary = (np.fmax.reduce(usual) > np.fmin.reduce(usual)) | np.isnan(usual).all(axis=0)
    return [names[j] for j in np.flatnonzero(may_vary & (strays <= 0.1 * len(sample.groups)))]


def _in_one_group_each(sample: _Drawn, names: list[str]) -> list[str]:
    """The columns whose values repeat, and never across groups."""
    order = np.argsort(sample.features, axis=0)
    ordered = np.take_along_axis(sample.features, order, axis=0)
    tied, apart = ordered[1:] == ordered[:-1], np.diff(sample.groups[order], axis=0) != 0
    return [names[j] for j in np.flatnonzero(~(tied & apart).any(axis=0) & (2 * tied.sum(axis=0) > len(order)))]


def _cross_tables(
    tables: Blocks[Table], people: Blocks[People], column: SensitiveColumn, names: list[str]
) -> dict[str, dict[tuple[int, float], int]]:
    """For each column, the rows by group and value."""

    def count(table: Table, block: People) -> dict[str, dict[tuple[int, float], int]]:
        groups, counts = block.sensitive[column.name], {}
        for name in names:
            values = _values(table, name)
            both = column.known(groups) & ~np.isnan(values)
            factor = factorize(values[both])
            cells, rows = np.unique(factor.codes * len(column.groups) + groups[both], return_counts=True)
            at = (divmod(cell, len(column.groups)) for cell in cells.tolist())
            counts[name] = {(group, factor.levels[code]): n for (code, group), n in zip(at, rows.tolist(), strict=True)}
        return counts

    return tables.sum(count, people) if names else {}


def _foretells(cells: Mapping[tuple[Any, Any], int]) -> bool:
    """Whether the first of each pair removes nearly all errors in guessing the second: Goodman and Kruskal's lambda."""
    right: Counter[Any] = Counter()
    by_second: Counter[Any] = Counter()
    for (first, second), rows in cells.items():
        right[first] = max(right[first], rows)
        by_second[second] += rows
    rows = by_second.total()
    informed, blind = rows - right.total(), rows - max(by_second.values(), default=0)
    return rows - len(right) >= FEWEST_ROWS - 2 and informed < (1 - AGREEMENT) * blind


def _warn_of_giveaway(name: str, cells: Mapping[tuple[int, float], int], column: SensitiveColumn) -> None:
    """A finer column may be the groups' source, as race is of "Black or not", or a real feature."""
    few = len({value for _, value in cells}) <= MOST_CODES
    if few and _foretells({(value, group): rows for (group, value), rows in cells.items()}):
        message = (
            f"Column {name!r} tells each row's group in {column.name!r}, and is still a feature. "
            f"Leave it out with drop=[{name!r}], or allow it with aware=True."
        )
        warnings.warn(message, FairnessWarning, stacklevel=5)


def _same_order(features: Array, quantity: Array) -> Array:
    """Whether each column rises, or falls, whenever the quantity rises, and is level where it is level."""
    order = np.argsort(quantity)
    with np.errstate(invalid="ignore", over="ignore"):
        moves, rises = np.diff(features[order], axis=0), np.diff(quantity[order]) > 0
    up, down, steps = (moves > 0).sum(axis=0), (moves < 0).sum(axis=0), (~np.isnan(moves[rises])).sum(axis=0)
    level = ~(np.abs(moves[~rises & ~np.isnan(quantity[order[1:]])]) > 0).any(axis=0)
    return level & (np.minimum(up, down) == 0) & (up + down >= 0.9 * steps)  # rounding or a cap may merge a few


def _rescaled(
    tables: Blocks[Table], sources: Blocks[Table], column: SensitiveColumn, k: int, names: list[str]
) -> list[str]:
    """The columns that are the sensitive quantity on another scale."""

    def compare(table: Table, source: Table) -> dict[str, tuple[int, int]]:
        quantity, counts = _quantities(source, column)[k], {}
        for name in names:
            values = _values(table, name)
            both = ~np.isnan(values + quantity)
            counts[name] = int(both.sum()), int(not _same_order(values[both, None], quantity[both])[0])
        return counts

    return [name for name, (rows, unlike) in tables.sum(compare, sources).items() if rows >= FEWEST_ROWS and not unlike]


def _gives_group(table: Table, people: People, column: SensitiveColumn) -> bool:
    """Whether the groups are ranges, or sets of categories, of the feature that has their name."""
    values, groups = _values(table, column.name), people.sensitive[column.name]
    both = column.known(groups) & ~np.isnan(values)
    order = np.lexsort((groups[both], values[both]))
    changes = np.diff(groups[both][order]) != 0
    if (changes & (np.diff(values[both][order]) == 0)).any():
        return False
    return isinstance(table.column(column.name), Factor) or changes.sum() <= len(column.groups)


def _pairs_with_label(table: Table, names: list[str], people: People, classify: bool) -> dict[str, dict[Any, int]]:
    """Each column's distinct (value, class) pairs, or the key None once it cannot be a copy of the label."""
    found: dict[str, dict[Any, int]] = {}
    y = np.asarray(people.y)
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


def _refuse_label(found: dict[str, dict[Any, int]], classify: bool) -> None:
    for name, pairs in found.items():
        if None not in pairs and (not classify or len(pairs) == len({value for value, _ in pairs}) == 2):
            raise InputError(
                Place("X", name),
                " repeats the label, so the model would only read off the answer. Leave it out with ",
                Argument("drop", [name]),
                ".",
            )
