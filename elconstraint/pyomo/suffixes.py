"""The suffixes that a model hands to its solver, read as the `ipopt` executable reads them."""

import warnings
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..base.blocks import Array
from ..base.errors import InputError
from .compiled import CompiledModel

READ = ("scaling_factor", "dual", "ipopt_zL_in", "ipopt_zU_in")
CONSTRAINING = ("sosno", "ref")  # these declare special ordered sets


def _exported(model: Any) -> list[Any]:
    """Those of inner blocks first, so that the outermost has the last word, as in Pyomo's writers."""
    suffixes = model.component_objects(pyo.Suffix, active=True, descend_into=True)
    return [suffix for suffix in suffixes if suffix.export_enabled() and len(suffix)][::-1]


def refuse_unread(model: Any) -> None:
    for suffix in _exported(model):
        if suffix.local_name in CONSTRAINING:
            raise InputError(f"The suffix {suffix.name} declares a special ordered set, which IPOPT cannot handle.")
        if suffix.local_name not in READ:
            warnings.warn(f"The suffix {suffix.name} means nothing to the solver 'elconstraint'.", stacklevel=4)


def _values(model: Any, name: str, components: list[Any]) -> Array:
    """NaN where there is none. An entry for a whole indexed component stands for each of its members."""
    given = {id(key): value for s in _exported(model) if s.local_name == name for key, value in s.items()}
    if not given:
        return np.full(len(components), np.nan)
    everywhere = given.get(id(None))
    found = [c is None or given.get(id(c), given.get(id(c.parent_component()), everywhere)) for c in components]
    return np.array([np.nan if each is None else pyo.value(each) for each in found], dtype=float)


def scaling_factors(model: Any, compiled: CompiledModel) -> tuple[Array, Array]:
    """Of the variables, and of the objective and the constraints."""
    components = [*compiled.variables, compiled.objective, *compiled.constraints]
    factors = _values(model, "scaling_factor", components)
    for k in np.flatnonzero((factors <= 0) | np.isinf(factors)):
        raise InputError(f"The scaling_factor of {components[k].name} must be a positive number, not {factors[k]:g}.")
    return factors[: len(compiled.variables)], factors[len(compiled.variables) :]


def given_multipliers(model: Any, compiled: CompiledModel) -> tuple[Array, Array] | None:
    """Of the constraints and of the bounds, in the signs of `nlp.description.Run`."""
    duals = _values(model, "dual", compiled.constraints)
    at_bounds = np.array([_values(model, name, compiled.variables) for name in ("ipopt_zL_in", "ipopt_zU_in")])
    if np.isnan(duals).all() and np.isnan(at_bounds).all():
        return None
    return -compiled.sense * np.nan_to_num(duals), -compiled.sense * np.nansum(at_bounds, axis=0)
