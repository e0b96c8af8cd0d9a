"""Train and evaluate the calcification detector."""
