"""Each feature at a usual size and at ten times it, through Python and the shell."""

import tempfile
from pathlib import Path

import inputs
from measure import cells, shell, timed
from sklearn.ensemble import HistGradientBoostingClassifier

import elconstraint as elc

HEADER = ["Job", "Seconds, 30,000 rows", "300,000 rows", "Ratio", "Peak MB, 30,000 rows", "300,000 rows"]
SIZES = (30_000, 300_000)
ROLES = {"y": "repaid", "sensitive_features": "group"}
FITS = {  # Problem's arguments, and the same in the shell
    "the default": ({}, ""),
    "shapes": ({"shapes": True}, "--shapes"),
    "shapes, monotone": ({"shapes": True, "monotone": {"income": 1}}, "--shapes --increasing income"),
    "`TargetGap`": ({"constraints": elc.TargetGap(0.02)}, "--target-gap 0.02"),
    "`TargetRatio`": ({"constraints": elc.TargetRatio(0.9)}, "--target-ratio 0.9"),
    "`CertifiedRatio`": ({"constraints": elc.CertifiedRatio(0.8)}, "--certified-ratio 0.8"),
    "`held_out`": ({"constraints": elc.EmpiricalLikelihood(held_out=True)}, "--held-out"),
    "a selection rate": ({"selection_rate": 0.3}, "--selection-rate 0.3"),
}


def _row(job, small, large):
    seconds = [f"{figure:.3g}" for figure in (small.seconds, large.seconds, large.seconds / small.seconds)]
    cells(job, *seconds, f"{small.megabytes:,.0f}", f"{large.megabytes:,.0f}")


def growth():
    tables = [inputs.loans(rows) for rows in SIZES]

    def both(job, call, holds):
        runs = [timed(lambda table=table: call(table), 1.0) for table in tables]
        assert all(holds(run.value, table) for run, table in zip(runs, tables, strict=True)), job
        _row(job, *runs)

    def is_fair(model, table):
        rates = table.assign(selected=model.predict(table)).groupby("group")["selected"].mean()
        return rates.min() / rates.max() > 0.8

    for name, (arguments, _) in FITS.items():
        both(f"Fit: {name}", lambda table, more=arguments: elc.Problem(table, **ROLES, **more).solve(), is_fair)

    def boosted(table):
        return elc.FairClassifier(HistGradientBoostingClassifier(), sensitive_features="group").fit(
            table.drop(columns="repaid").astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")),
            table["repaid"],
        )

    both("`FairClassifier` over boosted trees", boosted, lambda m, table: m.result_.ok)
    result = elc.Problem(tables[0], **ROLES, shapes=True).solve()
    both("`predict`", result.predict, lambda found, table: (found == table["repaid"]).mean() > 0.6)
    both(
        "`explain`",
        result.explain,
        lambda found, t: (found.sum(axis=1) - result.decision_function(t)).abs().max() < 1e-9,
    )
    both("`reasons`", result.reasons, lambda found, table: found.shape == (len(table), 4))


def growth_in_the_shell():
    with tempfile.TemporaryDirectory() as folder:
        files, model, out = [Path(folder, f"{rows}.csv") for rows in SIZES], f"{folder}/model.json", f"{folder}/out.csv"
        for rows, file in zip(SIZES, files, strict=True):
            inputs.loans(rows).to_csv(file, index=False)
        for _, options in FITS.values():
            runs = []
            for file in files:
                runs.append(shell("fit", file, *f"--label repaid --sensitive group {options} --out".split(), model))
                assert elc.load(model).ok
                Path(model).rename(f"{folder}/last.json")
            _row(f"`{f'elconstraint fit {options}'.strip()}`", *runs)
        for options in ([], ["--reasons"]):
            runs = []
            for rows, file in zip(SIZES, files, strict=True):
                runs.append(shell("predict", f"{folder}/last.json", file, "--out", out, *options))
                assert len(Path(out).read_text().splitlines()) == rows + 1
                Path(out).unlink()
            _row(f"`{' '.join(['elconstraint predict', *options])}`", *runs)
