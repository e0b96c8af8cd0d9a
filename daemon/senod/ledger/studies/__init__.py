"""Studies and their images: what has arrived, whose it is, and how long it is kept.

    arrivals --> histories --> reconcile --> images, patients --> cases --> retention

`arrivals` appends each received image to one of the `histories`. `reconcile` has `senod.identity` judge that history,
and brings the study's `images` and the details in `patients` into line. `cases` decides when the study is complete, and
`retention` when it may expire.

`withdrawals` erases a study on an operator's order, `uploads` has what the console checks a new photograph against, and
`old_formats` finishes the migration of a case that an earlier release stored.
"""

__all__ = ["arrivals", "cases", "histories", "images", "patients", "reconcile", "retention", "uploads", "withdrawals"]
