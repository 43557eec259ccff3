"""The benchmark's data: real tables from a folder, and generated shapes."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elconstraint as elc

DATA = Path(os.environ.get("ELCONSTRAINT_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
ACS_CODES = ["COW", "SCHL", "MAR", "OCCP", "POBP", "RELP"]


def adult(part="train"):
    table = pd.read_csv(DATA / f"adult_{part}.csv.gz")
    return table.drop(columns=["income", "sex"]), table["income"] == ">50K", table["sex"]


def german():
    table = elc.german_credit()
    return (table.drop(columns=["credit", "sex", "age", "personal_status"]), table["credit"] == "good", table["sex"])


def acs():
    table = pd.read_csv(DATA / "acs_income.csv.gz")
    X = table[["AGEP", "WKHP"]].join(table[ACS_CODES].fillna(0).astype(int).astype("category"))
    return X, table["income_over_50k"] == 1, table["sex"]


def one_hot(X, as_sparse):
    numeric = list(X.select_dtypes("number"))
    steps = [("numbers", StandardScaler(), numeric)]
    encoder = OneHotEncoder(sparse_output=as_sparse)
    return ColumnTransformer(steps, remainder=encoder, sparse_threshold=float(as_sparse)).fit_transform(X)


def _outcome(X, rng, groups):
    """A label and groups that both follow the features, so that the constraint binds."""
    signal, other = (X @ rng.normal(size=X.shape[1]).astype(X.dtype) for _ in range(2))
    signal, other = ((v - v.mean()) / v.std() for v in (signal, other))
    latent = 0.5 * signal + other + rng.normal(size=len(signal))
    group = np.searchsorted(np.quantile(latent, np.arange(1, groups) / groups), latent)
    return 2 * signal + rng.logistic(size=len(signal)) > 0.5, group


def dense(rows, width, dtype=float, groups=2, seed=0):
    """Neighbouring columns have a correlation of 0.7."""
    rng = np.random.default_rng(0)
    X = np.random.default_rng(seed + 1).standard_normal((rows, width), dtype)
    for part in np.array_split(X, 1 + rows // 2000):
        for j in range(1, width):
            part[:, j] = 0.7 * part[:, j - 1] + 0.51**0.5 * part[:, j]
    return X, *_outcome(X, rng, groups)


def bag_of_words(rows, width, per_row=20):
    """Some columns are far commoner than others, as words are."""
    rng = np.random.default_rng(0)
    columns = (width * rng.random(rows * per_row) ** 2).astype(np.int32)
    starts = np.arange(0, len(columns) + 1, per_row, dtype=np.int32)
    X = sparse.csr_matrix((rng.exponential(size=len(columns)), columns, starts), shape=(rows, width))
    X.sum_duplicates()
    return X, *_outcome(X, rng, 2)


def categories(rows, columns):
    rng = np.random.default_rng(0)
    levels = {f"c{j}": rng.zipf(1.5, rows).clip(max=3 + 2 * j).astype(str) for j in range(columns)}
    X = pd.DataFrame(levels).assign(x=rng.normal(size=rows))
    return X, *_outcome(one_hot(X, True), rng, 2)


def amounts(rows, width):
    """Correlated log-normal columns, as bills and payments are, with two sensitive ones."""
    rng = np.random.default_rng(0)
    logs = 0.8 * rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, width))
    y, sex = _outcome(logs, rng, 2)
    age = (40 + 3 * logs[:, 0] + 10 * rng.normal(size=rows)).clip(18, 90).round()
    return pd.DataFrame(1000 * np.exp(1.5 * logs)).add_prefix("x"), y, pd.DataFrame({"sex": sex, "age": age})


def many_levels(rows, levels):
    """A postcode, each with at least five rows, beside ten numbers."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.append(np.arange(5 * levels) % levels, levels * rng.random(rows - 5 * levels) ** 3))
    X = pd.DataFrame(dense(rows, 10)[0]).add_prefix("x")
    effects = rng.normal(size=(levels, 3))[codes.astype(int)]
    return X.assign(postcode=pd.Series(codes.astype(int)).map("P{}".format)), *_outcome(np.c_[X, effects], rng, 2)


def many_groups(rows, groups, columns=1):
    """Twenty features, whose means differ between the groups of each sensitive column along three directions."""
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(rows, 20)), rng.integers(0, groups, (columns, rows))
    weights = rng.normal(size=20)
    for code in codes:
        X += (rng.normal(size=(groups, 3)) @ (rng.normal(size=(3, 20)) + weights) * 0.2 / columns**0.5)[code]
    y = (X - X.mean(axis=0)) @ weights / 3 + rng.logistic(size=rows) > 0
    return X, y, pd.DataFrame(codes.T.astype(str)).add_prefix("s")


def loans(rows):
    """Eight numbers, one with gaps, four categories, three groups, and an outcome that is not linear in them."""
    rng = np.random.default_rng(rows)
    group = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    z = rng.normal(size=(8, rows)) - np.outer(np.linspace(0.5, 0, 8), group)
    table = pd.DataFrame({"income": np.exp(10 + z[0] / 2).round(), "debt": np.exp(8 - z[1]).round()})
    table = table.assign(**{f"ratio_{j}": z[j].round(3) for j in range(2, 8)})
    table["ratio_7"] = table["ratio_7"].mask(rng.random(rows) < 0.1)
    margin = np.tanh(z[0]) + z[1] / 2 - z[2] ** 2 / 3 + z[6] + rng.logistic(size=rows)
    for name, levels in {"purpose": 6, "region": 12, "employer": 40, "branch": 100}.items():
        codes = (levels * rng.random(rows) ** 2).astype(int)
        table[name], margin = np.char.add(name[0], codes.astype(str)), margin + np.sin(codes) / 3
    return table.assign(group=np.array(["a", "b", "c"])[group], repaid=(margin > -0.5).astype(int))
