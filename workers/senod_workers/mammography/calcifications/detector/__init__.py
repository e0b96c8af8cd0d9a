"""The stages of the search, from a working image to its findings. `search.py` runs them in order.

`specks` finds the single calcifications, and `places` where they gather. The `cluster_network` judges `crops` of those
places, and `cluster_score` joins its view with the specks' evidence. `marks` chooses what to report.
"""

from senod_workers.mammography.calcifications.detector.cluster_network import INPUT, judge_crops
from senod_workers.mammography.calcifications.detector.cluster_score import (
    JudgedPlaces,
    find_clusters,
    image_score,
    judge_places,
    place_scores,
)
from senod_workers.mammography.calcifications.detector.crops import (
    CROP_MM,
    CROP_PX,
    WINDOW_MM,
    crop_of,
    cut_window,
    noise_of,
    normalise,
    resample,
)
from senod_workers.mammography.calcifications.detector.marks import choose_marks, free_chains, group_certainty
from senod_workers.mammography.calcifications.detector.places import Places, find_places
from senod_workers.mammography.calcifications.detector.search import detect, search_image

__all__ = [
    "CROP_MM",
    "CROP_PX",
    "INPUT",
    "WINDOW_MM",
    "JudgedPlaces",
    "Places",
    "choose_marks",
    "crop_of",
    "cut_window",
    "detect",
    "find_clusters",
    "find_places",
    "free_chains",
    "group_certainty",
    "image_score",
    "judge_crops",
    "judge_places",
    "noise_of",
    "normalise",
    "place_scores",
    "resample",
    "search_image",
]
