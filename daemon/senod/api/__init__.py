"""The Python API. Use it through `senod` itself, as in `senod.analyze_image(path)`.

The analysis runs in a helper process. So the caller's own process loads no image code, and nothing that a library
prints, warns of or sets can reach it. `functions` sends a `request` to the helper, and gets `results` or `errors` back.
In the helper, `sources` writes arrays and data sets as files, and `work` runs the steps of `senod analyze` on them.
"""

__all__ = ["errors", "functions", "results"]
