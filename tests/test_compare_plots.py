"""What a comparison draws and displays."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import biased

import elconstraint as elc

ODD = r"$\nonsense{$ <b>"  # neither mathematics nor HTML


def people(seed):
    X, y, group = biased(seed)
    return pd.DataFrame(X, columns=list("abcd")).assign(y=y, **{ODD: group, "age": X[:, 0] + X[:, 1] ** 2})


@pytest.fixture(scope="module")
def comparison():
    further = elc.CertifiedGap(0.01, columns=ODD)
    grids = {"alphas": [0.05, 0.5], "thresholds": [0, 0.1], "constraints": further, "score": ["margin", "probability"]}
    return elc.compare(people(0), "y", sensitive_features=[ODD, "age"], test=people(1), **grids)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="svg")  # drawing fails if ODD is taken for mathematics


def test_the_trade_off_shows_every_method(comparison, ax):
    assert comparison.plot(ax, gap="eo_gap") is ax
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert len(lines) == 5 and sum("no model" in label for label in lines) == 1
    assert (
        lines["Zafar on margins"].tolist()
        == comparison.table.query("method == 'zafar'")[["eo_gap", "accuracy"]].values.tolist()
    )


def test_levels_are_written_beside_their_own_points(comparison, ax):
    comparison.plot(ax, methods="zafar")
    path = comparison.table.query("method == 'zafar'")
    assert {text.get_text(): text.xy for text in ax.texts} == {
        f"c = {row.level:g}": (row.dp_gap, row.accuracy) for row in path.itertuples()
    }


def test_intervals_are_the_tables(comparison, ax):
    comparison.plot_intervals("el_margin", ax)
    drawn = np.array(ax.collections[0].get_segments())[:, :, 1]
    assert drawn.tolist() == comparison.table.loc[1:2, ["cov_low", "cov_high"]].values.tolist()


def test_a_regions_edge_is_where_the_test_starts_to_reject(comparison, ax):
    comparison.plot_region("el_margin", 0.5, ax, rows="train", columns=["age", f"{ODD}=1"], confidence=0.9)
    train = people(0)
    for patch, row in zip(ax.patches, (0, 2), strict=True):
        margins = comparison.result(row).decision_function(train)
        for point in patch.get_xy()[::30]:
            assert elc.covariance_test(margins, train[["age", ODD]], point).p_value == pytest.approx(0.1, abs=1e-4)


def test_shift_shows_each_set_of_rows(comparison, ax):
    shifted = {ODD + str(seed): people(seed) for seed in (2, 3)}
    comparison.plot_shift(shifted, "zafar", 0, ax)
    others, own = (each.get_offsets().tolist() for each in ax.collections[2:4])
    assert others == [comparison.evaluate(rows).loc[3, ["accuracy", "dp_gap"]].tolist() for rows in shifted.values()]
    assert own == [comparison.table.loc[3, ["accuracy", "dp_gap"]].tolist()]


def test_without_an_ax_a_figure_is_made(comparison):
    matplotlib.use("agg")
    from matplotlib import pyplot

    assert comparison.plot().figure is pyplot.gcf()
    pyplot.close()


def test_impossible_plots_are_refused(comparison, ax):
    with pytest.raises(elc.InputError, match="needs two"):
        comparison.plot_region(1, ax=ax, columns=["age"])
    with pytest.raises(elc.InputError, match="Did you mean 'dp_gap'"):
        comparison.plot(ax, gap="dpgap")
    with pytest.raises(elc.InputError, match="must be a dict"):
        comparison.plot_shift(people(2), 1, ax=ax)
    with pytest.raises(elc.SolveError, match="not_certified"):
        comparison.plot_region(7, ax=ax)


def test_names_stay_text_in_the_terminal_the_notebook_and_the_page(comparison, tmp_path):
    comparison.to_html(tmp_path / "page.html")
    for page in (comparison._repr_html_(), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert ODD not in page and "&lt;b&gt;" in page and "el_probability" in page
    assert ODD in str(comparison) and f"{comparison.table.loc[0, 'accuracy']:.3f}" in str(comparison)
