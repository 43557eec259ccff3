"""Data for the tests: generated, or read from the optional folder of real data beside the checkout."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elconstraint as elc

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

# The least mean log loss on German credit without a penalty, by sensitive columns: the constraint, the loss, and T.
# Each was found twice without this package, by SLSQP and by IPOPT or Clarabel, which agree to 1e-7.
GERMAN_OPTIMA = {
    ("sex", "age"): [
        (None, 0.45387434, None),
        (elc.CovarianceThreshold(0.0), 0.46199367, None),
        (elc.CovarianceThreshold(0.02), 0.46168426, None),
        (elc.EmpiricalLikelihood(0.05, score="margin"), 0.45468977, 5.991465),
        (elc.EmpiricalLikelihood(0.5, score="margin"), 0.45757689, 1.386294),
        (elc.EmpiricalLikelihood(0.05, score="probability"), 0.45429719, 5.991465),
        (elc.EmpiricalLikelihood(0.5, score="probability"), 0.45683334, 1.386294),
    ],
    ("age",): [
        (None, 0.45387434, None),
        (elc.CovarianceThreshold(0.0), 0.46184299, None),
        (elc.CovarianceThreshold(0.02), 0.46168426, None),
        (elc.EmpiricalLikelihood(0.05, score="margin"), 0.45535747, 3.841459),
        (elc.EmpiricalLikelihood(0.5, score="margin"), 0.45906603, 0.454936),
        (elc.EmpiricalLikelihood(0.05, score="probability"), 0.45482708, 3.841459),
        (elc.EmpiricalLikelihood(0.5, score="probability"), 0.4581791, 0.454936),
    ],
}


def shared_path(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}")
    return SHARED / name


@cache
def _read(path):
    return pd.read_csv(path)


def shared_table(name):
    return _read(shared_path(f"data/{name}")).copy()


def reference(name):
    return json.loads(shared_path(f"reference/{name}").read_text())


def reference_problems():
    """Each known optimum: a name, the arguments of Problem, and its figures. German credit's need no other file."""
    for sensitive, optima in GERMAN_OPTIMA.items():
        table = elc.german_credit()
        X = table.drop(columns=["credit", "sex", "age", "personal_status"])
        for constraint, loss, statistic in optima:
            known = {"loss": loss} | ({"statistic": statistic} if statistic else {})
            yield _reference("German credit", X, table["credit"], table[list(sensitive)], "good", constraint, known)
    for case in reference("optima.json")["cases"] if (SHARED / "reference").exists() else []:
        if case["file"] == "german.csv":
            continue
        table = shared_table(case["file"])
        table = table.query(case["rows"]) if "rows" in case else table
        X, y, S = (
            table.drop(columns=[case["label"], *case["sensitive"], *case["drop"]]),
            table[case["label"]],
            table[case["sensitive"]],
        )
        for known in case["optima"]:
            constraint = elc.CovarianceThreshold(known["c"]) if "c" in known else None
            if "alpha" in known:
                constraint = elc.EmpiricalLikelihood(known["alpha"], score=known["score"])
            yield _reference(case["file"], X, y, S, case["positive"], constraint, known)


def _reference(name, X, y, sensitive, positive, constraint, known):
    arguments = {"X": X, "y": y, "sensitive_features": sensitive, "constraints": [constraint] if constraint else []}
    return f"{name} {list(sensitive)} {constraint}", arguments | {"pos_label": positive, "l2": 0, "min_rows": 1}, known


def adult():
    """Training features, labels, test features and labels. The features include `sex`."""
    train, test = shared_table("adult_train.csv.gz"), shared_table("adult_test.csv.gz")
    return train.drop(columns="income"), train["income"], test.drop(columns="income"), test["income"]


def biased(seed=0, rows=600, width=4):
    """Features whose means differ between two groups, a label that follows them, and the groups."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 2, rows)
    X = rng.normal(size=(rows, width)) + np.outer(group - 0.5, np.linspace(1.2, 0, width))
    return X, (X.sum(axis=1) + rng.logistic(size=rows) > 0).astype(int), group


def awkward(seed):
    """Up to five sensitive columns, with rare groups and badly scaled and repeated columns."""
    rng = np.random.default_rng(seed)
    rows, width = int(rng.choice([80, 200, 500, 2000])), int(rng.integers(2, 16))
    X = rng.normal(size=(rows, width)) @ (np.eye(width) + 0.3 * rng.normal(size=(width, width)))
    sensitive = {}
    for k in range(rng.integers(1, 6)):
        latent = X @ rng.normal(size=width) * rng.uniform(0, 1) / width**0.5 + rng.normal(size=rows)
        shares = [[0.5], [0.97], [0.5, 0.95], None][rng.integers(4)]
        scaled = latent * 10.0 ** rng.integers(-3, 4)
        sensitive[f"s{k}"] = scaled if shares is None else np.digitize(latent, np.quantile(latent, shares))
    if len(sensitive) < 5 and rng.random() < 0.2:
        sensitive["again"] = sensitive["s0"]
    y = (X @ rng.normal(size=width) * 1.5 / width**0.5 + rng.logistic(size=rows) > rng.normal()).astype(int)
    X = X * 10.0 ** rng.integers(-4, 5, width)
    if rng.random() < 0.3:
        X = np.column_stack([X, X[:, 0]])
    return (X, y, pd.DataFrame(sensitive), str(rng.choice(["margin", "probability"])), float(rng.choice([0, 1])))
