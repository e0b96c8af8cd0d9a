"""The methods and the protocol of the Bayesian surprise paper, as baselines. The daemon runs none of them.

`surprise` is its detector, and `loop` the same as the paper states it. `svm` removes false positives, `comparisons` has
the three simpler methods that it compares with, and `protocol` counts as it does. They are run over a data set in
`calcifications/evaluation/sweeps.py`.
"""

__all__ = ["comparisons", "loop", "protocol", "surprise", "svm"]
