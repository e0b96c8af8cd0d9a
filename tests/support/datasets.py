"""Data sets on disk, in both layouts, and marked images that need no file."""

import csv
import plistlib
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from senod_workers.learning.datasets import ImageRow, MarkedImage


def marked(image_id, labels="complete", *, patient=None, specks=(), clusters=(), spacing_mm=0.1):
    """Boxes are top, left, bottom, right in mm. A speck may be a point."""
    boxes = [box if len(box) == 4 else (*box, *box) for box in specks]
    row = ImageRow(image_id, patient or f"patient-{image_id}", "CC", spacing_mm, labels)
    return MarkedImage(row, Path(image_id), np.reshape(boxes, (-1, 4)) * 1.0, np.reshape(clusters, (-1, 4)) * 1.0)


def write_rows(path, rows, **dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def write_phantoms(folder, phantoms):
    """Write (patient, labels, phantom) triples as 16-bit PNGs with their two tables."""
    (folder / "images").mkdir(parents=True)
    images = [["image_id", "patient_id", "file", "view", "spacing_mm", "labels"]]
    marks = [["image_id", "kind", "x0", "y0", "x1", "y1"]]
    for number, (patient, labels, phantom) in enumerate(phantoms):
        cv2.imwrite(str(folder / "images" / f"{number}.png"), phantom.pixels)
        images.append([number, patient, f"{number}.png", phantom.view, phantom.spacing_mm, labels])
        marks += [[number, "calcification", x, y, x, y] for y, x in phantom.singles + 0.5]
        if len(phantom.cluster):
            marks.append([number, "cluster", *phantom.cluster.min(0)[::-1] - 3, *phantom.cluster.max(0)[::-1] + 3])
    write_rows(folder / "images.csv", images)
    write_rows(folder / "marks.csv", marks)
    return folder


def bare_dicom(path, pixels):
    """As in the INbreast release: a secondary capture with no spacing, side or view."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = uid.SecondaryCaptureImageStorage, "OT"
    dataset.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", 16)
    dataset.save_as(path, enforce_file_format=True)


def write_osirix(path, rois):
    """`rois` are (name, points), each point (x, y)."""
    entries = [
        {"Name": name, "NumberOfPoints": len(points), "Point_px": [f"({x:f}, {y:f})" for x, y in points]}
        for name, points in rois
    ]
    path.write_bytes(plistlib.dumps({"Images": [{"ImageIndex": 0, "NumberOfROIs": len(rois), "ROIs": entries}]}))
