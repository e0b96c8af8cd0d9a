"""The daemon's own findings as tables: the console's download, and `senod findings`."""

import csv
import signal
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
from pydicom import uid

from senod.console.pages import figures
from support.folders import table
from support.images import changed, miniature, stamp, truncated, with_pixels
from support.peers import send
from support.photographs import photograph


def downloaded(reader, name):
    with ZipFile(BytesIO(reader.get("/figures/findings.zip").content)) as bundle:
        return list(csv.DictReader(StringIO(bundle.read(name).decode("utf-8-sig"))))


def test_the_download_has_the_sites_settings_and_a_time_limit(coordinate, log_in, monkeypatch):
    daemon = coordinate(calcifications={"operating_point": "sensitive"})
    send(daemon.port, miniature(AccessionNumber="007"), truncated(miniature(AccessionNumber="008")))
    reader = log_in(daemon.work())
    for file in daemon.files("analyses"):  # so that only the settings can tell
        file.unlink()
    assert [row["operating_point"] for row in downloaded(reader, "images.csv")] == ["sensitive"] * 2
    assert sorted(row["accession"] for row in downloaded(reader, "exams.csv")) == ["007", "008"]

    monkeypatch.setattr(figures, "by_name", lambda *_: signal.pause)
    monkeypatch.setattr(figures, "EXPORT_SECONDS", 1)
    late = reader.get("/figures/findings.zip")
    assert late.status_code == 504 and "took too long" in late.text


def test_an_exam_in_doubt_has_a_row_with_no_score_and_a_photograph_has_none(coordinate, tmp_path):
    daemon, disputed = coordinate(), miniature(AccessionNumber="DISPUTED")
    clear = miniature(AccessionNumber="CLEAR", StudyDate="20240229")
    not_a_torso = np.zeros((64, 64, 3), np.uint8)
    send(
        daemon.port, clear, disputed, photograph(not_a_torso, study_uid=clear.StudyInstanceUID, AccessionNumber="CLEAR")
    )
    send(daemon.work().port, with_pixels(changed(disputed), disputed.pixel_array[::-1]), photograph(not_a_torso))
    assert daemon.work().run("findings", "--out", tmp_path / "tables").exit_code == 0

    exams = {row["accession"]: row for row in table(tmp_path / "tables/exams.csv")}
    assert {name: row["marks"] for name, row in exams.items()} == {"CLEAR": "0", "DISPUTED": ""}
    assert (exams["CLEAR"]["study_uid"], exams["CLEAR"]["study_date"]) == (clear.StudyInstanceUID, "2024-02-29")
    images = table(tmp_path / "tables/images.csv")
    assert sorted((row["accession"], row["reason"]) for row in images) == [("CLEAR", ""), ("DISPUTED", "in_doubt")]


def test_an_exam_of_volumes_alone_has_a_row_that_says_why_it_was_not_searched(coordinate, tmp_path):
    daemon = coordinate()
    send(daemon.port, stamp(SOPClassUID=uid.BreastTomosynthesisImageStorage, NumberOfFrames=40, AccessionNumber="DBT"))
    daemon.work().run("findings", "--out", tmp_path / "tables")
    ((exam,), (image,)) = (table(tmp_path / "tables" / name) for name in ("exams.csv", "images.csv"))
    assert (exam["accession"], exam["state"], exam["score"]) == ("DBT", "not_fully_searched", "")
    assert (image["side"], image["reason"]) == ("L", "tomosynthesis")
