# %% [markdown]
# # From an incumbent's scores to a fair model, its audit and its reasons
#
# Run this as a script, or cell by cell in an editor that knows `# %%`. It writes two files where it is run.
#
# A lender buys a credit score, and sees only its output. The applicants here are simulated: women earn less and have
# shorter credit histories, so the score accepts fewer of them although it never sees anyone's sex.

# %%
import numpy as np
import pandas as pd
from scipy.special import expit

import elconstraint as elc

rng, rows = np.random.default_rng(0), 40_000
woman = rng.random(rows) < 0.45
applicants = pd.DataFrame(
    {
        "income": np.exp(rng.normal(10.7 - 0.3 * woman, 0.45)).round(-2),
        "years_of_history": rng.gamma(4, 3 - 0.8 * woman).round(),
        "late_payments": rng.poisson(0.7, rows),
        "card_use": rng.beta(2, 3, rows).round(2),
        "housing": rng.choice(["owns", "rents", "with family"], rows, p=[0.45, 0.4, 0.15]),
        "sex": np.where(woman, "female", "male"),
    }
)
bureau_file = rng.normal(size=rows)  # what the score's maker knows, and the lender does not
log_odds = applicants.eval(
    "0.9 * (log(income) - 10.5) + 0.6 * log1p(years_of_history) - 0.6 * late_payments - 3 * card_use**2"
) + (bureau_file + 0.3 + 0.3 * (applicants["housing"] == "owns"))
applicants["incumbent"] = expit(log_odds + rng.normal(0, 0.3, rows))
applicants["repaid"] = (rng.random(rows) < expit(log_odds)) * 1
past, later = applicants[: rows // 2], applicants[rows // 2 :]

# %% [markdown]
# ## Audit the incumbent
#
# The lender accepts 60% of its applicants.

# %%
accepted_today = (later["incumbent"] > past["incumbent"].quantile(0.4)) * 1
print(elc.audit(later["repaid"], accepted_today, sensitive_features=later["sex"]), end="\n\n")

# %% [markdown]
# ## Fit the correction
#
# `base_score` keeps all that the score knows. The lender's own columns correct it, each along a learnt curve.
# `monotone` rules out two corrections that nobody could defend: a reward for paying late, or for a fuller card.
# Without anyone's sex, a gap can only be closed through columns that differ by sex. The summary names them: here,
# among applicants with the same score, it favours lower incomes and shorter histories. Read that before deploying.

# %%
result = elc.Problem(
    past,
    "repaid",
    sensitive_features="sex",
    base_score="incumbent",
    selection_rate=0.6,
    shapes=True,
    monotone={"late_payments": -1, "card_use": -1},
).solve()
print(result.summary(), result.drivers, sep="\n\n", end="\n\n")
result.save("incumbent.json")
result.to_html("incumbent.html")

# %% [markdown]
# ## Audit it on later applicants
#
# The saved model needs the score and the lender's columns, and not the applicant's sex.

# %%
model, applications = elc.load("incumbent.json"), later.drop(columns=["sex", "repaid"])
accepted = pd.Series(model.predict(applications), later.index)
print(elc.audit(later["repaid"], accepted, sensitive_features=later["sex"]), end="\n\n")

outcomes = pd.DataFrame(
    {
        name: {**decisions.groupby(later["sex"]).mean(), "accepted who repay": later["repaid"][decisions == 1].mean()}
        for name, decisions in {"incumbent": accepted_today, "corrected": accepted}.items()
    }
)
print(outcomes.round(3), end="\n\n")

# %% [markdown]
# ## Give the declined their reasons
#
# The score counts as one reason. Its maker's own reason codes say what lies behind it.

# %%
reasons = model.reasons(applications[accepted == 0], top=3)
print(reasons.head())
