"""A quick, seeded part of benchmarks/audit_simulation.py."""

import runpy

import numpy as np
import pytest
from support import ROOT

import elconstraint as elc

simulation = runpy.run_path(str(ROOT / "benchmarks" / "audit_simulation.py"))


@pytest.mark.parametrize(
    ("attribute", "gap", "design", "rows"),
    [
        ("minority", "zero", "plain", 200),
        ("minority", "zero", "weights", 2000),
        ("age", "zero", "clusters", 500),
        ("minority", "large", "clusters", 2000),
        ("age", "large", "weights", 2000),
    ],
)
def test_level_and_coverage(attribute, gap, design, rows):
    """Averaged over the criteria, and with the slack that 120 repeats need."""
    shares = simulation["cell"](attribute, gap, design, rows, repeats=120)
    assert 0.925 <= shares["coverage"].mean() <= (0.98 if rows >= 2000 else 1)
    if gap == "zero":
        assert 0.02 <= shares["false alarms"].mean() <= 0.08


def test_matched_pairs_keep_the_level():
    rng = np.random.default_rng(0)
    pair, alarms = np.arange(600) // 2, 0
    for _ in range(100):
        y, decision = rng.random((2, 600)) < rng.random(300)[pair]
        table = elc.audit(y, decision, sensitive_features=np.arange(600) % 2, strata=pair).records["table"]
        alarms += sum(row["p_value"] < 0.05 for row in table)
    assert 0.02 <= alarms / 600 <= 0.08
