"""From a photograph and its landmarks to the paper's measures, and how far those can be trusted.

`asymmetry` needs the landmarks alone. `colour` compares the breasts' pixels, within the masks of `regions`, once
`lighting` has taken side light out. `noise` says how much a measure moves when the patient has not changed.
"""

__all__ = ["asymmetry", "colour", "noise", "regions"]
