"""A trial on a site's own exams: read their outcomes, join them to senod's tables, and report how senod did.

`evaluation` takes the steps in turn, and loads Matplotlib. `outcomes` and `senod_tables` read the two inputs.
`matching` says which accession numbers are the same, and `joining` gives each exam its outcome. `figures` measures,
with the statistics of `estimates`. `report`, `plots` and `exam_lists` write the result.
"""

from senod_workers.learning.exams.matching import match_accessions
from senod_workers.learning.exams.outcomes import ExamOutcome, Outcome, read_accessions, read_outcomes

__all__ = ["ExamOutcome", "Outcome", "evaluation", "match_accessions", "read_accessions", "read_outcomes"]
