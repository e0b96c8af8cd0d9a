"""Marks on mammograms, readers' verdicts on them, and the site's figures. The rules are in `senod.site_figures`.

`stored_mammograms` has what each search found, and `verdicts` what readers said of it. From both, `exams` works out one
row for each case, which `devices` adds up and watches for drift. `work_lists` says which exam a reader gets next.
"""

__all__ = ["devices", "exams", "stored_mammograms", "verdicts", "work_lists"]
