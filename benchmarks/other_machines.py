"""Compare the findings on images as other machines would make them. Needs ../shared/data.

python benchmarks/other_machines.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from senod_workers import pipeline
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.detector.search import detect
from senod_workers.mammography.calcifications.model import Detector, shipped_model
from senod_workers.mammography.working_image import prepare

DATA = Path(__file__).resolve().parents[2] / "shared/data"
FULL_MM, TWIN_MM = 0.07, 0.07 * 3328 / 2048
SAME_MM = 0.5
SURE = 0.5


def marks(file, spacing_mm):
    """Return the specks and the clusters, each as rows of place in mm and certainty."""
    pixels, detector = cv2.imread(str(file), cv2.IMREAD_ANYDEPTH), Detector(shipped_model())
    prepared = prepare(pixels, spacing_mm=(spacing_mm,) * 2, working_mm=detector.model.working_mm, may_show_muscle=True)
    findings = detect(prepared, detector)
    return [
        np.reshape([(*(np.add(mark.centre, 0.5) * spacing_mm), mark.certainty) for mark in kind], (-1, 3))
        for kind in (findings.specks, findings.clusters)
    ]


def shared_with(these, others, within_mm):
    return f"{(cdist(these[:, :2], others[:, :2]) <= within_mm).any(axis=1).sum()} of {len(these)}"


def main():
    print(
        "| Image | Twin's marks also in the full-size image | The reverse | Sure marks: the same | Clusters: the same |"
    )
    print("|---|---|---|---|---|")
    for file in sorted((DATA / "inbreast/full-size").iterdir()):
        number = file.name.partition("_")[0]
        for twin_file in (DATA / "inbreast/images").glob(f"{number}_*"):
            (full, full_clusters), (twin, twin_clusters) = marks(file, FULL_MM), marks(twin_file, TWIN_MM)
            both_ways = (twin, full), (full, twin)
            cells = [
                *(shared_with(a, b, SAME_MM) for a, b in both_ways),
                ", ".join(shared_with(a[a[:, 2] >= SURE], b, SAME_MM) for a, b in both_ways),
                f"{shared_with(twin_clusters, full_clusters, 3)}, {shared_with(full_clusters, twin_clusters, 3)}",
            ]
            print(f"| {number} | {' | '.join(cells)} |")
    with TemporaryDirectory() as folder:
        source = DATA / "dicom/ge-senographe-rmlo.dcm"
        found = pipeline.analyse_image(source, Path(folder) / "analysis").answer(MammogramAnswer).findings
    print(f"\nGE image: {len(found.clusters)} clusters, {len(found.specks)} calcifications in all")


if __name__ == "__main__":
    main()
