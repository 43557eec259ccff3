"""The one data set that ships with the package. CREDIT.md gives its source."""

from importlib.resources import files

import pandas as pd


def german_credit() -> pd.DataFrame:
    """1,000 loan applications. `credit` is the label, and `personal_status` gives `sex` away."""
    with (files(__name__) / "german.csv").open() as file:
        return pd.read_csv(file)
