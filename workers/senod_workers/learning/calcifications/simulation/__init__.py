"""Draw clusters and benign things into real tissue, and imitate other machines.

`patterns` lays out the specks of each kind of cluster, and `drawing` turns specks, arteries and metal into pixels.
`insertion` chooses places for them in a whole mammogram. `overlays` draws them on a blank ground, for the cluster
network's small windows. `processing` alters a whole image as another machine would.
"""

from senod_workers.learning.calcifications.simulation.drawing import CUTOUT_MM, CUTOUT_PX, Canvas
from senod_workers.learning.calcifications.simulation.insertion import InsertedCluster, Inserter, boxes_of
from senod_workers.learning.calcifications.simulation.overlays import Overlays
from senod_workers.learning.calcifications.simulation.patterns import IN_DUCTS, SHARES, Pattern, log_uniform, rotation
from senod_workers.learning.calcifications.simulation.processing import (
    EQUALISED,
    FILM,
    FOR_MEASURING,
    FOR_TRAINING,
    GreyImage,
    Processing,
)

__all__ = [
    "CUTOUT_MM",
    "CUTOUT_PX",
    "EQUALISED",
    "FILM",
    "FOR_MEASURING",
    "FOR_TRAINING",
    "IN_DUCTS",
    "SHARES",
    "Canvas",
    "GreyImage",
    "InsertedCluster",
    "Inserter",
    "Overlays",
    "Pattern",
    "Processing",
    "boxes_of",
    "log_uniform",
    "rotation",
]
