import pytest
from hypothesis import settings

import elconstraint as elc

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def german():
    """Features, labels and the two sensitive columns of German credit."""
    table = elc.german_credit()
    return (table.drop(columns=["credit", "sex", "age", "personal_status"]), table["credit"], table[["sex", "age"]])
