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
    elif doc["Attributes"] and not doc["Parameters"]:
        return  # a record that users read and do not make
    elif callable(thing) and not is_plain(thing):
        arguments = {name: each for name, each in inspect.signature(thing).parameters.items() if name != "self"}
        entries = doc["Parameters"] + doc["Other Parameters"]
        described = {each.strip(" *\\") for entry in entries if entry.desc for each in entry.name.split(",")}
        yield from (f"{name} does not describe {each}" for each in arguments if each not in described)
        if all(each.kind != each.VAR_KEYWORD for each in arguments.values()):
            yield from (f"{name} has no argument {each}" for each in sorted(described - set(arguments)))


def is_plain(thing):
    """An error, a warning or an enumeration, whose arguments and methods are Python's."""
    return inspect.isclass(thing) and issubclass(thing, BaseException | str)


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
    if inspect.isclass(thing) and not is_plain(thing):
        found += [fault for each, member in own_members(thing) for fault in faults(f"{name}.{each}", member)]
    if not is_plain(thing) and ">>>" not in (thing.__doc__ or ""):
        found.append(f"{name} has no example")
    assert not found, "; ".join(found)
