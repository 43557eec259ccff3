"""What a modelling language must tell of a program, and what one call of a solver takes and gives."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from ..base.blocks import Array, Blocks
from ..base.termination import Termination
from ..constraints.conditions import Condition
from ..fairness.scores import Smooth


class Evaluated(Protocol):
    @property
    def values(self) -> Array: ...
    @property
    def jacobian(self) -> Array: ...


class Functions(Protocol):
    """Row 0 is the objective, as a minimum, and the other rows are the constraints, all in the model's units."""

    bounds: Array  # a row of lower ones and a row of upper ones
    row_bounds: Array  # likewise, of the constraints
    integer: Array  # a mask of the variables
    dense: int  # so many variables, the first, are read by sums over the data's rows
    jacobian_index: Array
    hessian_index: Array  # of the lower triangle

    def first(self, x: Array) -> Evaluated: ...
    def second(self, x: Array, multipliers: Array, exact: bool) -> Array: ...
    def row_name(self, constraint: int) -> str: ...


class FairRows(NamedTuple):
    """Where one fairness condition stands in the program."""

    condition: Condition
    rows: Array  # for a likelihood: the χ² row, then the λ equation
    lam: Array
    scores: Callable[[Array, Smooth], Blocks[Array]]  # of the data's rows, at an unscaled x
    unit: float  # of a margin
    mean_rows: Array  # in plain algebra, equations that read: variable − mean score = 0
    means: Array  # those variables


class Units(NamedTuple):
    """What is known of the sizes in a program. NaN stands for nothing."""

    coefficients: Array  # for each variable that is a coefficient, one over its standard error, roughly
    margin_steps: Array  # and the change in it that moves the margins by about 1
    objective: float  # what one unit of summed loss adds to it
    has_loss: bool
    data_rows: int
    linear: tuple[Array, Array, Array]  # slope, row and variable of each linear term; past the variables, a sum
    chosen_variables: Array  # the user's own scaling factors, which overrule ours
    chosen_rows: Array


class Attempt(NamedTuple):
    """One call of a solver, in scaled units. Multipliers `y` make it a warm start."""

    x: Array
    y: Array | None
    bounds: Array
    row_bounds: Array
    patience: int | None = None  # iterations after which another start is the better bet
    bound_multipliers: Array | None = None


class Run(NamedTuple):
    """Where one call of a solver ended."""

    x: Array
    y: Array
    bound_multipliers: Array  # positive at an upper bound
    termination: Termination
    message: str
    iterations: int
