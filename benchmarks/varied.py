"""Problems drawn at random: rare and many groups, many sensitive columns, heavy tails, rare outcomes."""

import time
from collections import defaultdict
from itertools import count, islice

import numpy as np
import pandas as pd
from measure import cells

import elconstraint as elc

HEADER = ["Score", "Problems", "`ok`", "Median seconds", "Most seconds", "Not `ok`"]
PROBLEMS, TIME_LIMIT = 300, 20
CRITERIA = ["demographic_parity", "equal_opportunity", "predictive_equality", "equalized_odds"]


def draw(seed):
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([500, 2000, 10_000, 30_000]), rng.choice([5, 10, 30, 80])
    X = rng.standard_t(rng.choice([2, 4, 50]), (rows, width)) + rng.uniform() * rng.normal(size=(rows, 1))
    sensitive = {}
    for k in range(columns := rng.choice([1, 1, 1, 2, 4, 10])):
        latent = np.tanh(X) @ rng.normal(size=width) / width**0.5 + rng.normal(size=rows)
        many = np.arange(1, groups := rng.choice([3, 10, 50] if columns == 1 else [3, 5])) / groups
        shares = [[0.5], [0.97], many, None][rng.integers(4)]
        sensitive[f"s{k}"] = latent if shares is None else np.digitize(latent, np.quantile(latent, shares)).astype(str)
    signal = 2 * np.arcsinh(X) @ rng.normal(size=width) / width**0.5 + rng.logistic(size=rows)
    y = signal > np.quantile(signal, rng.choice([0.5, 0.5, 0.8, 0.99]))
    score = ["decision", "probability", "margin"][seed % 3]
    constraint = elc.EmpiricalLikelihood(rng.choice([0.01, 0.05, 0.5]), CRITERIA[rng.integers(4)], score)
    return elc.Problem(X, y, sensitive_features=pd.DataFrame(sensitive), constraints=constraint)


def problems():
    """A draw is passed over if it is refused, because no two of its groups have enough rows to compare."""
    for seed in count():
        try:
            yield seed, draw(seed)
        except elc.InputError as error:
            assert "compare" in str(error), error


def varied():
    runs = defaultdict(list)
    for seed, problem in islice(problems(), PROBLEMS):
        began, result = time.perf_counter(), problem.solve(time_limit=TIME_LIMIT)
        failure = "" if result.ok else f"seed {seed} ({result.termination})"
        runs[problem.constraints[0].score].append((time.perf_counter() - began, failure))
    for score, found in runs.items():
        seconds, failures = [each[0] for each in found], [each[1] for each in found if each[1]]
        times = (f"{figure:.2g}" for figure in (np.median(seconds), max(seconds)))
        cells(score, len(found), len(found) - len(failures), *times, ", ".join(failures))
