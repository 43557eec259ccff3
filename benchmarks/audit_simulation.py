"""False alarms and interval coverage of the audit, on populations whose true gaps are known exactly.

python benchmarks/audit_simulation.py [--repeats 2000] [--rows 200 2000 20000]

Prints the tables in docs/audit.md. Each cell has its own seed, so any part can be run alone.
"""

import argparse
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from tqdm import tqdm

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
        values, shares, exposure = np.array([0, 1]), np.array([0.9, 0.1]), np.array([0.0, 1.0])
    else:
        values = np.arange(18, 81)
        shares, exposure = (values - 14) * np.exp(-values / 13), (values - 38) / 30
    merit = np.linspace(-2.5, 2.5, 101)
    who, level = (each.ravel() for each in np.indices((len(values), len(merit))))
    share = shares[who] * np.exp(-(merit[level] ** 2) / 2)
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


def trial(rng, attribute, effect, design, rows, small_sample):
    exam = examine(small_sample, **draw(rng, attribute, effect, design, rows))
    (column,), (grouping,) = exam.data.columns, exam.data.by_column
    estimates, pair = exam.estimates(grouping), Pairs(np.array([-1]), np.array([0]))
    limits = {rate: estimates[rate].gaps(pair, ALPHA) for rate in RATES}
    limits[BIAS] = bias_interval(estimates["base_rate"], exam.estimate(grouping, [BIAS])[BIAS], ALPHA)
    limits["ratio"] = estimates["selection_rate"].ratios(pair, ALPHA)
    truths = true_contrasts(attribute, effect, column)
    outcomes = {("coverage", rate): low[-1] <= truths[rate] <= high[-1] for rate, (_, low, high) in limits.items()}
    if not effect:
        outcomes |= {("false alarms", name): test.p_value < ALPHA for name, test in exam.tests.of_criteria.items()}
    return outcomes


def cell(attribute, gap, design, rows, repeats, small_sample=True):
    rng = np.random.default_rng([ATTRIBUTES.index(attribute), list(EFFECTS).index(gap), DESIGNS.index(design), rows])
    trials = [trial(rng, attribute, EFFECTS[gap], design, rows, small_sample) for _ in range(repeats)]
    return pd.Series(pd.DataFrame(trials).mean().to_dict())


def on_target(measure, rows, share):
    if measure == "coverage":
        return 0.935 <= round(share, 4) <= (0.965 if rows >= 2000 else 1)
    return 0.035 <= round(share, 4) <= 0.065


def markdown(results, measure):
    """A row for each sample size, attribute and design. Zero and large gaps share a cell; a miss is bold."""
    names = [name for kind, name in next(iter(results.values())).index if kind == measure]
    lines = [["Rows", "Attribute", "Design", *(HEADINGS[name] for name in names)], ["---"] * (3 + len(names))]
    for rows, attribute, design in dict.fromkeys(key[:3] for key in results):
        gaps = EFFECTS if measure == "coverage" else ["zero"]
        shares = [[results[rows, attribute, design, gap][measure, name] for gap in gaps] for name in names]
        cells = [
            " / ".join(f"{100 * s:.1f}" if on_target(measure, rows, s) else f"**{100 * s:.2f}**" for s in each)
            for each in shares
        ]
        lines.append([f"{rows:,}", attribute, design, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2000, 20000])
    parser.add_argument("--plain", action="store_true", help="the paper's χ², with no small-sample correction")
    options = parser.parse_args()
    cells = list(product(options.rows, ATTRIBUTES, DESIGNS, EFFECTS))
    results = {
        (rows, attribute, design, gap): cell(attribute, gap, design, rows, options.repeats, not options.plain)
        for rows, attribute, design, gap in tqdm(cells, disable=None)
    }
    for measure in ("false alarms", "coverage"):
        print(f"{measure.capitalize()}, in percent", markdown(results, measure), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    main()
