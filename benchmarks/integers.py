"""Integer models under SolverFactory("elconstraint"): small ones against enumeration, and a large one under a limit.

python benchmarks/integers.py [problems of each kind] [seconds]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import elconstraint as elc
import elconstraint.pyomo as fair

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from integer_models import scorecard, shortlist


def against_enumeration(problems: int) -> None:
    for build in (scorecard, shortlist):
        misses = []
        for seed in range(200, 200 + problems):  # the tests and the solver's settings have seen none of these
            model, best = build(seed)
            solved = pyo.check_optimal_termination(pyo.SolverFactory("elconstraint").solve(model))
            if solved != (best is not None) or (solved and abs(pyo.value(model.cost) - best) > 1e-6):
                misses.append(f"seed {seed}: {pyo.value(model.cost, exception=False)} against {best}")
        print(f"{build.__name__}: {problems - len(misses)} of {problems} equal enumeration", *misses, sep="\n  ")


def six_of_thirty(seconds: float) -> None:
    credit = elc.german_credit()
    columns = ["checking_account", "credit_history", "savings", "housing", "employment_since", "property"]
    questions = pd.get_dummies(credit[columns]).assign(
        over_one_year=credit["duration_months"] > 12,
        over_two_years=credit["duration_months"] > 24,
        over_5000_DM=credit["credit_amount"] > 5000,
        high_rate=credit["installment_rate"] > 3,
    )
    model, names = pyo.ConcreteModel(), fair.feature_names(questions)
    model.points, model.base = pyo.Var(names, domain=pyo.Integers, bounds=(-3, 3)), pyo.Var()
    model.asked = pyo.Var(names, domain=pyo.Binary)
    margins = fair.margins(questions / 2, model.points, model.base)
    model.loss = pyo.Objective(expr=fair.log_loss(margins, credit["credit"]))
    model.link = pyo.Constraint(names, [-1, 1], rule=lambda m, name, sign: sign * m.points[name] <= 3 * m.asked[name])
    model.short = pyo.Constraint(expr=sum(model.asked.values()) <= 6)
    model.fair = fair.constrain(margins, credit["age"], elc.EmpiricalLikelihood(0.05, score="probability"))
    solver = pyo.SolverFactory("elconstraint").solve(model, timelimit=seconds).solver
    used = np.count_nonzero([each.value for each in model.points.values()])
    print(f"{used} of {len(names)} features, loss {pyo.value(model.loss):.2f}, T {pyo.value(model.fair.chi2.body):.3f}")
    print(f"{solver.termination_condition} after {solver.time:.1f} s. {solver.message}")


if __name__ == "__main__":
    against_enumeration(int(sys.argv[1]) if sys.argv[1:] else 30)
    six_of_thirty(float(sys.argv[2]) if sys.argv[2:] else 58)
