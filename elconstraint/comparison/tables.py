"""The fits as tables: a row for each point on each split, and a row for each point."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..base.blocks import Array
from .evaluation import INFERENCE
from .points import Candidate
from .study import Fit


def runs_table(points: Sequence[Candidate], fits: Sequence[dict[Candidate, Fit]], metrics: list[str]) -> pd.DataFrame:
    rows = [
        {"point": row, "split": split, "method": point.method, "level": point.level}
        | {name: fit[point].measures.get(name, np.nan) for name in [*metrics, *INFERENCE, "seconds"]}
        | {"status": fit[point].status, "message": fit[point].message}
        for split, fit in enumerate(fits)
        for row, point in enumerate(points)
    ]
    return pd.DataFrame(rows)


def points_table(points: Sequence[Candidate], runs: pd.DataFrame, metrics: list[str], gap: str) -> pd.DataFrame:
    """Means over the splits that gave a model, except that the p-value is their median."""
    by_point = runs.groupby("point")
    table = by_point[[*metrics, *INFERENCE, "seconds"]].mean().rename_axis(None)
    table["p_value"] = by_point["p_value"].median()
    table.insert(0, "method", [point.method for point in points])
    table.insert(1, "level", [point.level for point in points])
    status = [_status(each) for each in runs["status"].to_numpy().reshape(-1, len(points)).T.tolist()]
    # A mean over only some splits is not comparable with the others, so it neither wins nor beats.
    quality = np.where(np.equal(status, "ok"), table[metrics[0]], np.nan)
    table = table.assign(pareto=unbeaten(quality, table[gap].to_numpy()), status=status)
    if len(runs) > len(points):
        table = table.join(by_point[metrics].std().add_suffix("_sd"))
    return table.assign(score=[point.score for point in points], constraint=list(map(str, points)))


def unbeaten(quality: Array, gap: Array) -> Array:
    """Where no other point is at least as good in both, and better in one."""
    quality, gap = quality.round(12), gap.round(12)  # equal means can differ in their last digit
    as_good = (quality[:, None] >= quality) & (gap[:, None] <= gap)
    return ~(as_good & ~as_good.T).any(axis=0) & ~np.isnan(quality + gap)


def _status(statuses: list[str]) -> str:
    bad = [status for status in statuses if status != "ok"]
    if not bad or len(statuses) == 1:
        return statuses[0]
    return f"{bad[0] if len(set(bad)) == 1 else 'failed'} in {len(bad)} of {len(statuses)}"
