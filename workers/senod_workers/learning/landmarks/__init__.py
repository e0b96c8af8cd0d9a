"""Fit the shape prior, and evaluate the landmark finder."""
