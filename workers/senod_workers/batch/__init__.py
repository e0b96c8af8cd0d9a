"""Analyse folders with no daemon, and write the tables. `senod analyze` and the Python API run this.

`run` drives it, with the models in `options`. `discovery` finds the files, and `grouping` makes studies of them.
`study` takes each through the `steps` that read pixels, and keeps its `outcome` in the `store`, which is the output
folder. `tables` writes the outcomes of a whole run. `from_ledger` gives the same outcomes for a daemon's cases.

`run` is exported as a module, so that the Python API need not load its log and progress bars.
"""

from senod_workers.batch.discovery import STRAYS, InputFile, classify, walk
from senod_workers.batch.from_ledger import LedgerCase, LedgerImage, entries_of
from senod_workers.batch.grouping import StudyInputs, group_into_studies
from senod_workers.batch.options import BatchError, Options
from senod_workers.batch.outcome import AnalysedStudy, InputRecord, StudyNames, Versions
from senod_workers.batch.steps import check_landmarks_fit, write_preview
from senod_workers.batch.store import Store, check_out, close_to_others, open_store
from senod_workers.batch.study import Entries, StudyRunner, digests_of
from senod_workers.batch.tables import SUMMARY

__all__ = [
    "STRAYS",
    "SUMMARY",
    "AnalysedStudy",
    "BatchError",
    "Entries",
    "InputFile",
    "InputRecord",
    "LedgerCase",
    "LedgerImage",
    "Options",
    "Store",
    "StudyInputs",
    "StudyNames",
    "StudyRunner",
    "Versions",
    "check_landmarks_fit",
    "check_out",
    "classify",
    "close_to_others",
    "digests_of",
    "entries_of",
    "group_into_studies",
    "open_store",
    "run",
    "walk",
    "write_preview",
]
