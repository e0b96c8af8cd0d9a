"""A small analysis that lives only in the tests: the mean stored value of each mammogram."""
