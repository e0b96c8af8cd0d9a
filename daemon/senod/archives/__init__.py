"""Fetch studies from a PACS, and look up patients. The networking is in `dimse` and `dicomweb`.

- `archive` says what senod asks of a PACS, and `listing` gets a whole list of studies from one that cuts its answers.
- `fetcher` works through an archive's fetches and its poll. For each study, `study_intake` decides which images to
  bring and enters them, and `handover` passes them on to `senod fetch --save-images`.
- `lookup` finds a patient by her ID, for the console.
"""
