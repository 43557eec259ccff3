"""Fair classification under an empirical-likelihood constraint."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .auditing import Audit as Audit
    from .auditing import audit as audit
    from .base.errors import DataWarning as DataWarning
    from .base.errors import FairnessWarning as FairnessWarning
    from .base.errors import InputError as InputError
    from .base.errors import SolveError as SolveError
    from .base.termination import Termination as Termination
    from .comparison import Comparison as Comparison
    from .comparison import compare as compare
    from .constraints import CertifiedGap as CertifiedGap
    from .constraints import CertifiedRatio as CertifiedRatio
    from .constraints import Constraint as Constraint
    from .constraints import CovarianceThreshold as CovarianceThreshold
    from .constraints import EmpiricalLikelihood as EmpiricalLikelihood
    from .constraints import LossBudget as LossBudget
    from .constraints import TargetGap as TargetGap
    from .constraints import TargetRatio as TargetRatio
    from .correction import FairClassifier as FairClassifier
    from .data.proxy import Proxy as Proxy
    from .datasets import german_credit as german_credit
    from .el import ELTest as ELTest
    from .estimator import FairLinearRegression as FairLinearRegression
    from .estimator import FairLogisticRegression as FairLogisticRegression
    from .fairness.inference import covariance_test as covariance_test
    from .fairness.inference import el_test as el_test
    from .penalties import L1 as L1
    from .penalties import GroupPenalty as GroupPenalty
    from .penalties import IndividualPenalty as IndividualPenalty
    from .problem import Problem as Problem
    from .result import Result as Result
    from .result.file import load as load
    from .solvers import available_solvers as available_solvers
    from .solvers import register_solver as register_solver

# Each name is imported on first use, so that `--help` and prediction never wait for a solver.
_EXPORTS = {
    "auditing": ["Audit", "audit"],
    "comparison": ["Comparison", "compare"],
    "correction": ["FairClassifier"],
    "data.proxy": ["Proxy"],
    "el": ["ELTest"],
    "base.termination": ["Termination"],
    "constraints": [
        "CertifiedGap",
        "CertifiedRatio",
        "Constraint",
        "TargetGap",
        "TargetRatio",
        "CovarianceThreshold",
        "EmpiricalLikelihood",
        "LossBudget",
    ],
    "datasets": ["german_credit"],
    "base.errors": ["DataWarning", "FairnessWarning", "InputError", "SolveError"],
    "estimator": ["FairLinearRegression", "FairLogisticRegression"],
    "fairness.inference": ["covariance_test", "el_test"],
    "penalties": ["L1", "GroupPenalty", "IndividualPenalty"],
    "problem": ["Problem"],
    "result": ["Result"],
    "result.file": ["load"],
    "solvers": ["available_solvers", "register_solver"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in ("pyomo", "cvxpy"):
        return import_module(f".{name}", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
