"""Data sets, training, evaluation and phantoms."""
