"""Wrap a drawn picture as a DICOM photograph."""

import highdicom as hd
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from senod_workers.arrays import Image
from senod_workers.phantoms.mammograms import simulated_dataset


def photograph_dataset(rgb: Image, *, study_uid: str, patient_id: str = "PHANTOM") -> Dataset:
    """Return a VL Photographic image of (rows, columns, 3) sRGB bytes."""
    dataset = simulated_dataset(uid.VLPhotographicImageStorage, "XC", study_uid=study_uid, patient_id=patient_id)
    dataset.ImageType = ["ORIGINAL", "PRIMARY"]
    dataset.BodyPartExamined, dataset.ImageLaterality = "BREAST", "B"
    dataset.AnatomicRegionSequence = [hd.sr.CodedConcept.from_code(codes.SCT.Breast)]
    dataset.PatientOrientation = ["L", "F"]
    dataset.set_pixel_data(rgb, "RGB", 8, generate_instance_uid=False)
    return dataset
