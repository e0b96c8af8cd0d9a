"""The Python API. Use it through `senod` itself, as in `senod.analyze_image(path)`.

The analysis runs in a helper process. So the caller's own process loads no image code, and nothing that a library
prints, warns of or sets can reach it. `work.py` and `sources.py` run in the helper.
"""
