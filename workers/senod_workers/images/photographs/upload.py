"""Wrap a camera's JPEG as a DICOM photograph. The console runs this in a process of its own."""

from pathlib import Path

import highdicom as hd
import PIL.Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.sr.codedict import codes

from senod_workers.arrays import Image
from senod_workers.contract import Upload
from senod_workers.images.photographs.picture_files import read_picture
from senod_workers.reasons import NotSearchedError, Reason

_MANUFACTURER = "senod upload"
"""The manufacturer of an upload. It differs from that of senod's results, which are never analysed."""


def write_as_dicom(picture: Path, upload: Upload, dicom: Path, preview: Path) -> Reason | None:
    """Write an uploaded picture as a DICOM photograph and as a JPEG preview, or return why it cannot be used.

    The pixels are set upright and in sRGB. Nothing else of the file is kept, so its EXIF data is gone.
    """
    try:
        photograph = read_picture(picture)
    except NotSearchedError as error:
        return error.reason
    if photograph.may_be_mirrored:
        return Reason.MIRRORED
    _dataset(photograph.rgb, upload).save_as(dicom, enforce_file_format=True)
    PIL.Image.fromarray(photograph.reduced(900).rgb).save(preview, "JPEG", quality=90)
    return None


def _dataset(rgb: Image, upload: Upload) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.VLPhotographicImageStorage, upload.sop_instance_uid
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = upload.study_instance_uid, upload.series_instance_uid
    dataset.PatientID, dataset.PatientName, dataset.PatientSex = upload.patient_id, upload.patient_name, upload.sex
    if upload.issuer:
        dataset.IssuerOfPatientID = upload.issuer
    dataset.PatientBirthDate = upload.birth_date.isoformat().replace("-", "") if upload.birth_date else ""
    dataset.StudyDate = upload.study_date.isoformat().replace("-", "")
    dataset.StudyTime = dataset.StudyID = dataset.ReferringPhysicianName = ""
    dataset.AccessionNumber = upload.accession
    dataset.StudyDescription = upload.requested_procedure or "Breast photographs"
    if upload.requested_procedure_id:
        request = Dataset()
        request.StudyInstanceUID, request.AccessionNumber = upload.study_instance_uid, upload.accession
        request.RequestedProcedureID = upload.requested_procedure_id
        request.RequestedProcedureDescription = upload.requested_procedure
        dataset.RequestAttributesSequence = [request]
    dataset.Modality, dataset.Manufacturer = "XC", _MANUFACTURER
    dataset.SeriesNumber, dataset.InstanceNumber = 1, None
    dataset.ImageType, dataset.PatientOrientation = ["DERIVED", "PRIMARY"], []
    dataset.BodyPartExamined, dataset.ImageLaterality = "BREAST", "B"
    dataset.AnatomicRegionSequence = [hd.sr.CodedConcept.from_code(codes.SCT.Breast)]
    dataset.AcquisitionContextSequence = []
    dataset.RecognizableVisualFeatures, dataset.LossyImageCompression = "YES", "01"
    dataset.set_pixel_data(rgb, "RGB", 8, generate_instance_uid=False)
    return dataset
