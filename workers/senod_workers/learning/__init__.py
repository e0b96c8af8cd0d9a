"""Training and evaluation: what `senod train`, `senod evaluate` and `senod adapt` do.

| Package | Subject |
|---|---|
| `calcifications/` | The detector. Its baselines are in `paper/`, and it learns from the mammograms of `datasets/`. |
| `anatomy/` | The outlines and the nipple on a mammogram, and the pairing of marks between views |
| `exams/` | A trial against the outcomes of a site's own exams |
| `grade/`, `landmarks/` | The grade of a photograph, and the finder of its landmarks |

They share `tables`, which reads a user's spreadsheet, `stats` for intervals, `markdown` for reports, and `descent` for
PyTorch. Of all this, the daemon runs only `stats`, for the console's figures of agreement.

A package imports its exports at once, unless that would load libraries which some of its users do not need. Its
`__all__` then names modules.
"""

__all__ = ["DatasetError", "markdown", "stats", "tables"]


class DatasetError(Exception):
    """A data set cannot be used. The message names the file, and the row or the cause, but no patient."""
