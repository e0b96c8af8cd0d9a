"""Find the landmarks of a frontal torso photograph, or decline it.

`search` runs the steps on the log colours of `picture`:

1. `spots` finds round patches that may be areolae.
2. `fit` frames the chest around the likeliest pairs, and narrows the shape `prior` with each cue: the `contours` along
   the edges that the `network` draws, the outline of the `trunk` with its `tilt`, and the features on the `midline`.
3. `checks` decides whether the picture supports every landmark. If not, `scene` says whether it shows a torso at all.
"""

from senod_workers.aesthetics.finding.search import estimate_tilt, find_gradable, find_landmarks

__all__ = ["estimate_tilt", "find_gradable", "find_landmarks", "network", "picture", "prior"]
