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
    coverage = simulation["cell"]("coverage", attribute, gap, design, rows, repeats=120)
    assert 0.925 <= coverage.mean() <= (0.98 if rows >= 2000 else 1)
    if gap == "zero":
        assert 0.02 <= simulation["cell"]("alarms", attribute, gap, design, rows, repeats=120).mean() <= 0.08


def test_two_uneven_clusters_in_each_stratum_keep_the_level():
    """With the covariance of large strata, demographic parity raises about twice the false alarms."""
    shares = simulation["alarms_in_strata"](30, 2, "skewed", repeats=250)
    assert 0.01 <= shares[["demographic_parity", "accuracy_parity"]].mean() <= 0.065 and shares.iloc[-1] >= 0.92


def test_intervals_by_proxy_cover():
    shares = simulation["coverage_by_proxy"](0.9, 5000, repeats=150)
    assert shares.iloc[:2].min() >= 0.91 and shares["Regression estimate"] == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("visits", [1, 4])
def test_matched_pairs_keep_the_level(visits):
    """Each stratum has two people, who differ in the sensitive column and have `visits` like rows."""
    rng, person, alarms = np.random.default_rng(0), np.arange(400 * visits) // visits, 0
    design = {"strata": person // 2, "clusters": person if visits > 1 else None}
    for _ in range(80):
        y, decision = (rng.random((2, 400)) < rng.random(200).repeat(2))[:, person]
        table = elc.audit(y, decision, sensitive_features=person % 2, **design).records["table"]
        alarms += sum(row["p_value"] < 0.05 for row in table)
    assert 0.02 <= alarms / 480 <= 0.08
