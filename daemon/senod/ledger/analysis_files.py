"""The little that the daemon itself reads from an analysis file."""

import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile


def patient_and_study(path: Path) -> dict[str, Any] | None:
    """Return the image's patient and study attributes as DICOM JSON, or None if its header could not be read."""
    with ZipFile(path) as bundle:
        header = json.loads(bundle.read("analysis.json"))["header"]
    return dict(header["patient_and_study"]) if header else None
