"""Tables 3 and 4 and Figure 1 of the paper: train on one state's ACS incomes, and test on the other 49.

The file has the 2018 ACSIncome columns AGEP, COW, SCHL, OCCP, POBP, RELP, WKHP and SEX, and also state, married
(0 or 1), income_over_50k (0 or 1) and race (white, black, native_american, asian or other_or_multiple).
Without a file, the Census Bureau's data are downloaded through folktables: pip install folktables.

The paper leaves its setup open. These choices reproduce its tables: the codes are taken as numbers; there is no
intercept; race is a feature in Table 4 only; the constraint is on the race code, as one number; and a gap is white
minus black in the mean of a ±1 decision, so twice the gap in rates.
"""

import pandas as pd
from experiment import PAPER_MODEL, make_parser, save, show_beside
from matplotlib.figure import Figure

import elconstraint as elc

LABEL = "income_over_50k"
FEATURES = ["AGEP", "COW", "SCHL", "married", "OCCP", "POBP", "RELP", "WKHP", "SEX"]
RACE_CODES = {"white": 1, "black": 2, "native_american": 3, "asian": 6, "other_or_multiple": 8}
STATES = ["CA", "TX", "DE", "NV", "KY", "FL", "MO", "NE"]
FEWEST_BLACK = 200  # rows; a state with fewer is left out of the picture, where its gap would be noise
COLUMNS = pd.MultiIndex.from_product([["own state", "other states"], ["accuracy", "DP", "EO"]])
PAPER = {
    0: [
        [0.7559, 0.1996, 0.2641, 0.7296, 0.3867, 0.3156],
        [0.7538, 0.2529, 0.3355, 0.7424, 0.3374, 0.3749],
        [0.7382, 0.2760, 0.3334, 0.7419, 0.3410, 0.3540],
        [0.7477, 0.2798, 0.3011, 0.7400, 0.3547, 0.4019],
        [0.7540, 0.2375, 0.3306, 0.7388, 0.2732, 0.3408],
        [0.7565, 0.2982, 0.3698, 0.7419, 0.2944, 0.3287],
        [0.7511, 0.1915, 0.2664, 0.7375, 0.2582, 0.3321],
        [0.7439, 0.2386, 0.4966, 0.7345, 0.2542, 0.3507],
    ],
    0.05: [
        [0.7254, 0.2008, 0.2309, 0.7287, 0.2073, 0.2120],
        [0.7348, 0.2195, 0.2637, 0.7346, 0.1982, 0.2085],
        [0.7324, 0.2515, 0.2865, 0.7396, 0.2895, 0.2930],
        [0.7209, 0.2193, 0.2230, 0.7334, 0.1781, 0.1796],
        [0.7468, 0.1591, 0.1802, 0.7225, 0.1046, 0.1405],
        [0.7403, 0.2157, 0.2517, 0.7315, 0.1655, 0.1789],
        [0.7466, 0.1479, 0.2178, 0.7260, 0.1242, 0.1532],
        [0.7346, 0.0224, 0.1153, 0.7168, 0.0713, 0.1206],
    ],
    0.5: [
        [0.7243, 0.1991, 0.2279, 0.7284, 0.2034, 0.2123],
        [0.7335, 0.2195, 0.2621, 0.7340, 0.1905, 0.1988],
        [0.7286, 0.2176, 0.2780, 0.7383, 0.2665, 0.2619],
        [0.7167, 0.1944, 0.2076, 0.7319, 0.1657, 0.1542],
        [0.7456, 0.1444, 0.1523, 0.7194, 0.0831, 0.1287],
        [0.7383, 0.2115, 0.2454, 0.7301, 0.1587, 0.1743],
        [0.7460, 0.1435, 0.2063, 0.7233, 0.1024, 0.1407],
        [0.7311, -0.0137, 0.0417, 0.7128, 0.0436, 0.1096],
    ],
}


def download():
    from folktables import ACSDataSource, ACSIncome
    from folktables.load_acs import state_list

    source, states = ACSDataSource("2018", "1-Year", "person"), []
    for state in sorted(set(state_list) - {"PR"}):
        X, y, _ = ACSIncome.df_to_pandas(source.get_data([state], download=True))
        race = pd.cut(X["RAC1P"], [0, 1, 2, 5, 6, 9], labels=list(RACE_CODES))
        states.append(X.assign(state=state, race=race, married=(X["MAR"] == 1) * 1, **{LABEL: y.iloc[:, 0] * 1}))
    return pd.concat(states, ignore_index=True)


def read(path):
    people = pd.read_csv(path, usecols=[*FEATURES, LABEL, "state", "race"]) if path else download()
    people = people.astype({"state": "category", "race": "category"})
    return people.assign(race_code=people["race"].map(RACE_CODES).astype(float))


def fit_as_paper(home, alpha, features):
    return elc.Problem(
        home[features],
        home[LABEL],
        sensitive_features=home["race_code"],
        continuous="race_code",
        aware=True,  # or race, as a feature, would be left out
        constraints=elc.EmpiricalLikelihood(alpha, score="margin"),
        **PAPER_MODEL,
    ).solve()


def fit_by_default(home):
    """With an intercept, race as five groups, and EL on decisions at α = 0.05."""
    return elc.Problem(home[FEATURES], home[LABEL], sensitive_features=home["race"]).solve()


def measure(result, people, state):
    """A row of the paper's tables."""
    decision, state_of = pd.Series(result.predict(people), people.index), people["state"]

    def gap(among):
        white, black = ((people["race"] == race) & among for race in ("white", "black"))
        means = [(2 * decision[rows] - 1).groupby(state_of[rows], observed=False).mean() for rows in (white, black)]
        return means[0] - means[1]

    accuracy = (decision == people[LABEL]).groupby(state_of, observed=False).mean()
    by_state = pd.concat([accuracy, gap(True), gap(people[LABEL] == 1)], axis=1)
    return pd.Series([*by_state.loc[state], *by_state.drop(state).mean()], COLUMNS)


def draw(people, states):
    """Figure 1, with white against black rows alone and ordinary gaps in rates."""
    two_races = people[people["race"].isin(["white", "black"])]
    by_state = dict(list(two_races.groupby("state", observed=True)[[*FEATURES, LABEL, "race"]]))
    by_state = {name: rows for name, rows in by_state.items() if (rows["race"] == "black").sum() >= FEWEST_BLACK}
    figure = Figure((11, 7), layout="constrained")
    for state, axes in zip(
        states, figure.subplots(2, len(states), squeeze=False, sharex=True, sharey="row").T, strict=True
    ):
        home, others = by_state[state], {name: rows for name, rows in by_state.items() if name != state}
        comparison = elc.compare(home, LABEL, sensitive_features="race", score="decision", alphas=0.05, thresholds=[])
        for ax, gap in zip(axes, ("dp_gap", "eo_gap"), strict=True):
            comparison.plot_shift(others, "el_decision", 0.05, ax, gap=gap).set_title(f"Trained on {state}")
            ax.get_legend().remove()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("data", nargs="?", help="a CSV file, which may be compressed")
    options = parser.parse_args(arguments)
    people, states = read(options.data), STATES[-1:] if options.quick else STATES
    homes = {state: people[people["state"] == state] for state in states}

    def table(fit):
        return pd.DataFrame({state: measure(fit(home), people, state) for state, home in homes.items()}).T

    tables = {}
    for alpha, rows in PAPER.items():
        features = FEATURES if alpha else [*FEATURES, "race_code"]
        tables[alpha] = table(lambda home, alpha=alpha, features=features: fit_as_paper(home, alpha, features))
        paper = pd.DataFrame(rows, STATES, COLUMNS)
        show_beside(f"Table 3, α = {alpha}" if alpha else "Table 4, no constraint", tables[alpha], paper)
        distance = (tables[alpha] - paper).abs().mean()
        print(f"Mean distance from the paper: {distance.round(3).tolist()}\n")
    tables["no constraint and no race feature"] = table(lambda home: fit_as_paper(home, 0, FEATURES))
    tables["this package's defaults"] = table(fit_by_default)
    print("Means over the training states, by α")
    print(pd.DataFrame({name: each.mean() for name, each in tables.items()}).T.round(3).to_string(), end="\n\n")
    save(draw(people, states[-1:] if options.quick else ["CA", "TX", "MO"]), options, "paper_acs.png")
    return tables


if __name__ == "__main__":
    main()
