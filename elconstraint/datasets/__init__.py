"""The one data set that ships with the package. CREDIT.md gives its source."""

from importlib.resources import files

import pandas as pd


def german_credit() -> pd.DataFrame:
    """1,000 loan applications. `credit` is the label, and `personal_status` gives `sex` away.

    Returns
    -------
    DataFrame
        A row for each application.

    Examples
    --------
    >>> german_credit().shape
    (1000, 22)
    """
    with (files(__name__) / "german.csv").open() as file:
        return pd.read_csv(file)
