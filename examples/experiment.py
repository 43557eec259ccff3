"""What the paper's experiments share: their options, their simulated data and how they show results.

The paper is Liu and Zhao, "Empirical Likelihood for Fair Classification", ICLR 2024.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal

# Problem (8) as the paper states it, with no penalty, no intercept and no pooling of rare categories.
PAPER_MODEL = {"l2": 0, "fit_intercept": False, "min_rows": 1}


def make_parser(doc, pictures=True):
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a few repeats only, to see that it runs")
    if pictures:
        parser.add_argument("--pictures", type=Path, default=Path(), help="the folder for the pictures")
    return parser


def show_beside(title, ours, paper, digits=3):
    """Each of our figures, with the paper's in brackets."""
    paper = paper.loc[ours.index, ours.columns]
    cells = ours.map(lambda value: f"{value:.{digits}f}") + paper.map(lambda value: f" ({value:.{digits}f})")
    print(f"{title}. The paper's figures are in brackets.\n{cells.to_string()}\n")


def save(figure, options, name):
    options.pictures.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.pictures / name, dpi=100)
    print(f"Wrote {options.pictures / name}")


def two_gaussians(seed, rows=2000, angle=np.pi / 3):
    """The data of section 4.2: two Gaussian classes, and a group that follows the rotated features."""
    rng = np.random.default_rng(seed)
    negative, positive = (
        multivariate_normal([-2, -2], [[10, 1], [1, 3]]),
        multivariate_normal([2, 2], [[5, 1], [1, 5]]),
    )
    y = rng.integers(0, 2, rows)
    X = np.where(y[:, None], positive.rvs(rows, rng), negative.rvs(rows, rng))
    # A row vector times the matrix. The other way round, the unconstrained p% is far below the paper's.
    turned = X @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    group = rng.random(rows) < positive.pdf(turned) / (positive.pdf(turned) + negative.pdf(turned))
    return pd.DataFrame({"x1": X[:, 0], "x2": X[:, 1], "s": group.astype(int), "y": y})
