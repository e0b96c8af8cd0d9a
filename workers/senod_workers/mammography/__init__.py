"""Arrays in, findings out. Points are (row, column), with pixel centres on whole numbers."""
