"""Audit the COMPAS risk score by race, and write the report.

python examples/compas_audit.py compas.csv [report.html]

The file is ProPublica's compas-scores-two-years.csv, after ProPublica's own filter (6,172 rows).
"""

import argparse

import pandas as pd

import elconstraint as elc

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("data")
parser.add_argument("report", nargs="?", default="compas-report.html")
options = parser.parse_args()

people = pd.read_csv(options.data)
outcome = people["two_year_recid"].map({0: "no new charge", 1: "new charge"})
decision = (people["decile_score"] >= 5).map({False: "no new charge", True: "new charge"})
# A decile is not a probability, so it is read as the rate at which everyone in that decile was charged again.
risk = people.groupby("decile_score")["two_year_recid"].transform("mean")

audit = elc.audit(
    outcome,
    decision,
    risk,
    sensitive_features=people["race"],
    reference="Caucasian",
    pos_label="new charge",
    favourable="no new charge",
)
print(audit, end="\n\n")

false_alarms = audit.gaps[audit.gaps["rate"] == "false_positive_rate"]
print("False-positive rate, minus that of Caucasian defendants")
print(false_alarms[["group", "gap", "low", "high", "method", "verdict"]].round(3).to_string(index=False))

for group in ("African-American", "Hispanic", "Native American"):
    chance = audit.posterior("false_positive_rate", group).probability_within(0.05)
    print(f"The probability that this gap is under 5 points for {group} defendants: {chance:.2f}")

audit.to_html(options.report, model="COMPAS risk of recidivism, high from decile 5", data="ProPublica, Broward County")
