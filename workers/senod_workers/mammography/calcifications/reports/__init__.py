"""The CAD report, overlays and presentation states of a study's mammograms.

`results` decides which are made. Each draws on the `exam`, which numbers and pairs the marks, on its `coverage`, which
says what was not searched, and on the shared `wording`. The writers are `cad_sr` with `sr_findings`, `measurements`,
`presentation_state`, and `pictures` for the overlays.
"""

from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.mammography.calcifications.reports.exam import Exam, ExamFinding, PlacedCluster, sighting_of
from senod_workers.mammography.calcifications.reports.results import mammogram_results

__all__ = ["Coverage", "Exam", "ExamFinding", "PlacedCluster", "mammogram_results", "sighting_of", "wording"]
