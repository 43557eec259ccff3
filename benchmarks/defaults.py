"""What the default constraint, the targets and `held_out` do on real data. It prints Markdown tables.

python benchmarks/defaults.py DATA_FOLDER [default] [targets] [held_out] [stability] [adult]
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score

import elconstraint as elc

STATES = ("KY", "NM", "OR", "PA", "VT")
CLASSES = {
    "demographic_parity": [(0, 1)],
    "equal_opportunity": [(1,)],
    "predictive_equality": [(0,)],
    "equalized_odds": [(0,), (1,)],
}
AGE_BANDS = ["under 25", "25 to 61", "62 and over"]


class Case(NamedTuple):
    name: str
    X: pd.DataFrame
    y: pd.Series
    groups: pd.DataFrame
    options: dict[str, Any]

    def rows(self, chosen: np.ndarray) -> "Case":
        return self._replace(X=self.X.iloc[chosen], y=self.y.iloc[chosen], groups=self.groups.iloc[chosen])

    def problem(self, **more: Any) -> elc.Problem:
        return elc.Problem(self.X, self.y, sensitive_features=self.groups, **self.options, **more)


@cache
def table(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(sys.argv[1], name))


def adult(name: str, sensitive: list[str]) -> Case:
    rows = table(name).drop(columns="fnlwgt")
    groups = rows.assign(age=pd.cut(rows.age, [0, 24, 61, 200], labels=AGE_BANDS))[sensitive]
    X = rows.drop(columns=["income", *sensitive])
    return Case(f"Adult, {' + '.join(sensitive)}", X, (rows.income == ">50K").astype(int), groups, {})


def cases() -> Iterator[Case]:
    for sensitive in (["sex"], ["race"], ["age"], ["sex", "race", "age"]):
        yield adult("adult_train.csv.gz", sensitive)
    compas = table("compas.csv").drop(columns="decile_score")
    for name in ("race", "sex"):
        yield Case(
            f"COMPAS, {name}", compas.drop(columns=[name, "two_year_recid"]), compas.two_year_recid, compas[[name]], {}
        )
    credit = elc.german_credit()
    groups = credit[["sex"]].assign(age=np.where(credit.age > 25, "over 25", "up to 25"))
    X = credit.drop(columns=["credit", "sex", "age", "personal_status"])
    yield Case("German credit, sex + age", X, (credit.credit == "good").astype(int), groups, {})
    for state in STATES:
        rows = table("acs_income.csv.gz").query("state == @state")
        X, codes = rows[["AGEP", "SCHL", "WKHP", "COW", "MAR", "OCCP", "RELP"]], ["COW", "MAR", "OCCP", "RELP"]
        for name in ("sex", "race"):
            yield Case(f"ACS {state}, {name}", X, rows.income_over_50k, rows[[name]], {"categorical": codes})


def compared(groups: pd.DataFrame, fewest: int) -> pd.DataFrame:
    """Groups of under `fewest` rows become unknown."""
    return groups.apply(lambda s: s.astype(object).where(s.astype(object).map(s.value_counts()) >= fewest))


def p_value(case: Case, decided: np.ndarray, criterion: str) -> float:
    """From the decisions alone, by the public test."""
    chosen = (case.y.isin(each).to_numpy() for each in CLASSES[criterion])
    tests = [elc.covariance_test(decided[rows], compared(case.groups[rows], 10)) for rows in chosen]
    return chi2.sf(sum(test.statistic for test in tests), sum(test.df for test in tests))


def rates(case: Case, decided: np.ndarray, fewest: int = 10) -> list[pd.Series]:
    by_row = pd.Series(decided, case.groups.index)
    return [by_row.groupby(column).mean() for _, column in compared(case.groups, fewest).items()]


def gap(case: Case, decided: np.ndarray, fewest: int = 10) -> float:
    return max((np.ptp(each) for each in rates(case, decided, fewest) if len(each) > 1), default=np.nan)


def show(*cells: object, heading: bool = False) -> None:
    print(f"| {' | '.join(map(str, cells))} |" + ("\n|" + " --- |" * len(cells)) * heading, flush=True)


def default() -> None:
    show("Data", "Constant", "Unconstrained", *(name.replace("_", " ") for name in CLASSES), heading=True)
    fits, passed, binding = 0, 0, []
    for case in cases():
        problem, cells = case.problem(), []
        for criterion in CLASSES:
            result = problem.with_constraints(elc.EmpiricalLikelihood(0.05, criterion)).solve()
            decided = result.predict(case.X)
            p, slack = p_value(case, decided, criterion), result.termination == "optimal"
            fits, passed, binding = fits + 1, passed + (p >= 0.05), binding + [p] * (not slack)
            mark = " s" if slack else " r" * any(step.stage == "retreat" for step in result.trace)
            cells.append(f"{(decided == case.y).mean():.3f}, {decided.mean():.0%}, p {p:.2f}{mark}")
        free = problem.with_constraints([]).solve().predict(case.X)
        show(
            case.name,
            f"{max(case.y.mean(), 1 - case.y.mean()):.3f}",
            f"{(free == case.y).mean():.3f}, {free.mean():.0%}",
            *cells,
        )
    print(f"\nOf {fits} fits, {passed} pass. Of {len(binding)} that bind, {np.less(binding, 0.2).sum()} have p < 0.2.")


def targets() -> None:
    show(
        "Data",
        "Smallest group",
        "Gap under TargetGap(0.02)",
        "Accuracy",
        "Ratio under TargetRatio(0.9)",
        "Accuracy",
        heading=True,
    )
    for case in cases():
        problem, cells = case.problem(), []
        for target in (elc.TargetGap(0.02), elc.TargetRatio(0.9)):
            result = problem.with_constraints(target).solve()
            decided = result.predict(case.X)
            ratio = min(each.min() / each.max() if each.any() else 1 for each in rates(case, decided))
            found = f"{gap(case, decided):.4f}" if target.level < 0.5 else f"{ratio:.3f}"
            cells += [found + " s" * (result.termination == "optimal"), f"{(decided == case.y).mean():.3f}"]
        show(case.name, min(s.value_counts().min() for _, s in compared(case.groups, 10).items()), *cells)


def held_out() -> None:
    show("Data", "Gap: none", "default", "held out", "Accuracy: none", "default", "held out", "Time", heading=True)
    for case in cases():
        found = []
        for seed in range(5):
            order, cut = np.random.default_rng(seed).permutation(len(case.y)), round(0.6 * len(case.y))
            problem, test = case.rows(order[:cut]).problem(), case.rows(order[cut:])
            for rule in ([], elc.EmpiricalLikelihood(), elc.EmpiricalLikelihood(held_out=True)):
                result = problem.with_constraints(rule).solve()
                decided = result.predict(test.X)
                fewest = 300 if min(s.value_counts().iloc[1] for _, s in test.groups.items()) >= 300 else 20
                found.append([gap(test, decided, fewest), (decided == test.y).mean(), result.seconds])
        gaps, accuracies, seconds = np.reshape(found, (5, 3, 3)).mean(axis=0).T
        show(case.name, *(f"{each:.3f}" for each in [*gaps, *accuracies]), f"{seconds[2] / seconds[1]:.1f}")


def stability() -> None:
    show("Data", "A column times 1,000", "Rows shuffled", "5 rows to a new group", "1 row blank", heading=True)
    for case in cases():
        order, first = np.random.default_rng(0).permutation(len(case.y)), case.groups.columns[0]
        number = case.X.select_dtypes("number").columns[0]

        def moved(rows: np.ndarray, group: str | None, case: Case = case, first: str = first) -> Case:
            column = case.groups[first].astype(object)
            column.iloc[rows] = group
            return case._replace(groups=case.groups.assign(**{first: column}))

        scaled = case._replace(X=case.X.assign(**{number: 1000 * case.X[number]}))
        before = case.problem().solve().predict(case.X)
        changes = [
            (scaled, scaled.X),
            *((c, case.X) for c in (case.rows(order), moved(order[:5], "new"), moved(order[:1], None))),
        ]
        show(case.name, *(f"{(each.problem().solve().predict(X) != before).mean():.2%}" for each, X in changes))


def on_adult() -> None:
    train, test = (adult(f"adult_{part}.csv.gz", ["sex"]) for part in ("train", "test"))
    show(
        "Constraint",
        "Accuracy",
        "AUC",
        "Selection ratio",
        "Gap in selection",
        "in true positives",
        "in false positives",
        heading=True,
    )
    el = elc.EmpiricalLikelihood
    for name, options in {
        "none": {"constraints": []},
        "the default: EL on decisions": {},
        "EL, probability": {"constraints": el(score="probability")},
        "EL, margin": {"constraints": el(score="margin")},
        "EL, equal opportunity": {"constraints": el(criterion="equal_opportunity")},
        "EL, equalized odds": {"constraints": el(criterion="equalized_odds")},
        "`TargetGap(0.05)`": {"constraints": elc.TargetGap(0.05)},
        "`TargetRatio(0.8)`": {"constraints": elc.TargetRatio(0.8)},
        "`CertifiedGap(0.05)`": {"constraints": elc.CertifiedGap(0.05)},
        "`CertifiedRatio(0.8)`": {"constraints": elc.CertifiedRatio(0.8)},
        "`CovarianceThreshold(0)`": {"constraints": elc.CovarianceThreshold(0)},
        "`LossBudget(0.05)`": {"constraints": elc.LossBudget(0.05)},
        "`GroupPenalty(1)`": {"penalties": elc.GroupPenalty(1)},
        "`IndividualPenalty(0.01)`": {"penalties": elc.IndividualPenalty(0.01)},
    }.items():
        result = train.problem(**options).solve()
        decided, auc = result.predict(test.X), roc_auc_score(test.y, result.decision_function(test.X))
        (selected,) = rates(test, decided)
        gaps = [
            gap(test.rows(rows), decided[rows])
            for rows in (np.flatnonzero(test.y.isin(c)) for c in ((0, 1), (1,), (0,)))
        ]
        show(
            name,
            f"{(decided == test.y).mean():.3f}",
            f"{auc:.3f}",
            f"{selected.min() / selected.max():.2f}",
            *(f"{each:.3f}" for each in gaps),
        )


JOBS = {"default": default, "targets": targets, "held_out": held_out, "stability": stability, "adult": on_adult}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for job in sys.argv[2:] or JOBS:
        print(f"\n### {job}\n")
        JOBS[job]()
