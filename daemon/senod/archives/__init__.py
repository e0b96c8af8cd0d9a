"""Fetch studies from a PACS, and look up patients. The networking is in `dimse` and `dicomweb`."""
