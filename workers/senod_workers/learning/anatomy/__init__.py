"""Measure how well the anatomy is found: the outlines, the nipple, and the pairing of marks between views.

`outlines` has the first two, and `pairs` the third. For that, `pair_trials` searches both views of a breast, with real
clusters or with those of `drawn_pairs`, and `pair_scoring` counts the right pairs and fits the pairing's weights.
"""

__all__ = ["outlines", "pairs"]
