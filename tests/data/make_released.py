"""Writes released.zip: models saved and pickled by commit 656481f, with what that commit predicted from them.

Run it with that commit on PYTHONPATH. The archive is never rewritten: it stands for what users have on their disks.
"""

import io
import pickle
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import elconstraint as elc

if elc.__version__ != "0.1.0":
    raise SystemExit("Only the first release may write what it saved.")

rng = np.random.default_rng(0)
ROWS = 1200
sex = rng.choice(["f", "m"], ROWS)
table = pd.DataFrame(
    {
        "income": np.round(3e4 + 1e4 * rng.normal(size=ROWS) + 8e3 * (sex == "m")),
        "debt": np.round(rng.normal(size=ROWS), 2),
        "town": rng.choice(["Århus", "01", "=x", None], ROWS),
        "sex": sex,
        "origin": np.where(np.arange(ROWS) < 12, "rare", rng.choice(["north", "south"], ROWS)),
    }
)
amount = table["income"] / 1e4 - 3.4 - table["debt"] + rng.logistic(size=ROWS)
repaid = np.where(amount > 0, "repaid", "défaut")
table.loc[::17, "debt"] = np.nan
table.loc[5, "town"] = "hamlet"


def solved(y=repaid, sensitive_features="sex", **options):
    return elc.Problem(table, y, sensitive_features=sensitive_features, **options).solve()


kinds = {
    "default": solved(),
    "small_group": solved(sensitive_features=["sex", "origin"]),
    "margin": solved(constraints=elc.EmpiricalLikelihood(0.1, "equalized_odds", "margin", columns="sex")),
    "decision": solved(constraints=elc.EmpiricalLikelihood(score="decision"), decision_threshold=0.4),
    "asks_nothing": solved(constraints=elc.EmpiricalLikelihood(0)),
    "threshold": solved(constraints=elc.CovarianceThreshold({"sex": 0.01}), loss="hinge"),
    "budget": solved(constraints=elc.LossBudget(0.01)),
    "certified": solved(constraints=elc.CertifiedGap(0.3)),
    "not_certified": solved(constraints=elc.CertifiedGap(0.001)),
    "lasso": solved(constraints=elc.CovarianceThreshold(0.01), penalties=elc.L1(5)),
    "group_penalty": solved(penalties=elc.GroupPenalty(1)),
    "individual_penalty": solved(penalties=elc.IndividualPenalty(0.1)),
    "regression": solved(amount, loss="squared", sample_weight=rng.uniform(0.5, 2, ROWS)),
    "plain": solved(amount > 0, None),
    "classifier": elc.FairLogisticRegression(sensitive_features="sex").fit(table, repaid),
    "classifier_with_objects": elc.FairLogisticRegression(
        sensitive_features="sex",
        constraints=[elc.EmpiricalLikelihood(), elc.CovarianceThreshold(0.1), elc.LossBudget(0.05)],
        penalties=[elc.GroupPenalty(0.1), elc.IndividualPenalty(0.01)],
        pos_label="défaut",
    ).fit(table, repaid),
    "certified_classifier": elc.FairLogisticRegression(
        sensitive_features="sex", constraints=[elc.CertifiedGap(0.3)]
    ).fit(table, repaid),
    "lasso_regressor": elc.FairLinearRegression(
        sensitive_features="sex", constraints=[elc.CovarianceThreshold(0.01)], penalties=[elc.L1(5)]
    ).fit(table, amount),
}

with zipfile.ZipFile(Path(__file__).with_name("released.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
    rows = table.head(60)
    archive.writestr("rows.csv", rows.to_csv(index=False))
    for name, fitted in kinds.items():
        archive.writestr(f"{name}.pickle", pickle.dumps(fitted))
        result = getattr(fitted, "result_", fitted)
        if not result.ok:
            continue
        with tempfile.TemporaryDirectory() as folder:
            result.save(Path(folder, "model.json"))
            archive.write(Path(folder, "model.json"), f"{name}.json")
        np.savez(answers := io.BytesIO(), margin=result.decision_function(rows), prediction=fitted.predict(rows))
        archive.writestr(f"{name}.npz", answers.getvalue())
