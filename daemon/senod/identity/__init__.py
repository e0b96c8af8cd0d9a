"""The rules that say whose an image is. They are pure: no SQL, clock or files.

    history --decide()--> standing --question_of()--> what an operator is asked, if anything

One picture may arrive many times: sent again, with a corrected name, under another patient, or under a new UID. So:

- An *exposure* is one picture, known by its decoded pixels within a study, under whatever SOP Instance UID it comes.
- A *claim* is one arrival of an exposure, with its header and its sender.
- A *filing* is the part of a header that an archive may correct: name, birth date, sex and accession number.
- A *history* is the claims, operators' decisions and PACS's rejection notes of all cases that share an exposure.
- The *standing* says, for each exposure, which claim *holds*, and which others, its *rivals*, dispute that one.

`history` has the events, `differences` compares two headers, `decide` has the rules, and `questions` turns a doubt into
the patients to choose from. `ledger.studies.reconcile` makes the ledger agree with the standing.
"""

from senod.identity.decide import Correction, Exposure, Fate, Standing, decide
from senod.identity.differences import (
    Difference,
    differences,
    filing_differences,
    has_same_pixels,
    says_the_same,
    shown_differences,
)
from senod.identity.history import Claim, Decision, Event, Rejection
from senod.identity.questions import Doubt, PatientChoice, Question, question_of

__all__ = [
    "Claim",
    "Correction",
    "Decision",
    "Difference",
    "Doubt",
    "Event",
    "Exposure",
    "Fate",
    "PatientChoice",
    "Question",
    "Rejection",
    "Standing",
    "decide",
    "differences",
    "filing_differences",
    "has_same_pixels",
    "question_of",
    "says_the_same",
    "shown_differences",
]
