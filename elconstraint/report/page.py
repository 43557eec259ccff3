"""The templates, and how they write numbers. Everything that they are given is escaped."""

import platform
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__

LIBRARIES = ("numpy", "scipy", "pandas")


def _formatted(pattern: str, scale: float = 1) -> Callable[[Any], str]:
    def write(value: Any) -> str:
        return "–" if pd.isna(value) else pattern.format(scale * value).replace("inf", "∞")

    return write


TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {
    "percent": _formatted("{:.1f}%", 100),
    "points": _formatted("{:+.1f}", 100),
    "fixed": _formatted("{:.2f}"),
    "rounded": _formatted("{:.3g}"),
    "number": _formatted("{:.4g}"),
    "whole": _formatted("{:,.0f}"),
    "chance": lambda p: "< 0.0001" if p < 1e-4 else _formatted("{:.2g}")(p),
    "spoken": lambda name: name.replace("_", " "),
}


def render(template: str, libraries: tuple[str, ...] = (), /, **content: Any) -> str:
    versions = {"elconstraint": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in (*LIBRARIES, *libraries)}
    return TEMPLATES.get_template(template).render(versions=versions, **content)
