"""DICOMweb: STOW-RS in, and STOW-RS, QIDO-RS and WADO-RS out.

`receiver` takes images from senders, `transport` stores results in a destination, and `archive` searches and retrieves.
`parts` reads the files out of an HTTP body, for the first and the last.
"""

__all__ = ["archive", "receiver", "transport"]
