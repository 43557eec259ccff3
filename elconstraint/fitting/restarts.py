"""More starts than one, since (8) can have several local optima."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..base.blocks import Array
from ..program import Outcome
from .fitter import Fitter

T = TypeVar("T")
SAME = 1e-6  # objectives within this share of each other are one optimum's


def best_of_starts(fitter: Fitter, fit: Callable[[Array | None], tuple[Outcome, T]], starts: int) -> tuple[Outcome, T]:
    """The usual start comes first. The others are seeded, around the line from the constant model to the free one."""
    program, found = fitter.program, [fit(fitter.request.start)]
    if starts == 1:
        return found[0]
    rng, reach = np.random.default_rng(0), fitter.rough() - program.constant
    scales = program.design.encoding.scales
    spread = np.append(np.sqrt(np.mean((reach[:-1] * scales) ** 2)) / scales, 0)
    while len(found) < starts and not fitter.out_of_time():
        noise = program.design.shifted(spread * rng.normal(size=len(reach)), -1)
        start = program.constant + rng.uniform(0.2, 1) * (reach + noise)
        if program.bounds is not None:
            start[:-1] = start[:-1].clip(*program.bounds)
        found.append(fit(start))
    objectives = {
        k: program.objective(outcome.beta) / program.target.size
        for k, (outcome, _) in enumerate(found)
        if outcome.beta is not None and outcome.termination.is_solved
    }
    if not objectives:
        return found[0]
    best = min(objectives, key=objectives.__getitem__)
    agree = sum(value <= objectives[best] * (1 + SAME) for value in objectives.values())
    fitter.notes.append(
        f"Of {len(found)} starts, {len(objectives)} were solved and {agree} reached this optimum. Their objectives "
        f"run from {objectives[best]:.6f} to {max(objectives.values()):.6f}."
    )
    return found[best]
