"""Find calcifications and their clusters in a mammogram, and report them.

The pipeline calls the `analyser`. That runs the `detector` with a `model`, keeps the `findings` in an `answer`, and has
`reports` write the results of a study, less its `duplicates`. The daemon loads only the `spec`, and keeps a `summary`.
"""

__all__ = ["analyser", "answer", "findings", "model", "shapes", "spec", "summary"]
