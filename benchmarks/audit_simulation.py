"""False alarms, false passes, power and coverage of the audit, on populations whose true gaps are known exactly.

python benchmarks/audit_simulation.py [alarms coverage groups strata proxies cost] [--repeats 2000] [--rows 200 2000]

Prints the audit's tables in docs/measurements.md. Each cell has its own seed, so any part can be run alone.
"""

import argparse
import time
import tracemalloc
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

import elconstraint as elc
from elconstraint.auditing.estimates import Pairs
from elconstraint.auditing.examination import Examination, Settings
from elconstraint.auditing.inputs import read_audit_data
from elconstraint.auditing.measures import BIAS
from elconstraint.auditing.predictions import read_predictions
from elconstraint.auditing.tables import bias_interval
from elconstraint.data.align import align
from elconstraint.fairness.criteria import RATES

ALPHA = 0.05
ATTRIBUTES = ("minority", "age")
DESIGNS = ("plain", "weights", "clusters")
EFFECTS = {"zero": 0.0, "large": 1.0}
HEADINGS = {
    "demographic_parity": "Dem. parity",
    "equal_opportunity": "Eq. opportunity",
    "predictive_equality": "Pred. equality",
    "equalized_odds": "Eq. odds",
    "predictive_parity": "Pred. parity",
    "accuracy_parity": "Accuracy",
    "calibration": "Calibration",
    "selection_rate": "Selection",
    "true_positive_rate": "TPR",
    "false_positive_rate": "FPR",
    "positive_predictive_value": "PPV",
    "false_omission_rate": "FOR",
    "accuracy": "Accuracy",
    BIAS: "Outcome − score",
    "ratio": "Ratio",
}


@cache
def population(attribute, effect):
    """Every kind of person, with their share. `effect` lowers a group's scores, and its outcomes by half as much."""
    if attribute == "minority":
        values, sizes, exposure = np.array([0, 1]), np.array([0.9, 0.1]), np.array([0.0, 1.0])
    else:
        values = np.arange(18, 81)
        sizes, exposure = (values - 14) * np.exp(-values / 13), (values - 38) / 30
    merit = np.linspace(-2.5, 2.5, 101)
    who, level = (each.ravel() for each in np.indices((len(values), len(merit))))
    share = sizes[who] * np.exp(-(merit[level] ** 2) / 2)
    margin, shift = 1.2 * merit[level] - 0.1, effect * exposure[who]
    return values[who], share / share.sum(), expit(margin - shift), expit(margin - shift / 2)


def draw(rng, attribute, effect, design, rows):
    """The arguments of `audit` for one sample."""
    values, share, score, chance = population(attribute, effect)
    extra = {}
    if design == "weights":
        # Positive outcomes are sampled half as often as they occur, and the weights are uneven besides.
        sampled = share * (1 - chance / 2)
        who = rng.choice(len(share), rows, p=sampled / sampled.sum())
        y = rng.random(rows) < chance[who] / (2 - chance[who])
        extra["sample_weight"] = (1 + y) * rng.lognormal(0, 0.4, rows)
    elif design == "clusters":
        # A person has one to five rows with one score, and half of the rows repeat the person's own outcome.
        person = np.arange(rows).repeat(rng.integers(1, 6, rows))[:rows]
        who = rng.choice(len(share), person[-1] + 1, p=share)[person]
        y = np.where(rng.random(rows) < 0.5, rng.random(rows)[person], rng.random(rows)) < chance[who]
        extra["clusters"] = person
    else:
        who = rng.choice(len(share), rows, p=share)
        y = rng.random(rows) < chance[who]
    if np.ptp(values[who]) == 0:  # no one of the minority was drawn, and an audit would refuse the sample
        return draw(rng, attribute, effect, design, rows)
    return {"y": y, "y_pred": score[who] > 0.5, "y_score": score[who], "sensitive_features": values[who], **extra}


def true_rates(attribute, effect, members):
    _, share, score, chance = population(attribute, effect)
    w, p, q = share[members] / share[members].sum(), score[members], chance[members]
    hit, alarm, miss, clear = w @ np.transpose([a * b for a in (p > 0.5, p <= 0.5) for b in (q, 1 - q)])
    return {
        "selection_rate": hit + alarm,
        "true_positive_rate": hit / (hit + miss),
        "false_positive_rate": alarm / (alarm + clear),
        "positive_predictive_value": hit / (hit + alarm),
        "false_omission_rate": miss / (miss + clear),
        "accuracy": hit + clear,
        BIAS: w @ (q - p),
    }


@cache
def true_contrasts(attribute, effect, column):
    """The minority beside the majority, or the oldest third beside the youngest."""
    bands = column.band(population(attribute, effect)[0])
    last, first = (true_rates(attribute, effect, bands == k) for k in (len(column.bands) - 1, 0))
    gaps = {rate: last[rate] - first[rate] for rate in RATES}
    return gaps | {BIAS: last[BIAS], "ratio": last["selection_rate"] / first["selection_rate"]}


def examine(small_sample=True, **inputs):
    """`audit` makes these same tests and intervals, and others that are not needed here."""
    aligned = align(**inputs)
    return Examination(read_audit_data(aligned, read_predictions(aligned)), Settings(small_sample=small_sample))


def alarms(exam):
    return {name: test.p_value < ALPHA for name, test in exam.tests.of_criteria.items()}


def covered(exam, attribute, effect):
    (column,), (grouping,) = exam.data.columns, exam.data.by_column
    estimates, pair = exam.estimates(grouping), Pairs(np.array([-1]), np.array([0]))
    limits = {rate: estimates[rate].gaps(pair, ALPHA) for rate in RATES}
    limits[BIAS] = bias_interval(estimates["base_rate"], exam.estimate(grouping, [BIAS])[BIAS], ALPHA)
    limits["ratio"] = estimates["selection_rate"].ratios(pair, ALPHA)
    truths = true_contrasts(attribute, effect, column)
    return {rate: low[-1] <= truths[rate] <= high[-1] for rate, (_, low, high) in limits.items()}


def shares(trial, repeats):
    return pd.DataFrame([trial() for _ in range(repeats)]).mean()


def cell(measure, attribute, gap, design, rows, repeats, small_sample=True):
    """The share of false alarms, or of intervals that cover."""
    rng = np.random.default_rng([ATTRIBUTES.index(attribute), list(EFFECTS).index(gap), DESIGNS.index(design), rows])

    def trial():
        exam = examine(small_sample, **draw(rng, attribute, EFFECTS[gap], design, rows))
        return alarms(exam) if measure == "alarms" else covered(exam, attribute, EFFECTS[gap])

    return shares(trial, repeats)


def counted(rng, rates, size):
    """Groups of this size that are selected at these rates, as counts. Outcomes agree with four decisions in five."""
    cells = [rng.multinomial(size, np.outer([1 - p, p], [1, 1]).ravel() * [0.8, 0.2, 0.2, 0.8]) for p in rates]
    group, decision, y = np.indices((len(rates), 2, 2)).reshape(3, -1)
    inputs = {"y": y, "y_pred": decision, "sensitive_features": [f"g{k}" for k in group]}
    return inputs | {"sample_weight": np.ravel(cells), "weight_type": "frequency", "favourable": 1}


def verdicts_by_groups(groups, repeats):
    """The first group is the lowest, the last the highest, and all the others lie between them."""
    rng = np.random.default_rng(groups)

    def share(low, high, size, found, between=None):
        rates = [low, *[(low + high) / 2 if between is None else between] * (groups - 2), high]
        return shares(lambda: found(elc.audit(**counted(rng, rates, size) | {"y": None})), repeats)

    def parity(verdict):
        return lambda audit: {"": audit.table.verdict.iloc[0] == verdict}

    def rule(verdict):
        """For the lowest group, which is not listed if it came out on top."""
        return lambda audit: {
            "": any(r["four_fifths"] == verdict for r in audit.records["ratios"] if r["group"] == "g0")
        }

    def when_fair():
        audit = elc.audit(**counted(rng, [0.4] * groups, 200))
        return {"Test's false alarms": (audit.table.p_value < ALPHA).mean(), "Any disparity": audit.has_disparity}

    return shares(when_fair, repeats).to_dict() | {
        "False pass, tolerance": share(0.375, 0.425, 20_000, parity("within_tolerance")).item(),
        "False pass, rule": share(0.4, 0.5, 2000, rule("passes"), between=0.48).item(),
        "False fail, rule": share(0.4, 0.5, 200, rule("fails"), between=0.5).item(),
        "Power, 10 points": share(0.35, 0.45, 1000, parity("disparity")).item(),
        "Power, ratio 0.65": share(0.325, 0.5, 1000, rule("fails")).item(),
        "Pass when equal": share(0.4, 0.4, 10_000, parity("within_tolerance")).item(),
    }


def alarms_in_strata(strata, clusters, sizes, repeats):
    """Each stratum has its own rates and a few people, of random groups. Nine rows in ten repeat their person's."""
    rng, people = np.random.default_rng([strata, clusters, sizes == "skewed"]), strata * clusters

    def trial():
        person = np.arange(people).repeat(np.ceil(rng.lognormal(1.5, float(sizes == "skewed"), people)).astype(int))
        rate, own = rng.uniform(0.1, 0.9, strata)[person // clusters], rng.random((3, people))[:, person]
        y, decision = np.where(rng.random((2, len(person))) < 0.9, own[:2], rng.random((2, len(person)))) < rate
        exam = examine(
            y=y, y_pred=decision, sensitive_features=own[2] < 0.5, strata=person // clusters, clusters=person
        )
        gap = exam.estimate(exam.data.by_column[0], ["selection_rate"])["selection_rate"].gaps(Pairs([1], [0]), ALPHA)
        return alarms(exam) | {"Gap's coverage": gap.low[0] <= 0 <= gap.high[0]}

    return shares(trial, repeats)


def coverage_by_proxy(auc, rows, repeats):
    """A fifth of the people are in the group. Decisions and outcomes depend on the group, and not on the proxy."""
    rng, distance = np.random.default_rng([round(100 * auc), rows]), 2**0.5 * ndtri(auc)

    def trial():
        member = rng.random(rows) < 0.2
        chance = expit(logit(0.2) + distance * (rng.normal(size=rows) + distance * (member - 0.5)))
        y = rng.random(rows) < np.where(member, 0.3, 0.5)
        decision = rng.random(rows) < np.where(y, np.where(member, 0.65, 0.8), np.where(member, 0.15, 0.2))
        exam = examine(y=y, y_pred=decision, sensitive_features=elc.Proxy(chance))
        found, pair = exam.estimate(exam.data.by_column[0], ["selection_rate", "true_positive_rate"]), Pairs([1], [0])
        ratio, gap = found["selection_rate"].ratios(pair, ALPHA), found["true_positive_rate"].gaps(pair, ALPHA)
        return {
            "Ratio's coverage": ratio.low[0] <= 0.6 <= ratio.high[0],
            "TPR gap's coverage": gap.low[0] <= -0.15 <= gap.high[0],
            "Regression estimate": ratio.rate[0],
            "Weighted estimate": np.divide(*found["selection_rate"].weighted[::-1]),
        }

    return shares(trial, repeats)


def cost(rows, groups, extra):
    rng = np.random.default_rng(0)
    score, names = rng.random(rows), np.array([f"g{k}" for k in range(groups)], object)
    inputs = {"y": rng.random(rows) < score, "y_pred": score > 0.5, "sensitive_features": rng.choice(names, rows)}
    extras = {"y_score": score, "sample_weight": rng.lognormal(0, 0.3, rows), "strata": rng.integers(0, 20, rows)}
    inputs |= {extra: extras[extra]} if extra in extras else {}
    seconds = []
    for _ in range(3):
        start = time.process_time()
        elc.audit(**inputs)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    elc.audit(**inputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{min(seconds):.3f} s, {peak / 1e6:.0f} MB"


def show(title, labels, keys, measure):
    """A Markdown table with a row for each key, printed as it is measured."""
    print(f"\n{title}\n")
    for number, key in enumerate(keys):
        found = dict(measure(*key))
        if not number:
            print("|", " | ".join([*labels, *(HEADINGS.get(name, name) for name in found)]), "|")
            print("| --- " * (len(labels) + len(found)) + "|")
        figures = [each if isinstance(each, str) else f"{100 * each:.1f}" for each in found.values()]
        print(
            "|",
            " | ".join([*(f"{each:,}" if isinstance(each, int) else str(each) for each in key), *figures]),
            "|",
            flush=True,
        )


def main():
    parts = ["alarms", "coverage", "groups", "strata", "proxies", "cost"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2000, 20000])
    parser.add_argument("--plain", action="store_true", help="the paper's χ², with no small-sample correction")
    options = parser.parse_args()
    repeats, samples = options.repeats, list(product(options.rows, ATTRIBUTES, DESIGNS))

    def false_alarms(rows, attribute, design):
        return cell("alarms", attribute, "zero", design, rows, repeats, not options.plain)

    def coverage(rows, attribute, design):
        zero, large = (
            100 * cell("coverage", attribute, gap, design, rows, repeats, not options.plain) for gap in EFFECTS
        )
        return {name: f"{zero[name]:.1f} / {large[name]:.1f}" for name in zero.index}

    tables = {
        "alarms": (["Rows", "Attribute", "Design"], samples, false_alarms),
        "coverage": (["Rows", "Attribute", "Design"], samples, coverage),
        "groups": (["Groups"], [(2,), (5,), (20,)], partial(verdicts_by_groups, repeats=repeats)),
        "strata": (
            ["Strata", "Clusters in each", "Their sizes"],
            [(30, 2, "equal"), (30, 2, "skewed"), (100, 2, "skewed"), (30, 4, "skewed"), (30, 8, "skewed")],
            partial(alarms_in_strata, repeats=repeats),
        ),
        "proxies": (["AUC", "Rows"], product([0.75, 0.9], [2000, 20_000]), partial(coverage_by_proxy, repeats=repeats)),
        "cost": (
            ["Rows", "Given"],
            product([100_000, 1_000_000], ["decisions", "y_score", "sample_weight", "strata"]),
            lambda rows, extra: {f"{groups} groups": cost(rows, groups, extra) for groups in (2, 200)},
        ),
    }
    for part in options.parts:
        show(part.capitalize(), *tables[part])


if __name__ == "__main__":
    main()
