"""Surgeons' grades of photographs: signed `reviews`, and the `blind_grades` by which several reviewers are compared."""
