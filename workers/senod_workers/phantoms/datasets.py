"""Wrap drawn pixels as DICOM objects of a simulated patient."""

from datetime import UTC, datetime

import highdicom as hd
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.sr.codedict import codes

from senod_workers.arrays import Image
from senod_workers.images.headers import VIEWS

_ORIENTATIONS = {"R CC": ["P", "L"], "L CC": ["A", "R"], "R MLO": ["P", "FL"], "L MLO": ["A", "FR"]}


def mammogram_dataset(
    pixels: Image, *, side: str, view: str, spacing_mm: float, study_uid: str, patient_id: str = "PHANTOM"
) -> Dataset:
    """Wrap 8- or 12-bit pixels as a For Presentation mammogram."""
    sop_class_uid = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset = _simulated_dataset(sop_class_uid, "MG", study_uid=study_uid, patient_id=patient_id)
    dataset.ImageType = ["DERIVED", "PRIMARY", ""]
    dataset.PresentationIntentType = "FOR PRESENTATION"
    dataset.BodyPartExamined = dataset.OrganExposed = "BREAST"
    dataset.AnatomicRegionSequence = [hd.sr.CodedConcept.from_code(codes.SCT.Breast)]
    dataset.ImageLaterality, dataset.ViewPosition = side, view
    dataset.ViewCodeSequence = [hd.sr.CodedConcept.from_code(VIEWS[view])]
    dataset.ViewCodeSequence[0].ViewModifierCodeSequence = []
    dataset.PatientOrientation = _ORIENTATIONS[f"{side} {view}"]
    dataset.ImagerPixelSpacing = [round(spacing_mm, 6)] * 2
    dataset.PositionerType, dataset.DetectorType = "MAMMOGRAPHIC", "DIRECT"
    dataset.PixelIntensityRelationship, dataset.PixelIntensityRelationshipSign = "LOG", -1
    dataset.RescaleIntercept, dataset.RescaleSlope, dataset.RescaleType = 0, 1, "US"
    dataset.PresentationLUTShape = "IDENTITY"
    bits = 8 if pixels.dtype == np.uint8 else 12
    dataset.WindowCenter, dataset.WindowWidth = 2 ** (bits - 1), 2**bits
    dataset.set_pixel_data(pixels, "MONOCHROME2", bits, generate_instance_uid=False)
    return dataset


def photograph_dataset(rgb: Image, *, study_uid: str, patient_id: str = "PHANTOM") -> Dataset:
    """Return a VL Photographic image of (rows, columns, 3) sRGB bytes."""
    dataset = _simulated_dataset(uid.VLPhotographicImageStorage, "XC", study_uid=study_uid, patient_id=patient_id)
    dataset.ImageType = ["ORIGINAL", "PRIMARY"]
    dataset.BodyPartExamined, dataset.ImageLaterality = "BREAST", "B"
    dataset.AnatomicRegionSequence = [hd.sr.CodedConcept.from_code(codes.SCT.Breast)]
    dataset.PatientOrientation = ["L", "F"]
    dataset.set_pixel_data(rgb, "RGB", 8, generate_instance_uid=False)
    return dataset


def _simulated_dataset(sop_class_uid: str, modality: str, *, study_uid: str, patient_id: str) -> Dataset:
    """Return the header that every simulated image has."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID = sop_class_uid
    dataset.SOPInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(None), uid.generate_uid(None)
    dataset.StudyInstanceUID = study_uid
    dataset.PatientID, dataset.PatientName = patient_id, f"{patient_id}^Simulated"
    dataset.PatientBirthDate, dataset.PatientSex = "", "F"
    dataset.StudyDate = dataset.ContentDate = datetime.now(UTC).strftime("%Y%m%d")
    dataset.StudyTime = dataset.ContentTime = "120000"
    dataset.AccessionNumber, dataset.StudyID, dataset.ReferringPhysicianName = "", "1", ""
    dataset.Modality, dataset.Manufacturer = modality, "Simulated"
    dataset.SeriesNumber = dataset.InstanceNumber = 1
    dataset.AcquisitionContextSequence = []
    dataset.BurnedInAnnotation, dataset.LossyImageCompression = "NO", "00"
    return dataset
