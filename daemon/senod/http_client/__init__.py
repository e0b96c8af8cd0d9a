"""Calls to DICOMweb servers and webhooks."""
