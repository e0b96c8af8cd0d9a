"""What an analysis provides, and what it is given. Its *topic* is its name in settings, ledger and results.

It provides a `spec` with its `settings`, which is all that the daemon needs, and an `analyser` for the workers. That
gives an `answer` for each image, and then turns a `study` of answers into results.

`spec` and `settings` load no image code; the rest do.
"""

__all__ = ["analyser", "answer", "settings", "spec", "study"]
