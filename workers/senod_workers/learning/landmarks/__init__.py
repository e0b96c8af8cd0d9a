"""Fit the two models of the landmark finder, and evaluate it.

`shape_prior` fits the prior to real keypoints. `fit_network` trains the network on drawn `examples`, and needs PyTorch.
`evaluation` runs the finder on `pictures` whose landmarks are known. It writes their `results` as a `report`, of which
`lighting` has the part on a room's lamps.
"""

__all__ = ["evaluation", "fit_network", "shape_prior"]
