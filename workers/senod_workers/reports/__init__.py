"""Findings in, DICOM out."""
