"""Tables 1 and 5 of the paper: how often the 95% EL interval holds the true covariance, and its length."""

import numpy as np
import pandas as pd
from experiment import make_parser, show_beside
from joblib import Parallel, delayed

import elconstraint as elc

# Of (s, x1, x2). The paper's N(0, 2) is read as a variance of 2.
COVARIANCE = np.array([[2, 0.5, 1], [0.5, 1, 0], [1, 0, 1]])
THETAS = {"(1/4, 1/3)": (1 / 4, 1 / 3), "(1/2, 2/3)": (1 / 2, 2 / 3), "(2, 1)": (2, 1), "(3, 2)": (3, 2)}
CELLS = pd.MultiIndex.from_product([THETAS, (100, 200, 500, 800, 1200)], names=["theta", "n"])
PAPER = pd.DataFrame(
    [
        [0.935, 0.330, 0.621, 0.291],
        [0.941, 0.363, 0.570, 0.207],
        [0.943, 0.396, 0.527, 0.131],
        [0.947, 0.408, 0.512, 0.104],
        [0.944, 0.417, 0.501, 0.085],
        [0.935, 0.661, 1.243, 0.582],
        [0.941, 0.726, 1.139, 0.413],
        [0.943, 0.791, 1.053, 0.262],
        [0.947, 0.816, 1.023, 0.207],
        [0.944, 0.834, 1.003, 0.169],
        [0.933, 1.352, 2.813, 1.461],
        [0.943, 1.520, 2.557, 1.037],
        [0.939, 1.684, 2.341, 0.657],
        [0.943, 1.747, 2.266, 0.520],
        [0.945, 1.791, 2.215, 0.424],
        [0.936, 2.434, 4.846, 2.413],
        [0.946, 2.708, 4.421, 1.713],
        [0.939, 2.978, 4.064, 1.085],
        [0.945, 3.082, 3.941, 0.859],
        [0.943, 3.155, 3.856, 0.701],
    ],
    index=CELLS,
    columns=["coverage", "low", "high", "length"],
)


def simulate(theta, rows, repeats):
    """Every θ sees the same draws, as it evidently does in the paper."""
    rng, root = np.random.default_rng(rows), np.linalg.cholesky(COVARIANCE)
    draws = (root @ rng.normal(size=(3, rows)) for _ in range(repeats))
    low, high = np.transpose([elc.covariance_test(theta @ draw[1:], draw[0]).interval(0.95) for draw in draws])
    truth = theta @ COVARIANCE[0, 1:]
    return np.mean((low <= truth) & (truth <= high)), low.mean(), high.mean(), (high - low).mean()


def main(arguments=None):
    parser = make_parser(__doc__, pictures=False)
    parser.add_argument("--repeats", type=int, default=2000, help="for each cell; the paper has 2000")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    options = parser.parse_args(arguments)
    repeats = 40 if options.quick else options.repeats
    cells = Parallel(options.jobs)(delayed(simulate)(np.array(THETAS[name]), n, repeats) for name, n in CELLS)
    ours = pd.DataFrame(cells, index=CELLS, columns=PAPER.columns)
    show_beside(f"95% intervals, {repeats:,} repeats", ours, PAPER)
    coverage, length = (ours - PAPER)["coverage"].abs().max(), (ours / PAPER - 1)["length"].abs().max()
    print(f"Largest difference from the paper: {coverage:.3f} in coverage, {length:.1%} in length.")
    return ours


if __name__ == "__main__":
    main()
