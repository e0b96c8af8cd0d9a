"""Measure a calcification model, and write the tables and plots.

`report` puts all together, and loads Matplotlib. `sweeps` runs senod and the paper's methods at many thresholds,
`counts` counts their hits, and `froc` and `sweep_tables` show those. `cluster_tables` follows each real cluster,
`stress` tries inserted clusters and other machines' processing, and `calibration` checks the scores. `card` writes a
model with its card.
"""

__all__ = ["card", "cluster_tables", "report", "sweeps"]
