# %% [markdown]
# # From a table to a chosen model
#
# Run this as a script, or cell by cell in an editor that knows `# %%`. It writes three files where it is run.
#
# A lender wants a credit model whose approvals depend on neither sex nor age. Some rows are put away first:
# the rows that choose a model flatter it, so they cannot also be the last word on it.

# %%
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

import elconstraint as elc

applicants = elc.german_credit().drop(columns="personal_status")  # it gives sex away
working, put_away = train_test_split(applicants, test_size=0.25, stratify=applicants["credit"], random_state=0)
roles = {"y": "credit", "sensitive_features": ["sex", "age"]}

# %% [markdown]
# ## What does each constraint cost, and what does it buy?
#
# One split of so few rows is mostly noise, so take the mean of several. Even then, the ± in the table is
# as large as most differences between the points: the small wiggles in the picture mean nothing.

# %%
comparison = elc.compare(working, **roles, repeats=5, max_cost=0.03)
print(comparison)

# %%
figure = Figure((10, 4), layout="constrained")
left, right = figure.subplots(1, 2)
comparison.plot(left, spread=False)
comparison.plot_intervals("el_probability", right)
figure.savefig("walkthrough.png")
comparison.to_html("walkthrough.html")

# %% [markdown]
# ## Choose
#
# The rule is the lender's to set. `max_cost` above asked for the fairest model that is shown to lose less than
# three points of accuracy. So few rows cannot show much less.

# %%
chosen = comparison.choice
print(f"\nChosen: {comparison.table.loc[chosen, 'constraint']}\n")

# %% [markdown]
# ## Fit it on all the working rows, and audit it on those put away

# %%
result = elc.Problem(working, **roles, constraints=comparison.constraints(chosen)).solve()
print(result.summary(), end="\n\n")
print(elc.audit(put_away["credit"], result.predict(put_away), sensitive_features=put_away[["sex", "age"]]))
result.save("walkthrough.json")
