"""Send each destination its results. There is no networking here.

`queue` takes what is due from the ledger, and records what became of it. It hands the files to a transport, which
`dimse`, `dicomweb` and `worklists` each provide in the form that `transport` lays down. `note_check` stops a rejection
note that would do harm, and `compression` chooses the form in which an overlay goes.
"""
