"""Surgeons' grades of photographs: signed `reviews`, and the `blind_grades` by which several reviewers are compared."""

__all__ = ["blind_grades", "reviews"]
