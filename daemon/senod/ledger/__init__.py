"""The SQLite ledger: the truth about every case, job and delivery. All of senod's SQL is here.

`database` opens it, `migrations/` builds its schema, and `entries` has its rows as typed records, with what each column
means. The other modules are functions on an open transaction, which take the time as an argument.

- `studies/` takes images in, settles whose they are, and decides when a case is complete, expired or erased.
- `work/` hands out the workers' jobs, and takes in their outcomes.
- `results/` freezes results, queues them for each destination, and takes wrong ones back.
- `fetching/` tracks what is fetched from archives.
- `reading/` has readers' verdicts on mammograms and the site's figures, and `review/` surgeons' grades of photographs.
- `access/` has the accounts and the audit trail, and `queries/` what the console, status and the metrics read.
- `trash` lists the files to delete, and `backups` has what a backup asks of a ledger.

A *case* is one study of one patient. A *revision* is one set of its results. *Bulk* work, such as a fetch of past
studies, waits behind *fresh* work. `senod.identity` explains claims, exposures and histories.

The SQL steers SQLite's planner, so that queries stay quick in a large ledger. A `+` before a column keeps it from using
that column's index, `CROSS JOIN` fixes the order of a join, and `INDEXED BY` names the index. None changes the answer.
"""

__all__ = ["backups", "database", "entries", "trash"]
