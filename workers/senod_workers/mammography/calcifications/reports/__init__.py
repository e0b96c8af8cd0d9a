"""The CAD report, overlays and presentation states of a study's mammograms."""

from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.mammography.calcifications.reports.exam import Exam, ExamFinding, PlacedCluster, sighting_of
from senod_workers.mammography.calcifications.reports.results import mammogram_results

__all__ = ["Coverage", "Exam", "ExamFinding", "PlacedCluster", "mammogram_results", "sighting_of", "wording"]
