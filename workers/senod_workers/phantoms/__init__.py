"""Simulated images with known truth, for the demo, tests, training and evaluation.

`mammograms` draws X-rays, `torso/` draws photographs, and `datasets` wraps either as DICOM.
"""

__all__ = ["datasets", "mammograms"]
