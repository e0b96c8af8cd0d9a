"""An analysis that is one package and one line runs through `senod analyze`."""

import json

import numpy as np
from pydicom import dcmread

from senod_workers import analyses
from support.folders import analyze, summary_by_name
from support.images import miniature, save, with_pixels
from support.reading import CadReport

THE_LINE = "from senod_workers import analyses; analyses.PACKAGES.append('support.brightness')"


def test_it_has_its_own_report_and_summary_beside_a_failed_search(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(THE_LINE)  # for the processes that the command starts
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(analyses, "PACKAGES", [*analyses.PACKAGES, "support.brightness"])
    blank, out = with_pixels(miniature(), np.full((400, 300), 7, np.uint16)), tmp_path / "out"

    assert analyze(save(blank, tmp_path, "blank"), "--out", out).exit_code == 1

    image, (study,) = summary_by_name(out)["blank"], json.loads((out / "summary.json").read_text())["studies"]
    assert (image["reason"], image["findings"]) == ("blank", None)
    assert image["other_topics"] == {"brightness": {"reason": None, "summary": {"brightness": 7}}}
    assert dcmread(out / study["brightness_report"]).ContentSequence[0].TextValue == "Mean value 7.0"
    assert CadReport(dcmread(out / study["report"])).failed == {blank.SOPInstanceUID}
