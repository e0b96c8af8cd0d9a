"""Arrays in, findings out. Points are (row, column), with pixel centres on whole numbers."""

__all__ = ["filters", "frame", "location", "pairing", "working_image"]
