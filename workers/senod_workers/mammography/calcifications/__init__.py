"""Find calcifications and their clusters in a prepared mammogram."""

__all__ = ["analyser", "answer", "findings", "model", "shapes", "spec", "summary"]
