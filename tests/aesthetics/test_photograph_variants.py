"""Each form of a photograph gets the same grade, and other pictures get none."""

from pathlib import Path

import numpy as np
import pytest

from support.images import analyse, results_of, save
from support.photograph_variants import GRADED, NOT_GRADED, assert_same_grade, clean_results, four_views
from support.photographs import GradeReport


@pytest.mark.parametrize(
    "form",
    # The others give the same picture, which is tested where photographs are read.
    ["secondary capture", "ybr", "rgb header, ycbcr stream", "12 megapixels, upside down", "48 megapixels, turned"],
)
def test_each_form_gets_the_same_grade_and_an_upright_overlay_without_exif(form, tmp_path):
    twin = clean_results()
    overlay, report = results_of([save(GRADED[form](), tmp_path)], tmp_path)
    assert_same_grade(GradeReport(report), GradeReport(twin[1]))
    assert np.abs(overlay.pixel_array.astype(int) - twin[0].pixel_array).mean() < 5
    assert not any(b"PhoneMaker" in Path(each.filename).read_bytes() for each in (overlay, report))


@pytest.mark.parametrize("kind", NOT_GRADED)
def test_other_pictures_get_no_grade_and_a_reason(kind, tmp_path):
    make, reasons = NOT_GRADED[kind]
    analysis = analyse(make(), tmp_path)
    assert analysis.graded is None and analysis.reason in reasons


def test_four_views_get_one_grade_and_the_others_are_listed(tmp_path):
    views = four_views()
    _, report = results_of([save(view, tmp_path) for view in views], tmp_path)
    assert GradeReport(report).graded == {views[0].SOPInstanceUID} and len(GradeReport(report).not_graded) == 3
