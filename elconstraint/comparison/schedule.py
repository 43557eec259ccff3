"""Every path on every split, here or on joblib's workers."""

from collections.abc import Iterator
from itertools import chain

from joblib import Parallel, delayed, effective_n_jobs
from tqdm.auto import tqdm

from .points import Candidate, loosest_first
from .study import Experiment, Fit, Fold

QUIET_SECONDS = 2  # a shorter run shows no progress bar


def fit_all(
    first: Fold, paths: list[list[Candidate]], n_jobs: int | None, progress: bool | None
) -> list[dict[Candidate, Fit]]:
    """Each split's fits. A path always starts from the unconstrained fit, so `n_jobs` changes no answer."""
    study, workers = first.study, effective_n_jobs(n_jobs)
    splits = range(study.repeats)
    if workers == 1:
        fits = chain.from_iterable(_walk(Fold(study, split) if split else first, paths) for split in splits)
    else:
        # A task reads its rows anew, so a split is divided only if workers would otherwise be idle.
        shares = [paths] if study.repeats >= workers else [[path] for path in paths]
        tasks = (delayed(_task)(study, split, share) for split in splits for share in shares)
        fits = chain.from_iterable(Parallel(n_jobs, return_as="generator")(tasks))
    order = [point for path in paths for point in loosest_first(path)]
    shown = tqdm(
        fits,
        total=len(order) * study.repeats,
        unit="fit",
        leave=False,
        delay=0 if progress else QUIET_SECONDS,
        disable=None if progress is None else not progress,
    )
    done = list(shown)
    return [dict(zip(order, done[split * len(order) :], strict=False)) for split in splits]


def _walk(fold: Fold, paths: list[list[Candidate]]) -> Iterator[Fit]:
    return chain.from_iterable(map(fold.walk, paths))


def _task(study: Experiment, split: int, paths: list[list[Candidate]]) -> list[Fit]:
    return list(_walk(Fold(study, split), paths))
