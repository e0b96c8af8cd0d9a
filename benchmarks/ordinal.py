"""Mean absolute error of the ordinal SVMs on a folder of CSV files that have no header and the label last."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from senod_workers.learning.grade.experiments import METHODS
from senod_workers.learning.markdown import markdown_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.csv"))
    tables = [np.loadtxt(path, delimiter=",") for path in paths]
    splits = StratifiedShuffleSplit(5, test_size=0.25, random_state=0)
    rows = []
    for method in METHODS:
        model = make_pipeline(StandardScaler(), method.machine(kernel=method.kernel))
        scores = [
            cross_val_score(model, t[:, :-1], t[:, -1], cv=splits, scoring="neg_mean_absolute_error") for t in tables
        ]
        rows.append([method.title, *(f"{-score.mean():.3f}" for score in scores)])
    print(markdown_table(["Method", *(path.stem for path in paths)], rows))


if __name__ == "__main__":
    main()
