"""Everything public has a numpydoc docstring that names every argument. Their examples run as doctests."""

import inspect
from functools import cached_property
from importlib import import_module

import pytest
from numpydoc.docscrape import NumpyDocString

PACKAGES = ["elconstraint", "elconstraint.pyomo", "elconstraint.cvxpy"]
EXPORTS = [f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__]


def faults(name, thing):
    doc = NumpyDocString(inspect.getdoc(thing) or "")
    if not doc["Summary"]:
        yield f"{name} has no docstring"
    elif callable(thing) and not (inspect.isclass(thing) and issubclass(thing, BaseException | str)):
        # The fields of a record that users only read are its Attributes.
        entries = doc["Parameters"] + doc["Other Parameters"] + doc["Attributes"]
        described = {each.strip(" *\\") for entry in entries if entry.desc for each in entry.name.split(",")}
        arguments = {each for each in inspect.signature(thing).parameters if each != "self" and each[0] != "_"}
        yield from (f"{name} does not describe {each}" for each in sorted(arguments - described))
        given = {each.strip(" *\\") for entry in doc["Parameters"] for each in entry.name.split(",")}
        if not any(each.kind == each.VAR_KEYWORD for each in inspect.signature(thing).parameters.values()):
            yield from (f"{name} has no argument {each}" for each in sorted(given - arguments))


def own_members(cls):
    """Public methods and properties, but for those that other libraries define."""
    for name in dir(cls):
        member = getattr(cls, name, None)
        function = getattr(member, "func" if isinstance(member, cached_property) else "fget", member)
        if name[0] != "_" and inspect.isroutine(function) and "elconstraint" in (function.__module__ or ""):
            yield name, member


@pytest.mark.parametrize("export", EXPORTS)
def test_docstring(export):
    package, _, name = export.rpartition(".")
    thing = getattr(import_module(package), name)
    found = list(faults(name, thing))
    if inspect.isclass(thing) and not issubclass(thing, BaseException | str):
        found += [fault for each, member in own_members(thing) for fault in faults(f"{name}.{each}", member)]
    if not (inspect.isclass(thing) and issubclass(thing, BaseException)) and ">>>" not in (thing.__doc__ or ""):
        found.append(f"{name} has no example")
    assert not found, "; ".join(found)
