"""What the search is told of a compiled model: where its fairness rows stand, its units, and its starts."""

from functools import partial
from typing import Any

import numpy as np

from ..base.blocks import Array, Blocks
from ..constraints.conditions import Likelihood
from ..fairness.scores import Smooth
from ..nlp.description import FairRows, Units
from ..nlp.scaled import Scaled
from ..nlp.stages import Starts
from ..program import Program, Target
from ..program.losses import LossSum
from ..program.start import boundary_start
from .block import FairnessBlock
from .compiled import CompiledModel
from .suffixes import given_multipliers, scaling_factors
from .sum_over_rows import Features, SumOverRows


class Description:
    def __init__(self, model: Any) -> None:
        self.model, self.compiled = model, CompiledModel(model)
        self._row_of = {id(constraint): row for row, constraint in enumerate(self.compiled.constraints)}
        self.blocks = [each for each in FairnessBlock.all_in(model) if self._is_whole(each)]
        self.loss, self.loss_weight = self._find_loss()
        self.units = self._units()

    def scaled(self) -> Scaled:
        return Scaled(self.compiled, [self._places(each) for each in self.blocks], self.units)

    def starts(self, problem: Scaled, deadline: float, keep_own: bool) -> Starts:
        own = self.compiled.current() * problem.x_scale
        if given := given_multipliers(self.model, self.compiled):
            prices, at_bounds = given
            return Starts(own, prices / problem.price_scale, own, at_bounds * problem.objective_scale / problem.x_scale)
        self._start_as_a_problem(deadline)
        x, y = self.compiled.current() * problem.x_scale, None
        if (self.blocks or self.loss is not None) and all(each.prices is not None for each in self.blocks):
            y = np.zeros(len(problem.row_scale))
            for each, fair in zip(self.blocks, problem.fair, strict=True):
                assert each.prices is not None
                y[fair.rows[: len(each.prices)]] = each.prices
            y /= problem.price_scale
        return Starts(x, y, own if keep_own else None)

    def _is_whole(self, fairness: FairnessBlock) -> bool:
        if fairness.condition is None or not fairness.is_as_built:
            return False
        if isinstance(fairness.condition, Likelihood) and not 1e-12 < (fairness.block.chi2.ub or 0) < np.inf:
            return False
        return all(id(each) in self.compiled.position for each in fairness.lam)

    def _places(self, fairness: FairnessBlock) -> FairRows:
        assert fairness.condition
        compiled, features = self.compiled, fairness.margins.features
        means = [
            (self._row_of[id(row)], compiled.position[id(fairness.block.mean_score[k])])
            for k, row in getattr(fairness.block, "mean_equation", {}).items()
            if row.active and not fairness.block.mean_score[k].fixed
        ]

        def by_pyomo(x: Array, score: Smooth) -> Blocks[Array]:
            compiled.load(x)
            return fairness.margins.values(score)

        return FairRows(
            fairness.condition,
            np.array([self._row_of[id(row)] for row in fairness.rows]),
            compiled.positions(fairness.lam),
            partial(compiled.scores, fairness.sums[0][0]) if fairness.sums else by_pyomo,
            features.unit if features else 1.0,
            *np.array(means, dtype=int).reshape(-1, 2).T,
        )

    def _find_loss(self) -> tuple[SumOverRows | None, float]:
        """The vectorised loss in the objective and its coefficient there, which is 1/n in a mean."""
        algebra = self.compiled.algebra
        for slope, row, place in zip(*algebra.linear, strict=True):
            leaf = algebra.leaves[place]
            if (
                row == 0
                and slope > 0
                and isinstance(leaf, SumOverRows)
                and isinstance(leaf.source.term.function, LossSum)
            ):
                return leaf, float(slope)
        return None, 1.0

    def _units(self) -> Units:
        compiled, unit = self.compiled, 1.0
        sizes, steps = np.full((2, len(compiled.variables)), np.nan)
        margins: list[tuple[Features | None, Any]] = [(each.features, each.nodes[0].args) for each in compiled.passes]
        margins += [(each.margins.features, each.margins.coefficients) for each in self.blocks]
        for features, coefficients in dict(margins).items():
            if features is not None:
                unit = features.unit
                scales = np.append(features.design.encoding.scales, 1) * np.sqrt(features.design.rows) / unit
                for coefficient, scale in zip(coefficients, scales, strict=False):
                    if id(coefficient) in compiled.position:
                        sizes[compiled.position[id(coefficient)]] = scale
                        steps[compiled.position[id(coefficient)]] = np.sqrt(features.design.rows) / scale
        slopes, rows, leaves = compiled.algebra.linear
        return Units(
            sizes,
            steps,
            self.loss_weight * unit**2,
            self.loss is not None,
            max((each.features.design.rows for each in compiled.passes), default=1),
            (slopes, rows, compiled.positions(compiled.algebra.leaves)[leaves]),
            *scaling_factors(self.model, compiled),
        )

    def _start_as_a_problem(self, deadline: float) -> None:
        """Where a hand-built model is logistic regression with additions, start it as `Problem` would be."""
        loss, blocks, position = self.loss, self.blocks, self.compiled.position
        if loss is None or all(each.prices is not None for each in blocks):
            return
        features, term = loss.source.features, loss.source.term
        same = all(list(map(id, each.margins.coefficients)) == list(map(id, loss.args)) for each in blocks)
        if not same or any(each.margins.features is not features for each in blocks):
            return
        assert isinstance(term.function, LossSum)
        program = Program(
            features.design,
            features.work,
            Target.on(term.function.loss, term.rows),
            ridge=features.design.encoding.scales**2,
            fit_intercept=id(loss.args[-1]) in position or bool(features.design.shift.any()),
        )
        start = boundary_start(program.under(*(each.condition for each in blocks)), deadline=deadline)
        for variable, value in zip(loss.args, start.beta.tolist(), strict=True):
            if id(variable) in position:
                variable.set_value(value, skip_validation=True)
        for each, guess in zip(blocks, start.guesses, strict=True):
            each.apply_guess(guess, self.loss_weight)
