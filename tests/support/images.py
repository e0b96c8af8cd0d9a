"""Mammograms for the tests, and the pipeline run on them without a daemon."""

import csv
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
from pydicom import dcmread
from pydicom.uid import generate_uid

from senod_workers import pipeline
from senod_workers.aesthetics.answer import PhotographAnswer
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.phantoms.datasets import mammogram_dataset
from senod_workers.phantoms.mammograms import draw_phantom, phantom_dataset
from senod_workers.pipeline import study_results
from senod_workers.topics.study import Member
from support.needs import shared

FOUR_VIEWS = (("R", "CC"), ("L", "CC"), ("R", "MLO"), ("L", "MLO"))
SPACING_MM = 0.12


@cache
def phantom(side="L", view="CC", *, singles=2, cluster=7, spacing_mm=SPACING_MM):
    """Each view has its specks in places of its own."""
    seed = FOUR_VIEWS.index((side, view))
    return draw_phantom(side, view, seed=seed, singles=singles, cluster=cluster, spacing_mm=spacing_mm)


def mammogram(side="L", view="CC", *, study_uid=None, singles=2, cluster=7, **attributes):
    drawn = phantom(side, view, singles=singles, cluster=cluster)
    return changed(phantom_dataset(drawn, study_uid=study_uid or generate_uid()), **attributes)


def exam(**attributes):
    study_uid = generate_uid()
    return [mammogram(side, view, study_uid=study_uid, **attributes) for side, view in FOUR_VIEWS]


def stamp(side="L", view="CC", *, study_uid=None, **attributes):
    """A mammogram of a few pixels, for tests that never search it."""
    pixels = np.arange(16, dtype=np.uint16).reshape(4, 4)
    dataset = mammogram_dataset(pixels, side=side, view=view, spacing_mm=0.1, study_uid=study_uid or generate_uid())
    return changed(dataset, **attributes)


def miniature(side="L", view="CC", *, study_uid=None, **attributes):
    """A whole breast at under a third of its size, which is searched in a moment."""
    drawn = phantom(side, view, singles=0, cluster=0, spacing_mm=0.5)
    dataset = mammogram_dataset(
        drawn.pixels, side=side, view=view, spacing_mm=0.15, study_uid=study_uid or generate_uid()
    )
    return changed(dataset, **attributes)


def changed(dataset, **attributes):
    """An attribute set to None is removed."""
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def with_pixels(dataset, pixels, interpretation="MONOCHROME2", bits=12, **attributes):
    dataset.set_pixel_data(np.ascontiguousarray(pixels), interpretation, bits, generate_instance_uid=False)
    return changed(dataset, **attributes)


def truncated(dataset):
    return changed(dataset, PixelData=dataset.PixelData[: len(dataset.PixelData) // 4 * 2])


def save(dataset, folder, name=None):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (name or f"{dataset.SOPInstanceUID}.dcm")
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.save_as(path, enforce_file_format=True)
    return path


def analyse(dataset, folder, **options):
    return analyse_file(save(dataset, folder), folder, **options)


def analyse_file(file, folder, **options):
    """Run the pipeline on one file, and return its analysis with the two shipped topics' answers side by side."""
    whole = pipeline.analyse_image(file, folder / "analysis.zip", **options)
    search, photograph = whole.answer(MammogramAnswer), whole.answer(PhotographAnswer)
    return SimpleNamespace(
        whole=whole,
        header=whole.header,
        reason=whole.reason,
        failed=bool(whole.reason and whole.reason.is_failure),
        findings=search and search.findings,
        display=search and search.display,
        graded=photograph and photograph.graded,
    )


def results_of(files, folder, analysers=None, spacing_mm=None, **options):
    """Return the results of one study, as they read back from disk."""
    members = []
    for index, file in enumerate(files):
        target = folder / f"analysis-{index}.zip"
        members.append(Member(pipeline.analyse_image(file, target, analysers, spacing_mm=spacing_mm), target))
    results = []
    for index, result in enumerate(study_results(members, revision=1, predecessors={}, **options)):
        pipeline.write_result(result, folder / f"result-{index}.dcm")
        results.append(dcmread(folder / f"result-{index}.dcm"))
    return results


def inbreast_exam():
    """Return the first four-view exam with listed calcifications: each image, and its boxes as x0, y0, x1, y1."""
    folder = shared("data/inbreast")
    with (folder / "images.csv").open() as images, (folder / "marks.csv").open() as marks:
        rows, boxes = list(csv.DictReader(images)), list(csv.DictReader(marks))
    for patient in sorted({row["patient_id"] for row in rows}):
        own = [row for row in rows if row["patient_id"] == patient]
        is_whole = sorted((row["side"], row["view"]) for row in own) == sorted(FOUR_VIEWS)
        if is_whole and {row["side"] for row in own if row["labels"] == "complete"} == {"L", "R"}:
            study_uid = generate_uid()
            return [_inbreast_image(folder, row, boxes, study_uid) for row in own]
    raise AssertionError("no patient has four views")


def _inbreast_image(folder, row, boxes, study_uid):
    dataset = mammogram_dataset(
        cv2.imread(str(folder / "images" / row["file"]), cv2.IMREAD_GRAYSCALE),
        side=row["side"],
        view=row["view"],
        spacing_mm=float(row["spacing_mm"]),
        study_uid=study_uid,
        patient_id="INBREAST",
    )
    own = [box for box in boxes if box["image_id"] == row["image_id"] and box["kind"] == "calcification"]
    return dataset, np.array([[float(box[key]) for key in ("x0", "y0", "x1", "y1")] for box in own]).reshape(-1, 4)
