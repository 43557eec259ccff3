"""The headline never says that the four-fifths rule passes beside evidence that it does not."""

import numpy as np
import pytest

import elconstraint as elc


def selected(*rates, rows=9000):
    return np.concatenate([np.arange(rows) < rate * rows for rate in rates]).astype(int)


def test_a_control_group_does_not_hide_the_most_selected_one():
    groups = np.repeat(list("abc"), 9000)
    audit = elc.audit(None, selected(0.5, 0.45, 0.38), sensitive_features=groups, reference="b", favourable=1)
    assert audit.about["four_fifths"] == "inconclusive"


def test_opposite_ratios_in_strata_do_not_pass():
    groups, strata = np.repeat(list("abab"), 9000), np.repeat(list("xy"), 18_000)
    audit = elc.audit(None, selected(0.6, 0.3, 0.3, 0.6), sensitive_features=groups, strata=strata, favourable=1)
    assert audit.about["four_fifths"] == "inconclusive"


@pytest.mark.parametrize(("given", "words"), [(False, "this score or a higher one"), (True, "; a higher score")])
def test_the_report_says_which_way_the_cut_off_falls(given, words, tmp_path):
    scores = np.tile([4.0, 5.0, 6.0], 200)
    decisions = (scores > 5).astype(int) if given else None
    elc.audit(None, decisions, scores, cutoff=5, sensitive_features=np.arange(600) % 2).to_html(tmp_path / "a.html")
    assert words in (tmp_path / "a.html").read_text("utf-8")


def test_a_group_without_outcomes_is_named():
    groups, decisions = np.repeat(list("abc"), 500), np.arange(1500) % 2
    audit = elc.audit(np.where(groups == "c", np.nan, np.arange(1500) // 2 % 2), decisions, sensitive_features=groups)
    assert "hardly any: sensitive_features=c" in " ".join(audit.summary().split())
