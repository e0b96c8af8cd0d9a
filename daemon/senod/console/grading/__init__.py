"""Grading photographs.

`photographs` gathers what is known of each, and `blindness` says who has seen the machine's grade. The pages are
`review_lists`, the landmark `editor` with its `landmark_template` and `signing`, a `patient`'s visits, the reviewers'
`agreement`, and the `export`.
"""

from senod.console.grading import agreement, editor, export, patient, photographs, review_lists, signing

__all__ = ["ROUTERS", "photographs"]

ROUTERS = (
    review_lists.router,
    editor.router,
    signing.router,
    patient.router,
    agreement.router,
    export.router,
)
