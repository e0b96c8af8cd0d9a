"""The report and overlay of a study's photographs.

`results` chooses the photograph that gives the grade, and decides what to send. `grade_sr` writes the report and
`grade_overlay` the picture, both with the sentences of `grade_wording`. `torso_picture` draws the landmarks on the
photograph, in the image's own job.
"""

__all__ = ["grade_wording", "results", "torso_picture"]
