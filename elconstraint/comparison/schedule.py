"""Every path on every split, here or on joblib's workers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

from joblib import Parallel, delayed, effective_n_jobs
from tqdm.auto import tqdm

from ..base.errors import FairnessWarning
from .candidates import Candidate, loosest_first
from .experiment import Experiment, Fit, Fold

QUIET_SECONDS = 2  # a shorter run shows no progress bar


def fit_all(
    first: Fold, paths: list[list[Candidate]], n_jobs: int | None, progress: bool | None
) -> Iterator[dict[Candidate, Fit]]:
    """Each split's fits. A path always starts from the unconstrained fit, so `n_jobs` changes no answer."""
    experiment, workers = first.experiment, effective_n_jobs(n_jobs)
    splits = range(experiment.repeats)
    if workers == 1:
        fits = chain.from_iterable(_walk(Fold(experiment, split) if split else first, paths) for split in splits)
    else:
        # A task reads its rows anew, so a split is divided only if workers would otherwise be idle.
        shares = [paths] if experiment.repeats >= workers else [[path] for path in paths]
        tasks = (delayed(_task)(experiment, split, share) for split in splits for share in shares)
        fits = chain.from_iterable(Parallel(n_jobs, return_as="generator")(tasks))
    order = [candidate for path in paths for candidate in loosest_first(path)]
    shown = iter(
        tqdm(
            fits,
            total=len(order) * experiment.repeats,
            unit="fit",
            leave=False,
            delay=0 if progress else QUIET_SECONDS,
            disable=None if progress is None else not progress,
        )
    )
    while done := list(islice(shown, len(order))):
        yield dict(zip(order, done, strict=True))


@contextmanager
def without_fairness_warnings() -> Iterator[None]:
    """A comparison tries poor models on purpose, and its notes name them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairnessWarning)
        yield


def _walk(fold: Fold, paths: list[list[Candidate]]) -> Iterator[Fit]:
    return chain.from_iterable(map(fold.walk, paths))


def _task(experiment: Experiment, split: int, paths: list[list[Candidate]]) -> list[Fit]:
    with without_fairness_warnings():
        return list(_walk(Fold(experiment, split), paths))
