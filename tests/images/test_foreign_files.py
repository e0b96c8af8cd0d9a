"""The sample files that come with pydicom show no breast and no torso."""

import json
from pathlib import Path

import pydicom
import pytest
from pydicom import uid

from senod_workers.reasons import Reason
from support.daemon import senod
from support.headers import assert_filed
from support.images import analyse_file, changed, results_of, save

DATA = Path(pydicom.__file__).parent / "data"
SAMPLES = sorted(path for kind in ("test_files", "charset_files", "palettes") for path in (DATA / kind).glob("*.dcm"))


def test_analyze_gives_none_of_them_marks_or_a_grade(tmp_path):
    done = senod("analyze", *(DATA / kind for kind in ("test_files", "charset_files", "palettes")), "--out", tmp_path)
    entries = json.loads((tmp_path / "summary.json").read_text())["images"]
    assert len(entries) > 150 and "Traceback" not in done.stderr
    for entry in entries:
        assert entry["reason"] not in (None, Reason.INTERNAL_ERROR, Reason.WORKER_LOST), entry["path"]
        assert entry["findings"] is None and entry["aesthetics"] is None


def test_none_gets_marks_or_a_grade_when_it_is_taken_alone(tmp_path):
    """Many share a SOP Instance UID, so `analyze` opens only the first of them."""
    assert len(SAMPLES) > 80
    for path in SAMPLES:
        analysis = analyse_file(path, tmp_path)
        assert analysis.reason and analysis.findings is None and analysis.graded is None, path.name


@pytest.mark.parametrize("name", ["CT_small", "MR_small", "examples_overlay", "JPEG2000", "examples_rgb_color"])
def test_a_scanner_image_in_a_mammogram_class_gets_no_marks(name, tmp_path):
    image = pydicom.dcmread(DATA / "test_files" / f"{name}.dcm")
    changed(image, SOPClassUID=uid.DigitalMammographyXRayImageStorageForPresentation)
    analysis = analyse_file(save(image, tmp_path), tmp_path)
    assert analysis.reason and analysis.findings is None


@pytest.mark.parametrize("name", ["chrArab", "chrH31", "chrH32", "chrHbrw", "chrI2", "chrRuss", "chrX2"])
def test_a_name_from_the_standard_reaches_the_results(name, tmp_path):
    image = pydicom.dcmread(DATA / "charset_files" / f"{name}.dcm")
    changed(image, SOPClassUID=uid.DigitalMammographyXRayImageStorageForPresentation)
    results = results_of([save(image, tmp_path)], tmp_path)
    assert_filed(results, image, {"PatientName": str(image.PatientName)})
