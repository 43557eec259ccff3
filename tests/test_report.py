import base64
import re
import runpy
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import ROOT, shared_path

import elconstraint as elc
from elconstraint.report import audit_page, comparison_page, result_page

SCRIPT, FORMULA, COLUMN = "<script>document.title=7</script>", r"_$\x$ & 女性", "<b>$s$\x01"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.words = set(), [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())
        svgs = (base64.b64decode(address.partition(",")[2]) for address in self.addresses)
        self.pictures = [" ".join(ElementTree.fromstring(svg).itertext()) for svg in svgs]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    group = rng.choice(["most", SCRIPT, FORMULA], 900, p=[0.5, 0.25, 0.25])
    X = pd.DataFrame({SCRIPT: rng.normal(size=900) + (group == SCRIPT), "other": rng.normal(size=900)})
    score = expit(X.sum(axis=1))
    return X, pd.Series(rng.random(900) < score, name=SCRIPT), score, pd.Series(group, name=COLUMN)


@pytest.fixture(scope="module")
def subjects(people):
    X, y, score, group = people
    return {
        "audit": elc.audit(y, score > 0.5, score, sensitive_features=group),
        "result": elc.Problem(X, y, sensitive_features=group, constraints=[elc.EmpiricalLikelihood(0.05)]).solve(),
        "comparison": elc.compare(X, y, sensitive_features=group, alphas=[0.05, 0.5], thresholds=[0.01, 0.1]),
    }


@pytest.fixture(scope="module")
def files(subjects, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings must not reach the pictures
        for kind, subject in subjects.items():
            subject.to_html(folder / f"{kind}.html")
    return {kind: folder / f"{kind}.html" for kind in subjects}


@pytest.mark.parametrize("kind", ["audit", "result", "comparison"])
def test_a_page_stands_alone_and_keeps_text_as_text(files, kind):
    html = files[kind].read_text(encoding="utf-8")
    page = Page(html)
    assert page.pictures and all(address.startswith("data:image/svg+xml") for address in page.addresses)
    assert not re.search(r"https?:|url\(|@import", html)
    assert not page.tags & {"script", "b"} and "<b>$s$" in page.text
    headings = re.findall("<h2>(.*)</h2>", html)
    assert headings[0] == "Findings" and headings[-4:] == ["Data", "Method", "Versions", "Limits"]
    assert not re.search(r"\b(nan|None)\b", page.text)
    if kind != "comparison":
        assert all("<script>" in picture for picture in page.pictures)
        assert all(FORMULA in picture for picture in page.pictures[: 1 if kind == "result" else None])


def test_the_pages_say_what_was_found(subjects, files, people):
    text = {kind: Page(path.read_text(encoding="utf-8")).text for kind, path in files.items()}
    X, y, score, group = people
    selected = (score > 0.5).groupby(group).mean()
    assert f"is {SCRIPT}, and {selected['most']:.1%} where it is most" in text["audit"]
    assert f"a gap of {100 * (selected[SCRIPT] - selected['most']):+.1f} points" in text["audit"]
    assert f"right on {(subjects['result'].predict(X) == y).mean():.1%}" in text["result"]
    gaps = subjects["comparison"].table["dp_gap"]
    assert f"from {gaps[0]:.3f} to {gaps.min():.3f}" in text["comparison"]


def test_the_notebook_view_is_escaped(subjects):
    view = Page(subjects["audit"]._repr_html_())
    assert "script" not in view.tags and SCRIPT in view.text


def test_a_lone_person_is_not_shown(people):
    _, y, score, group = people
    alone = group.where(group.index > 0, "lone")
    page = Page(audit_page(elc.audit(y, score > 0.5, score, sensitive_features=alone)))
    assert page.text.count("lone") == 1 and "lone (1 row" in page.text and "withheld" in page.text
    assert not any("lone" in picture for picture in page.pictures)


def test_an_audit_with_little_to_show(people):
    _, y, _, group = people
    nobody = elc.audit(y, y & False, sensitive_features=group, strata=group)
    assert "No two groups have rows" in Page(audit_page(nobody)).text
    tiny = elc.audit([0, 1, 0, 1], [0, 1, 1, 1], [0.1, 0.9, 0.6, 0.7], sensitive_features=list("aabb"))
    assert not Page(audit_page(tiny)).pictures


def test_other_kinds_of_result(people, subjects, tmp_path):
    X, y, score, group = people
    fair = {"sensitive_features": group, "constraints": [elc.EmpiricalLikelihood(0.05, score="margin")]}
    assert "Mean prediction" in result_page(elc.Problem(X, score, loss="squared", **fair).solve())
    assert "no fairness constraint" in result_page(elc.Problem(X, y).solve())
    failed = result_page(elc.Problem(X, y, **fair).solve(solver="ipopt", options={"max_iter": 0}))
    assert "There is no model" in failed and "Coefficients" not in failed
    subjects["result"].save(tmp_path / "model.json")
    assert "meets its constraint" in result_page(elc.load(tmp_path / "model.json"))


def test_a_trifling_gap_does_not_fill_its_panel():
    alike = pd.DataFrame({"x": np.resize([0, 1], 2000), "y": np.resize([0, 1, 0, 1, 1, 0, 0, 1], 2000)})
    result = elc.Problem(alike, "y", sensitive_features=np.arange(2000) > 1000).solve()
    ticks = re.findall(r"([\d.]+)%", Page(result_page(result)).pictures[0])
    assert "50" in ticks and all(float(tick) % 5 == 0 for tick in ticks)


def test_a_comparison_in_which_nothing_helps(people):
    X, y, _, group = people
    comparison = elc.compare(X, y, sensitive_features=group, alphas=[0], thresholds=[])
    assert "None of the constraints narrows" in comparison_page(comparison)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser(files, tmp_path):
    """A page of our own frames the reports, at a phone's width, and says what the browser made of each."""
    frames = "".join(f'<iframe width="400" src="{path.as_uri()}"></iframe>' for path in files.values())
    (tmp_path / "probe.html").write_text(
        frames
        + """<script>onload = () => document.title = Array.from(frames, ({document: page}) =>
        page.images.length > 0 && [...page.images].every(image => image.naturalWidth > 0)
        && page.documentElement.scrollWidth <= 400 && page.title != 7)</script>"""
    )

    def chromium(*arguments):
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", *offline, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

    seen = chromium("--allow-file-access-from-files", "--dump-dom", (tmp_path / "probe.html").as_uri())
    assert "<title>true,true,true</title>" in seen
    chromium(f"--print-to-pdf={tmp_path / 'report.pdf'}", files["audit"].as_uri())
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 6


def test_the_compas_example(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["", str(shared_path("data/compas.csv")), str(tmp_path / "report.html")])
    runpy.run_path(str(ROOT / "examples" / "compas_audit.py"))
    assert re.search(r"African-American +0.203 .* disparity", capsys.readouterr().out)
    assert "Native American (11 rows)" in (tmp_path / "report.html").read_text(encoding="utf-8")
