"""Find the landmarks of a frontal torso photograph, or decline it."""

from senod_workers.aesthetics.finding.search import Found, find_landmarks

__all__ = ["Found", "find_landmarks"]
