"""What an exam's search means for a reading worklist, and for the PACS's list of series."""

from senod_workers.contract import WorklistState
from senod_workers.mammography.calcifications.reports.coverage import Coverage


def worklist_state(coverage: Coverage) -> WorklistState:
    """Return the state of an exam. A mark counts even if other views were not searched."""
    if any(search.findings and search.findings.attention_marks for search in coverage.searched):
        return WorklistState.MARKED
    return WorklistState.NOT_MARKED if coverage.is_whole else WorklistState.NOT_FULLY_SEARCHED
