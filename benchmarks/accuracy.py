"""Held-out accuracy and time beside fair methods over LightGBM: the measurements behind docs/accuracy.md.

curves  ranking and cost without a constraint, on Adult
adult   demographic parity by sex, on Adult's own test file
states  five ACS states, under demographic parity and equalized odds, at ExponentiatedGradient's gap
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from frontier import accuracy_at, adult, make_task
from joblib import Memory
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import elconstraint as elc

STATES = ["KY", "OR", "LA", "CT", "OK"]  # the five nearest to 20,000 rows
PARITY, ODDS = "demographic_parity", "equalized_odds"
TARGET_GAPS = (0.08, 0.06, 0.04, 0.03, 0.02, 0.01, 0.005, 0.002)


def booster():
    return LGBMClassifier(n_jobs=1, random_state=0, verbose=-1)


def with_categories(task):
    """LightGBM reads text only as pandas categories."""
    both = pd.concat([task.train, task.test]).drop(columns="s").select_dtypes(exclude="number")
    kinds = {name: pd.CategoricalDtype(sorted(both[name].dropna().unique())) for name in both}
    return task._replace(train=task.train.astype(kinds), test=task.test.astype(kinds))


def states(folder, names):
    people = pd.read_csv(folder / "acs_income.csv.gz").drop(columns=["SEX", "RAC1P", "race", "married"])
    for name in names:
        rows = people[people["state"] == name].drop(columns="state")
        rows = rows.astype(dict.fromkeys(["COW", "MAR", "OCCP", "POBP", "RELP"], "category"))
        yield make_task(name, rows, "income_over_50k", "sex")


def features(table):
    return table.drop(columns=["y", "s"])


def judged(chance, test, criterion):
    """The accuracy and gap that decisions have on average, where `chance` is each row's of being selected."""
    chance, y = pd.Series(np.asarray(chance, dtype=float), test.index), test["y"]
    sets = [y >= 0] if criterion == PARITY else [y == 0, y == 1]
    gap = max(np.ptp(chance[rows].groupby(test["s"]).mean()) for rows in sets)
    return {"accuracy": 1 - (chance - y).abs().mean(), "gap": gap}


# Each method fits the training rows, and returns the function that gives the test rows' chances.


def lightgbm(train, criterion):
    model = booster().fit(features(train), train["y"])
    return lambda test: model.predict(features(test))


def exponentiated_gradient(train, criterion):
    from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient

    # Its bound is on each group's distance from everyone, so this allows a gap of about 0.01.
    moment = (DemographicParity if criterion == PARITY else EqualizedOdds)(difference_bound=0.005)
    model = ExponentiatedGradient(booster(), moment).fit(features(train), train["y"], sensitive_features=train["s"])
    return lambda test: sum(w * model.predictors_[k].predict(features(test)) for k, w in model.weights_.items())


def threshold_optimizer(train, criterion):
    """It needs each row's group to predict."""
    from fairlearn.postprocessing import ThresholdOptimizer

    first, second = train_test_split(train, test_size=0.3, random_state=0)
    model = ThresholdOptimizer(estimator=booster().fit(features(first), first["y"]), constraints=criterion, prefit=True)
    model.fit(features(second), second["y"], sensitive_features=second["s"])
    return lambda test: np.mean(
        [model.predict(features(test), sensitive_features=test["s"], random_state=seed) for seed in range(10)], axis=0
    )


def oxonfair(train, criterion):
    """With inferred groups, so that it too predicts without them."""
    from oxonfair import DataDict, FairPredictor
    from oxonfair import group_metrics as metrics

    first, second = train_test_split(train.assign(s=pd.factorize(train["s"])[0]), test_size=0.3, random_state=0)
    outcome, group = (booster().fit(features(first), first[column]) for column in ("y", "s"))
    model = FairPredictor(outcome, DataDict(second["y"], features(second), second["s"]), inferred_groups=group)
    model.fit(metrics.accuracy, metrics.demographic_parity if criterion == PARITY else metrics.equalized_odds_max, 0.01)
    return lambda test: model.predict(DataDict(test["y"], features(test), None))


def linear(train, criterion, **options):
    model = elc.FairLogisticRegression(criterion=criterion, **options)
    return model.fit(features(train), train["y"], sensitive_features=train["s"]).predict


def shapes(train, criterion):
    return linear(train, criterion, shapes=True)


def fair_classifier(train, criterion, **options):
    model = elc.FairClassifier(booster(), criterion=criterion, **options)
    return model.fit(features(train), train["y"], sensitive_features=train["s"]).predict


PEERS = [lightgbm, exponentiated_gradient, threshold_optimizer, oxonfair]
OURS = [linear, shapes, fair_classifier]


def measure(method, task, criterion):
    began = time.process_time()
    predict = method(task.train, criterion)
    seconds = time.process_time() - began
    return {"method": method.__name__, **judged(predict(task.test), task.test, criterion), "seconds": seconds}


def all_methods(task, criterion, options):
    fair_classifier(task.train[:2000], criterion)  # imports are no part of a fit
    peers = [Memory(options.cache, verbose=0).cache(measure)(method, task, criterion) for method in PEERS]
    return pd.DataFrame([*peers, *(measure(method, task, criterion) for method in OURS)]).set_index("method")


def accuracy_at_gap(gap, task, criterion):
    """FairClassifier's, along ever smaller target gaps. If none comes down to `gap`, that of the smallest."""
    path = []
    for target in TARGET_GAPS:
        predict = fair_classifier(task.train, PARITY, constraints=elc.TargetGap(target, criterion))
        path.append(judged(predict(task.test), task.test, criterion))
        if path[-1]["gap"] <= gap:
            return accuracy_at(gap, *pd.DataFrame(path)[["gap", "accuracy"]].to_numpy().T), True
    return path[-1]["accuracy"], False


def curves_part(options):
    task, rows = with_categories(adult(options.data, "sex")), {}
    models = {
        "LightGBM": booster(),
        "linear": elc.FairLogisticRegression(0),
        "shapes": elc.FairLogisticRegression(0, shapes=True),
    }
    for name, model in models.items():
        times = []
        for _ in range(7):
            began = time.process_time()
            model.fit(features(task.train), task.train["y"])
            times.append(time.process_time() - began)
        auc = roc_auc_score(task.test["y"], model.predict_proba(features(task.test))[:, 1])
        rows[name] = {"auc": auc, "seconds": min(times)}
    return pd.DataFrame(rows).T


def adult_part(options):
    return all_methods(with_categories(adult(options.data, "sex")), PARITY, options)


def states_part(options):
    tables, leads = {}, {}
    for task in states(options.data, options.states):
        for criterion in (PARITY, ODDS):
            table = tables[criterion, task.name] = all_methods(task, criterion, options)
            theirs = table.loc["exponentiated_gradient"]
            accuracy, reached = accuracy_at_gap(theirs["gap"], task, criterion)
            share = table.loc["fair_classifier", "seconds"] / theirs["seconds"]
            lead = {"gap": theirs["gap"], "lead": accuracy - theirs["accuracy"], "reached": reached, "time": share}
            leads[criterion, task.name] = lead
    at_gap = pd.DataFrame.from_dict(leads, orient="index").sort_index()
    print("FairClassifier's lead in accuracy at ExponentiatedGradient's gap, and its share of that method's time")
    print(at_gap.to_string(float_format="{:.4f}".format), at_gap.groupby(level=0).mean().round(4), sep="\n", end="\n\n")
    return pd.concat(tables).groupby(level=[0, 2], sort=False).mean()


def main(arguments=None):
    parts = {"curves": curves_part, "adult": adult_part, "states": states_part}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of acs_income.csv.gz and Adult's two files")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--states", nargs="+", default=STATES)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' figures from one run to the next")
    options = parser.parse_args(arguments)
    for name in [options.only] if options.only else parts:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", elc.DataWarning)  # a rare category can miss the training rows
            warnings.simplefilter("ignore", elc.FairnessWarning)
            warnings.filterwarnings("ignore", module="fairlearn")  # its own use of pandas
            print(name, parts[name](options).to_string(float_format="{:.4f}".format), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
