"""Rows that are read once, on which any number of models are then measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..base.blocks import Array, Blocks
from ..base.errors import InputError, listing
from ..base.forks import cached_property
from ..constraints import EmpiricalLikelihood
from ..data.align import align
from ..data.encoding import Encoding
from ..data.outcome import Classes, read_numbers
from ..data.people import read_population
from ..data.sensitive import SensitiveColumn
from ..el import ELTest, chi2_p_value
from ..fairness.criteria import CRITERIA
from ..fairness.moments import Moment, make_moments
from ..fairness.rates import SMALL_GROUP
from ..fairness.scores import PROBABILITY
from ..model import LinearModel
from .groups import Disparities, GroupSet, least_ratio, widest_gap
from .inputs import Inputs
from .metrics import ACCURACY, CLASSIFICATION, GAPS, REGRESSION, Estimate, Predictions, Quality
from .paired import change, change_in_widest

INFERENCE = ["covariance", "cov_low", "cov_high", "p_value"]
CHANGE = ("_change", "_change_low", "_change_high")


@dataclass(frozen=True)
class Yardstick:
    """What is measured, and how the training rows were read."""

    scope: EmpiricalLikelihood  # the criterion and the columns compared, and the unconstrained model's score
    classes: Classes | None
    columns: list[SensitiveColumn]
    options: dict[str, Any]  # Problem's
    payoff: Array | None

    @property
    def metrics(self) -> list[str]:
        """The first is the quality that models are judged by."""
        return ["payoff"] * (self.payoff is not None) + (CLASSIFICATION if self.classes else REGRESSION)

    @property
    def gap(self) -> str:
        return GAPS[self.scope.criterion] if self.classes else "mean_gap"

    @property
    def changes(self) -> list[str]:
        """The columns that set a model beside the reference."""
        paired = [name for name in self.metrics if name in ("payoff", "accuracy", "auc", "r2", "p_rule", self.gap)]
        return [name + part for name in paired for part in CHANGE]


class Profile(NamedTuple):
    """The figures of one model that can be paired with another's."""

    estimates: dict[str, Estimate]
    disparities: dict[str, Disparities]

    def changes_from(self, reference: "Profile") -> dict[str, float]:
        found = {
            name: change(estimate, reference.estimates[name])
            for name, estimate in self.estimates.items()
            if name in reference.estimates
        }
        for name, ours in self.disparities.items():
            theirs = reference.disparities[name]  # a ratio rises as its disparity falls
            found[name] = change_in_widest(theirs, ours) if name == "p_rule" else change_in_widest(ours, theirs)
        return {name + part: value for name, each in found.items() for part, value in zip(CHANGE, each, strict=True)}


class MeasuredRows:
    def __init__(self, rows: Inputs, yardstick: Yardstick) -> None:
        scope, classes, columns, options = yardstick.scope, yardstick.classes, yardstick.columns, yardstick.options
        aligned = align(missing=options.get("missing"), **rows.by_value([column.name for column in columns]))
        labels = aligned.tables["y"]
        population = read_population(
            aligned,
            labels.map(classes.encode) if classes else read_numbers(labels),
            weight_type=options.get("weight_type", "sampling"),
            categorical=[column.name for column in columns if column.groups and not column.cuts],
            continuous=[column.name for column in columns if not column.groups],
            bands={column.name: column.cuts for column in columns if column.cuts},
        )
        both = list(zip(columns, population.columns, strict=True))
        population = replace(population, columns=[here if here.groups else trained for trained, here in both])
        (people,), bases = population.people.items, scope.bases(population)
        try:
            self.moments: list[Moment] = make_moments(population, bases, scope.criterion, SMALL_GROUP)
        except InputError:  # too few large groups; any other cause is raised again
            self.moments = make_moments(population, bases, scope.criterion)
        self.count, self.yardstick, self._X = aligned.rows, yardstick, rows.X
        self.incumbent = aligned.tables["incumbent"].items[0] if rows.incumbent is not None else None
        self.names = [name for moment in self.moments for name in moment.names]
        self.sources = [column.name for basis in bases for column in basis.columns]
        worths = {"accuracy": ACCURACY} | ({} if yardstick.payoff is None else {"payoff": yardstick.payoff})
        self.quality = Quality(people, worths if classes else None)
        self._groups = {
            label: [GroupSet(basis, people, label, self.quality) for basis in bases]
            for label in ((None, 0, 1) if classes else (None,))
        }
        self.absent = [
            f"{trained.name}={group}"
            for trained, here in both
            for number, group in enumerate(trained.groups)
            if trained.name in self.sources and group not in here.groups and number not in trained.unknown
        ]
        self._products: tuple[Encoding, Callable[[Array], Array]] | None = None

    @cached_property
    def judged_groups(self) -> list[GroupSet]:
        """Those behind the criterion's own gap."""
        return [each for label in CRITERIA[self.yardstick.scope.criterion].labels for each in self._groups[label]]

    def predict(self, model: LinearModel) -> Predictions:
        """The features are read once for all the models that share an encoding."""
        if self._products is None or self._products[0] != model.encoding:
            self._products = model.encoding, model.encoding.products(self._X)
        margins = self._products[1](model.beta[:-1]) + model.beta[-1]
        return Predictions((margins > model.cut).astype(float) if model.classes else margins, margins)

    def metrics(self, predictions: Predictions, estimates: dict[str, Estimate] | None = None) -> dict[str, float]:
        found = {name: each.value for name, each in (estimates or self.quality.estimates(predictions)).items()}
        found |= self.quality.others(predictions)
        means = {label: [each.means(predictions.values) for each in sets] for label, sets in self._groups.items()}
        if not self.yardstick.classes:
            return found | {"mean_gap": widest_gap(means[None])}
        for criterion, name in GAPS.items():
            found[name] = np.max([widest_gap(means[label]) for label in CRITERIA[criterion].labels])
        return found | {"p_rule": least_ratio(means[None])}

    def profile(self, predictions: Predictions) -> Profile:
        binary = self.yardstick.classes is not None
        judged = {each: each.spread(predictions.values) for each in self.judged_groups}
        disparities = {self.yardstick.gap: Disparities(judged, binary=binary)}
        if binary:
            everyone = {each: judged.get(each) or each.spread(predictions.values) for each in self._groups[None]}
            disparities["p_rule"] = Disparities(everyone, binary=True, ratio=True)
        return Profile(self.quality.estimates(predictions), disparities)

    def inference(self, predictions: Predictions, score: str, column: str) -> dict[str, float]:
        """The 95% interval of `score`'s covariance with `column`, and the test of all columns."""
        scores, tests = _scores(predictions, score), self.tests(predictions, score)
        found = {"p_value": chi2_p_value(sum(t.statistic for t in tests), sum(t.df for t in tests))}
        for moment, test in zip(self.moments, tests, strict=True):
            if column in moment.names:
                if len(moment.names) > 1:
                    test = moment.select(np.array([moment.names.index(column)])).test(scores)
                found["covariance"], (found["cov_low"], found["cov_high"]) = test.estimate[0], test.interval()
        return found

    def tests(self, predictions: Predictions, score: str) -> list[ELTest]:
        """The test of zero covariance in each of the criterion's sets of rows."""
        return [moment.test(_scores(predictions, score)) for moment in self.moments]

    def region(self, predictions: Predictions, score: str, pair: list[str], confidence: float) -> tuple[Array, Array]:
        """The covariances with two columns, and the edge of their joint confidence region."""
        for moment in self.moments:
            if len(pair) == len(set(pair) & set(moment.names)) == 2:
                both = moment.select(np.sort([moment.names.index(name) for name in pair]))
                test = both.test(_scores(predictions, score))
                order = [both.names.index(name) for name in pair]
                return test.estimate[order], test.region(confidence)[:, order]
        raise InputError(f"A region needs two of {listing(self.names, 12)}, among the same rows, not {pair}.")


def _scores(predictions: Predictions, score: str) -> Blocks[Array]:
    values, margins = predictions
    return Blocks([values if score == "decision" else PROBABILITY(margins) if score == "probability" else margins])
