"""A case's results, from the order to make them until they are delivered or taken back.

`revisions` orders each set of results and freezes it. `deliveries` queues them for the `destinations`, and `worklists`
has what a reading worklist is told. `retractions` takes wrong results back, with the rejection `notes` that tell a PACS
so. `remakes` replaces a result whose file was damaged on the disk.
"""

__all__ = ["deliveries", "destinations", "notes", "remakes", "retractions", "revisions", "worklists"]
