"""Data for the tests: generated, or read from the optional folder of real data beside the checkout."""

import json
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def shared_path(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}")
    return SHARED / name


@cache
def _read(path):
    return pd.read_csv(path)


def shared_table(name):
    return _read(shared_path(f"data/{name}")).copy()


def reference(name):
    return json.loads(shared_path(f"reference/{name}").read_text())
