"""Held-out accuracy against gap on real data: the measurements behind docs/choosing.md.

rival   one linear model against fairlearn's randomised ExponentiatedGradient, at equal gap
scores  score="decision" against score="probability", with times
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elconstraint as elc

STATES = ["DE", "NE", "NV", "KY", "MO"]  # the paper's states that the file has in full
RIVAL_BOUNDS = (0.002, 0.01, 0.03)
SCORES = ["probability", "decision"]
PATHS = {"probability": "zafar_probability", "decision": "target_gap"}  # those that span every gap


class Task(NamedTuple):
    """Both tables have the label in `y` and the sensitive column in `s`, which no model sees."""

    name: str
    train: pd.DataFrame
    test: pd.DataFrame

    def compare(self, **arguments):
        return elc.compare(self.train, "y", sensitive_features="s", test=self.test, **arguments)


def make_task(name, table, label, sensitive, seed=0):
    table = table.rename(columns={label: "y", sensitive: "s"})
    return Task(f"{name}, {sensitive}", *train_test_split(table, test_size=0.3, stratify=table["y"], random_state=seed))


def adult(folder, sensitive):
    sides = [pd.read_csv(folder / f"adult_{side}.csv.gz") for side in ("train", "test")]
    sides = [t.assign(y=(t["income"] == ">50K") * 1).drop(columns="income") for t in sides]
    return Task(f"Adult, {sensitive}", *(side.rename(columns={sensitive: "s"}) for side in sides))


def compas(folder, sensitive, seed=0):
    table = pd.read_csv(folder / "compas.csv").query("race in ['African-American', 'Caucasian']")
    return make_task("COMPAS", table.drop(columns="decile_score"), "two_year_recid", sensitive, seed)


def german(sensitive, seed):
    table = elc.german_credit().drop(columns="personal_status")
    return make_task("German", table, "credit", sensitive, seed)


def acs(folder, states=None):
    """Occupations go by their hundreds and birthplace is home or abroad, which keeps the rival's fits short."""
    people = pd.read_csv(folder / "acs_income.csv.gz").drop(columns=["SEX", "RAC1P", "MAR"])
    people = people[people["state"].isin(states)] if states else people
    people = people.assign(OCCP=people["OCCP"] // 100, POBP=(people["POBP"] > 56) * 1)
    for state, rows in people.groupby("state"):
        rows = rows.drop(columns="state").astype(dict.fromkeys(["COW", "OCCP", "RELP"], "category"))
        yield make_task(f"ACS {state}", rows, "income_over_50k", "sex")


def exponentiated_gradient(task, criterion):
    """For each bound, the accuracy and gap that its random decisions have on average, and its CPU seconds."""
    from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient

    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=0,
    )
    X = encoder.fit_transform(task.train.drop(columns=["y", "s"]))
    X_test, y = encoder.transform(task.test), task.test["y"]
    parity = criterion == "demographic_parity"
    for bound in RIVAL_BOUNDS:
        began = time.process_time()
        moment = (DemographicParity if parity else EqualizedOdds)(difference_bound=bound)
        rival = ExponentiatedGradient(LogisticRegression(solver="newton-cholesky"), moment)
        rival.fit(X, task.train["y"], sensitive_features=task.train["s"])
        seconds = time.process_time() - began
        chance = pd.Series(sum(w * rival.predictors_[k].predict(X_test) for k, w in rival.weights_.items()), y.index)
        sets = [y >= 0] if parity else [y == 0, y == 1]
        gap = max(np.ptp(chance[rows].groupby(task.test["s"]).mean()) for rows in sets)
        yield {"bound": bound, "gap": gap, "accuracy": 1 - (chance - y).abs().mean(), "seconds": seconds}


def accuracy_at(gap, gaps, accuracies):
    """Where a path, from its loosest point on, first comes down to `gap`. NaN if it never does.

    Taking the best of all points under the gap would pick up the test rows' noise in our favour.
    """
    reached = np.flatnonzero(gaps <= gap)
    if not len(reached):
        return np.nan
    ends = [reached[0], max(reached[0] - 1, 0)]
    return np.interp(gap, gaps[ends], accuracies[ends])


def rival(options):
    tasks = [compas(options.data, "race")]
    if not options.quick:
        tasks = [adult(options.data, "sex"), *tasks, *acs(options.data, STATES)]
    figure, rows = Figure((1 + 3.3 * 4, 11), layout="constrained"), []
    axes = list(figure.subplots(4, 4).flat)
    for half, criterion in enumerate(["demographic_parity", "equalized_odds"][: 1 if options.quick else 2]):
        for task, ax in zip(tasks, axes[8 * half :], strict=False):
            comparison = task.compare(criterion=criterion, score=SCORES)
            theirs, table = pd.DataFrame(exponentiated_gradient(task, criterion)), comparison.table
            for score in SCORES:
                path = table[table["method"].isin(["unconstrained", PATHS[score]]) & (table["status"] == "ok")]
                path = path.sort_values("level", ascending=False, na_position="first")
                curve = path[comparison.gap].to_numpy(), path["accuracy"].to_numpy()
                theirs[score] = [accuracy_at(gap, *curve) for gap in theirs["gap"]] - theirs["accuracy"]
            ours = table[table["method"] != "unconstrained"]
            extremes = {"our least gap": ours[comparison.gap].min(), "failed": (ours["status"] != "ok").sum()}
            rows.append(theirs.assign(criterion=criterion, data=task.name, **extremes))
            comparison.plot(ax).set(title=task.name, xlabel=f"{criterion.replace('_', ' ')} gap")
            ax.plot(theirs["gap"], theirs["accuracy"], "X", color="#009E73", label="ExponentiatedGradient", zorder=5)
            ax.get_legend().remove()
    for ax in axes:
        ax.set_axis_on() if ax.lines else ax.set_axis_off()
    axes[7].legend(*axes[0].get_legend_handles_labels(), loc="center")
    figure.savefig(options.pictures / "frontier.png", dpi=80)
    table = pd.concat(rows).set_index(["criterion", "data", "bound"])
    print("ExponentiatedGradient's gap, accuracy and seconds, then our accuracy minus its own at that gap")
    print(table.to_string(float_format="{:.4f}".format, na_rep="not reached"), end="\n\n")
    for criterion, leads in table[SCORES].groupby("criterion"):
        for score, lead in leads.items():
            print(
                f"{criterion}, {score}: reaches the gap in {lead.count()} of {len(lead)}; "
                f"there, ahead in {(lead >= 0).sum()}, by {lead.mean():+.4f} on average and {lead.min():+.4f} at worst"
            )
    return table


def one_fit(task, score):
    began = time.process_time()
    constraint = elc.EmpiricalLikelihood(0.05, score=score)
    elc.Problem(task.train, "y", sensitive_features="s", constraints=constraint).solve()
    return time.process_time() - began


def scores(options):
    seeds = range(1 if options.quick else 20)
    families = [
        *([german(sensitive, seed) for seed in seeds] for sensitive in ("sex", "age")),
        *([compas(options.data, sensitive, seed) for seed in seeds] for sensitive in ("race", "sex")),
    ]
    if not options.quick:
        families += [[adult(options.data, sensitive)] for sensitive in ("sex", "race")]
        families.append(task._replace(name="ACS states, sex") for task in acs(options.data))
    rows = []
    for task in (task for family in families for task in family):
        table = task.compare(score=SCORES, alphas=0.05, thresholds=[]).table.set_index("method")
        row = {("", "data"): task.name, ("gap", "none"): table["dp_gap"].iloc[0]}
        row |= {("gap", score): table["dp_gap"][f"el_{score}"] for score in SCORES}
        row["accuracy", "none"] = table["accuracy"].iloc[0]
        row |= {("accuracy", score): table["accuracy"][f"el_{score}"] for score in SCORES}
        row |= {("CPU seconds", score): one_fit(task, score) for score in SCORES}
        row["share of fits", "failed"] = (table["status"][1:] != "ok").mean()
        row["share of fits", "decision fairer"] = row["gap", "decision"] < row["gap", "probability"]
        rows.append(row)
    runs = pd.DataFrame(rows, columns=pd.MultiIndex.from_tuples(rows[0]))
    table = runs.groupby(("", "data"), sort=False).mean().rename_axis(None)
    print(f"EL at α = 0.05 for demographic parity: means over {len(seeds)} splits, or over the states")
    print(table.to_string(float_format="{:.4f}".format))
    return table


def main(arguments=None):
    parts = {part.__name__: part for part in (rival, scores)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of compas.csv, acs_income.csv.gz and Adult's two files")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--pictures", type=Path, default=Path(), help="the folder for frontier.png")
    parser.add_argument("--quick", action="store_true", help="the small data only, to see that it runs")
    options, tables = parser.parse_args(arguments), {}
    for name in [options.only] if options.only else parts:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", elc.DataWarning)  # a rare category can miss the training rows
            warnings.simplefilter("ignore", elc.FairnessWarning)  # the tables show what COMPAS loses
            warnings.filterwarnings("ignore", module="fairlearn")  # its own use of pandas
            tables[name] = parts[name](options)
        print()
    return tables


if __name__ == "__main__":
    main()
