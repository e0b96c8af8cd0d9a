"""Verdicts in the ledger: whose they are, what they outlive, and what they add to the figures."""

import copy
import csv
import json
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
import pytest

from senod.ledger.database import read_only
from senod.ledger.reading import verdicts, work_lists
from senod_workers.learning.datasets import read_dataset, read_verdicts
from support.images import SPACING_MM, changed, mammogram, miniature, phantom, truncated
from support.judging import cluster, figures, judge, on_marks, open_to_judge
from support.needs import until
from support.peers import send

MISSED = (20, 20, 60, 60)


def rows_of(table):
    return [*csv.DictReader(StringIO(table.decode("utf-8-sig")))]


def uncertain(daemon):
    with read_only(daemon.context.spool.ledger) as db:
        return [case.id for case in work_lists.most_uncertain(db, "ana", daemon.clock(), limit=5)]


def kept(daemon):
    with read_only(daemon.context.spool.ledger) as db:
        return verdicts.kept(db)


def test_verdicts_are_by_reader_and_follow_a_correction_past_retention_until_withdrawal(
    coordinate, pacs, log_in, tmp_path
):
    daemon = coordinate(destinations=[pacs.destination])
    sent = mammogram("R", "CC", StationName="=Room 1", StudyDate="20240305", PatientName="Zzyzx^Quilla")
    send(daemon.port, sent)
    case_id, ana, ben = daemon.deliver().case()["id"], log_in(daemon, "ana"), log_in(daemon, "ben")
    (image,) = open_to_judge(ana, case_id)
    (mark,) = on_marks(image)

    # The levels are brightest where the placing says that the phantom's specks are.
    levels = np.frombuffer(ana.get(f"{image['address']}/levels").content, "<u2").reshape(image["shape"]).astype(int)
    origin, *axes = np.array(image["placing"])
    rows, columns = np.rint(origin + phantom("R", "CC").cluster @ axes).astype(int).T
    assert levels.max() == 4095 and np.median(levels[rows, columns] - levels[rows + 4, columns]) > 50

    assert uncertain(daemon) == [case_id]
    assert "no verdict yet" in judge(ana, image, [], is_fully_read=True).text
    assert "outside the image" in judge(ana, image, [cluster((0, 0, 9e4, 9))]).text
    assert "reversed" in judge(ana, image, [cluster((9, 9, 0, 0))]).text
    speck = {"shape": "speck", "box": [700, 900, 700, 900], "kind": "fine"}
    labels = [mark, cluster(MISSED), speck, cluster((90, 90, 99, 99), "vascular")]
    assert judge(ana, image, labels, is_fully_read=True).json() == {"version": 1}
    assert uncertain(daemon) == []
    assert "another tab" in judge(ana, image | {"version": 0}, []).text
    assert open_to_judge(ben, case_id)[0]["judgement"]["labels"] == []
    assert "Judged mammograms" in log_in(daemon, "admin", ["operator"]).page("/audit")

    assert figures(daemon).total["sensitivity"] is None  # it has not been drawn
    assert "No exam is left to read" in ana.page("/reading")
    (row,) = rows_of(ana.get("/figures.csv").content)
    assert (row["device"], row["month"], row["sensitivity"], row["false_marks"]) == ("'=Room 1", "2024-03", "0.5", "0")
    assert "Zzyzx" not in ana.page("/figures") + daemon.run("figures").output + daemon.run("figures", "--json").output

    daemon.clock.now += 31 * 86_400
    until(lambda: daemon.events("case_expired") and not daemon.files("results") and not daemon.files("previews"))
    assert len(daemon.files("inputs")) == kept(daemon)[0] == 1
    send(daemon.port, changed(copy.deepcopy(sent), ImageLaterality="L"))
    daemon.deliver()
    ana.log_in("ana")
    (image,) = open_to_judge(ana, case_id)
    assert image["name"] == "L CC" and image["judgement"]["labels"] == labels
    assert (figures(daemon).total["exams"], figures(daemon).total["clusters"]) == (1, 2)

    assert "Clusters: 2" in daemon.run("dataset", "--out", tmp_path / "set").output
    assert "is not empty" in daemon.run("dataset", "--out", tmp_path / "set").output
    (marked,) = read_dataset(tmp_path / "set")
    assert (marked.row.side, marked.row.labels, marked.is_benign) == ("L", "partial", False)
    assert marked.clusters == pytest.approx((np.array([mark["box"], MISSED]) + 0.5) * SPACING_MM, abs=0.01)
    assert marked.calcifications.reshape(2, 2).mean(axis=0) == pytest.approx(np.array([700.5, 900.5]) * SPACING_MM)
    name = marked.row.image_id
    assert read_verdicts([tmp_path / "set"]) == ({name}, {name: [(90.5, 90.5, 99.5, 99.5)]}, {name: []})

    daemon.run("withdraw", case_id, "--yes")
    until(lambda: not daemon.files("inputs") and not daemon.files("previews"))
    assert kept(daemon) == (0, 0) and figures(daemon).months == []
    assert "no image has a verdict" in daemon.run("dataset", "--out", tmp_path / "none").output


def test_past_the_quota_the_image_that_was_judged_first_expires_and_its_verdict_stays(coordinate, pacs, log_in):
    daemon = coordinate(destinations=[pacs.destination], reading={"quota_gb": 1})
    reader, case_ids = log_in(daemon), []
    for _ in range(3):
        send(daemon.port, miniature())
        case_ids.append(daemon.deliver().case()["id"])
    assert reader.page("/reading").count("/judge") == 3
    images = [open_to_judge(reader, case_id)[0] for case_id in case_ids]
    judge(reader, images[0], on_marks(images[0], "nothing"), is_fully_read=True)
    size = kept(daemon)[1]
    object.__setattr__(daemon.settings.reading, "quota_gb", 1.5 * size / 1e9)
    judge(reader, images[1], on_marks(images[1], "nothing"), is_fully_read=True)

    daemon.clock.now += 31 * 86_400
    until(lambda: len(daemon.files("inputs")) == 1)
    reader.log_in("surgeon")
    assert [len(open_to_judge(reader, case_id)) for case_id in case_ids] == [0, 1, 0]
    assert "has expired" in judge(reader, images[2], []).text and "/judge" not in reader.page("/reading")
    assert (figures(daemon).total["read_exams"], figures(daemon).total["sampled_exams"]) == (2, 3)


def test_figures_count_skips_and_failures_by_device_and_day_and_cases_sort_by_score(coordinate, pacs, log_in, tmp_path):
    daemon = coordinate(destinations=[pacs.destination])
    one, two = {"StationName": "ONE"}, {"StationName": "TWO"}
    send(
        daemon.port,
        mammogram(StudyDate="20240131", AccessionNumber="MARKED", **one),
        miniature(StudyDate="20240201", AccessionNumber="CLEAN", **one),
        truncated(miniature(StudyDate="20240229", AccessionNumber="BROKEN", **two)),
        miniature(StudyDate="20240301", QualityControlImage="YES", **two),
    )
    daemon.deliver()

    def months(*days):
        return {
            (row["device"], row["month"]): row
            for row in json.loads(daemon.run("figures", "--json", *days).output)["months"]
        }

    rows = months()
    assert [*rows] == [("ONE", "2024-01"), ("ONE", "2024-02"), ("TWO", "2024-02"), ("TWO", "2024-03")]
    marked, clean, broken, skipped = rows.values()
    assert (marked["marks_an_image"], marked["share_of_exams_unmarked"], clean["share_of_exams_unmarked"]) == (1, 0, 1)
    assert broken["failed_by_reason"] == {"truncated": 1} and skipped["skipped_by_reason"] == {"quality_control": 1}
    assert broken["share_of_exams_unmarked"] is skipped["marks_an_image"] is None and clean["turnaround_median_s"] > 0
    assert months("--from", "2024-01-31", "--to", "2024-03-01") == rows
    assert [*months("--from", "2024-02-02", "--to", "2024-02-29")] == [("TWO", "2024-02")]
    assert [*months("--to", "2024-02-01")] == [*rows][:2]
    assert "is after the last" in daemon.run("figures", "--from", "2024-02-02", "--to", "2024-02-01").output
    assert len(daemon.run("figures", "--csv").output.splitlines()) == 5

    def listed(query):
        page = reader.page(f"/cases?{query}")
        return sorted((name for name in ("MARKED", "CLEAN", "BROKEN") if name in page), key=page.index)

    reader = log_in(daemon)
    assert (listed("content=marked"), listed("content=unmarked")) == (["MARKED"], ["CLEAN"])
    assert listed("order=score") == ["MARKED", "CLEAN", "BROKEN"]
    assert listed("order=score&before=1") == ["CLEAN", "BROKEN"]
    assert listed("order=score&before=4") == ["BROKEN"]
    assert "No exam was made" in reader.page("/figures?from=2025-01-01&to=")

    with ZipFile(BytesIO(reader.get("/figures/findings.zip?to=2024-02-01").content)) as bundle:
        images, findings = (rows_of(bundle.read(name)) for name in ("images.csv", "findings.csv"))
    assert [(row["path"], row["device"], row["month"]) for row in images] == [
        ("MARKED", "ONE", "2024-01"),
        ("CLEAN", "ONE", "2024-02"),
    ]
    assert (findings[0]["kind"], findings[0]["month"]) == ("cluster", "2024-01")
    daemon.run("findings", "--out", tmp_path / "tables", "--tables-only")
    images = rows_of((tmp_path / "tables/images.csv").read_bytes())
    assert [row["status"] for row in images] == [
        "analysed",
        "analysed",
        "failed",
        "skipped",
    ] and "device" not in images[0]
