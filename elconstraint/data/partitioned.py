"""Dask collections as blocks. Rows stay on the workers, and only sums come back."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import dask
import numpy as np
from dask.sizeof import sizeof

from ..base.blocks import BLOCK_ROWS, SPARSEST, B, Blocks, R, add, every
from ..base.errors import InputError
from .frames import as_frame, is_dask
from .matrix import Matrix
from .missing import Missing, missing_by_column
from .table import Table, check_same_rows

FAN_IN = 8
KEPT_SHARE = 0.2  # of the memory, up to which X stays in it. The rest is for encoding and for the other inputs

# Dask moves and spills by size, and cannot see inside our classes.
sizeof.register(Table, lambda table: sizeof(table.data))
sizeof.register(Matrix, lambda matrix: sizeof(matrix.numbers) + sizeof(matrix.codes))


class PartitionedBlocks(Blocks[B]):
    """Delayed blocks. Each sum is one pass, which reads its source again unless the blocks were kept.

    Where they are too large to keep, `sample` holds their sparsest thinning, and follows them through each map.
    """

    in_memory = False

    def __init__(self, items: Sequence[Any], sample: Sequence[Any] = ()) -> None:
        self.items, self.sample, self.is_streamed = items, sample, bool(sample)

    def collect(self, function: Callable[..., R], *args: Any) -> list[R]:
        return list(dask.compute(*self.map(function, *args).items))

    def map(self, function: Callable[..., R], *args: Any) -> "PartitionedBlocks[R]":
        # Ordinary arguments travel inside the task, so that Dask does not search them for collections.
        slots = [position for position, arg in enumerate(args) if isinstance(arg, Blocks)]
        fixed = [None if isinstance(arg, Blocks) else arg for arg in args]
        name = getattr(function, "__name__", "map").strip("_<>")
        task = dask.delayed(partial(_call, function, fixed, slots), name=name, pure=False, traverse=False)
        columns = [self.items, *(args[position].items for position in slots)]
        sample = () if slots else [task(block) for block in self.sample]
        return PartitionedBlocks([task(*blocks) for blocks in zip(*columns, strict=True)], sample)

    def sum(self, function: Callable[..., R], *args: Any) -> R:
        parts = self.map(function, *args).items
        while len(parts) > 1:
            parts = [dask.delayed(_add_all)(*parts[at : at + FAN_IN]) for at in range(0, len(parts), FAN_IN)]
        return parts[0].compute()

    def keep(self) -> "PartitionedBlocks[B]":
        return PartitionedBlocks(dask.persist(*self.items))

    def thinned(self, step: int) -> Blocks[B]:
        return PartitionedBlocks(self.sample).keep() if self.sample and step == SPARSEST else super().thinned(step)

    def split(self, rows: int, size: int = BLOCK_ROWS) -> "PartitionedBlocks[B]":
        return self


def _call(function: Callable[..., R], fixed: list[Any], slots: list[int], block: Any, *others: Any) -> R:
    args = list(fixed)
    for position, other in zip(slots, others, strict=True):
        args[position] = other
    return function(block, *args)


def _add_all(*parts: Any) -> Any:
    return reduce(add, parts)


def _is_array(data: Any) -> bool:
    return hasattr(data, "chunks")


def _partitions(data: Any) -> list[Any]:
    if _is_array(data):
        return list((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed().ravel())
    # Optimised apart, two selections from one frame would be cut into different partitions.
    return list(data.to_delayed(optimize_graph=False))


def _has_known_rows(data: Any) -> bool:
    return not is_dask(data) or (_is_array(data) and not np.isnan(data.shape[0]))


def _memory() -> float:
    """Of all the workers, or without a cluster of this machine. It is 0 where that is not known."""
    try:
        import distributed
    except ImportError:
        return 0
    try:
        workers = distributed.get_client().run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
    except ValueError:  # there is no client
        return distributed.system.MEMORY_LIMIT
    return sum(limit or 0 for limit in workers.values())


def _rows_and_bytes(roles: list[str], *partitions: Any) -> tuple[int, int]:
    tables = [Table(partition, role) for role, partition in zip(roles, partitions, strict=True)]
    check_same_rows(tables)
    return tables[0].rows, sizeof(partitions)


def _sample_of(missing: Missing, partition: Any) -> Table:
    return every(Table(partition, "X", missing=missing), SPARSEST)


def _cut(data: Any, role: str, lengths: list[int]) -> list[Any]:
    """An array, or data in memory, in partitions of these lengths."""
    rows = data.shape[0] if is_dask(data) else Table(data, role).rows
    if rows != sum(lengths):
        raise InputError(f"{role} has {rows:,} rows and the other inputs have {sum(lengths):,}.")
    if is_dask(data):
        return _partitions(data.rechunk({0: tuple(lengths)}))
    data = as_frame(data)
    whole = data.iloc if hasattr(data, "iloc") else data
    return [
        dask.delayed(whole[end - n : end], traverse=False) for n, end in zip(lengths, accumulate(lengths), strict=True)
    ]


def _header(data: Any, role: str) -> Table:
    if _is_array(data):
        return Table(np.empty((0, *data.shape[1:]), data.dtype), role)
    return Table(data._meta if is_dask(data) else data, role)


def align_partitions(given: dict[str, Any], missing: Missing) -> tuple[dict[str, Blocks[Table]], dict[str, Table], int]:
    """Each input's blocks and its header, and the number of rows."""
    parts = {role: _partitions(data) for role, data in given.items() if not _has_known_rows(data)}
    if len({len(each) for each in parts.values()}) > 1:
        found = ", ".join(f"{role} has {len(each)}" for role, each in parts.items())
        raise InputError(f"Dask inputs must be partitioned alike: {found}. Select them from one frame.")
    sample: Sequence[Any] = [*map(dask.delayed(partial(_sample_of, missing_by_column(missing))), parts.get("X", ()))]
    if parts:
        check = dask.delayed(partial(_rows_and_bytes, list(parts)))
        counted = [check(*each) for each in zip(*parts.values(), strict=True)]
        # The same pass keeps what is read many times: a sample of X, which may not fit, and all of each other input.
        others = {role: each for role, each in parts.items() if role != "X"}
        counted, others, sample = dask.persist(counted, others, sample)
        parts, (lengths, sizes) = parts | others, map(list, zip(*dask.compute(*counted), strict=True))
    else:
        sizes = []
        lengths = list(next(data for data in given.values() if is_dask(data)).chunks[0])
    spans = [(at, end - n) for at, (n, end) in enumerate(zip(lengths, accumulate(lengths), strict=True)) if n]
    tables: dict[str, Blocks[Table]] = {}
    table = dask.delayed(partial(Table, missing=missing_by_column(missing)))
    for role, data in given.items():
        pieces = parts.get(role) or _cut(data, role, lengths)
        tables[role] = PartitionedBlocks([table(pieces[at], role, offset) for at, offset in spans])
    if is_dask(given.get("X")) and (sum(sizes) if "X" in parts else given["X"].nbytes) < KEPT_SHARE * _memory():
        tables["X"] = tables["X"].keep()  # or every pass of a fit would read its source again
    elif is_dask(given.get("X")):
        sample = [sample[at] for at, _ in spans] if sample else tables["X"].thinned(SPARSEST).items
        tables["X"] = PartitionedBlocks(tables["X"].items, sample)
    headers = {role: _header(data, role).reading({}, missing) for role, data in given.items()}
    return tables, headers, sum(lengths)


def map_rows(X: Any, function: Callable[[Any], Any], example: Any) -> Any:
    """A lazy Dask array of `function` on each partition. `example` is its answer for no rows."""
    import dask.array

    sizes = X.chunks[0] if _is_array(X) else [np.nan] * X.npartitions
    pieces = [
        dask.array.from_delayed(dask.delayed(function)(part), (size, *example.shape[1:]), example.dtype)
        for part, size in zip(_partitions(X), sizes, strict=True)
    ]
    return dask.array.concatenate(pieces, allow_unknown_chunksizes=True)
