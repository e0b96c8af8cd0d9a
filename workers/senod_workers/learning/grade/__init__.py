"""Fitting and measuring the aesthetic grade."""
