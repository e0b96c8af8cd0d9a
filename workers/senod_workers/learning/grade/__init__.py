"""Fit and measure the aesthetic grade.

`commands` has the two commands. They read `cases` from a `feature_table` or from graded `photographs`, `fit`
proportional odds, and write the `report`. The rest is the paper's: `ordinal` has its machines, `svm_search` chooses
one, `fit_svm` makes a site's model of it, and `experiments` repeats its experiments.
"""

__all__ = ["commands", "ordinal"]
