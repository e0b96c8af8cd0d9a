"""Find the landmarks of a frontal torso photograph, or decline it."""

from senod_workers.aesthetics.finding.search import Found, estimate_tilt, find_landmarks

__all__ = ["Found", "estimate_tilt", "find_landmarks"]
