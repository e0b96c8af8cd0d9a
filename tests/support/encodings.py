"""Other ways to write the same data set."""

import subprocess
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import dcmread, uid

from support.images import save
from support.needs import program

_BY_DCMTK = {
    uid.ExplicitVRBigEndian: ("dcmconv", "+tb"),
    uid.RLELossless: ("dcmcrle",),
    uid.JPEGLossless: ("dcmcjpeg", "+el"),
    uid.JPEGLosslessSV1: ("dcmcjpeg", "+e1"),
}
WRITABLE_LOSSLESS = (
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian),
    *(uid.JPEGLSLossless, uid.JPEG2000Lossless, *_BY_DCMTK),
)
"""Every lossless syntax that senod reads but HTJ2K, for which no encoder is at hand."""


def as_bytes(dataset):
    stream = BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def by_dcmtk(dataset, tool, *options):
    with TemporaryDirectory() as folder:
        source, target = save(dataset, Path(folder), "source.dcm"), Path(folder) / "target.dcm"
        subprocess.run([program(tool), "-q", *options, source, target], check=True)
        return dcmread(BytesIO(target.read_bytes()))


def encoded(dataset, syntax, **options):
    if syntax in _BY_DCMTK:
        return by_dcmtk(dataset, *_BY_DCMTK[syntax])
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False, **options)
    else:
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def with_bytes(dataset, **attributes):
    """Give attributes exactly these bytes, which pydicom itself would refuse or re-encode."""
    slots = {}
    for index, (keyword, value) in enumerate(attributes.items()):
        padded = value.ljust(max(10, len(value) + len(value) % 2))
        slot = f"9753186{index}".ljust(len(padded), "7")
        setattr(dataset, keyword, slot)
        slots[slot.encode()] = padded
    data = as_bytes(dataset)
    for slot, padded in slots.items():
        data = data.replace(slot, padded)
    return dcmread(BytesIO(data))
