"""Simulated mammograms and torsos with known truth, for the demo, tests and evaluation."""
