"""Photographs through the daemon: what each destination gets, and what is kept."""

import subprocess
from collections import Counter

from pydicom import uid

from senod.service import housekeeping
from support import photograph_variants, validators
from support.images import miniature, save
from support.needs import HOST, program
from support.peers import send
from support.photographs import GradeReport, form, photograph, torso

DAY = 86_400


def pass_days(daemon, days):
    daemon.clock.now += days * DAY
    housekeeping.expire_cases(daemon.context)


def test_a_photograph_comes_back_to_orthanc_as_a_valid_report_and_overlay(serve, orthanc, tmp_path):
    picture = photograph()
    file = save(picture, tmp_path / "in")
    orthanc.upload(file)
    daemon = serve(destinations=[orthanc.destination])

    subprocess.run([program("storescu"), "--call", "SENOD", HOST, str(daemon.port), file], check=True)
    daemon.wait_for("case_finished")

    instances = {dataset.Modality: dataset for dataset in orthanc.studies()[picture.StudyInstanceUID]}
    assert instances.keys() == {"XC", "SR", "OT"}
    report = GradeReport(instances["SR"])
    assert report.grade and report.graded == {picture.SOPInstanceUID}
    assert (report.dataset.VerificationFlag, report.dataset.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    files = [save(instances[modality], tmp_path / "out") for modality in ("SR", "OT")]
    assert validators.dciodvfy(files[0]) + validators.dsrdump(files[0]) + validators.dciodvfy(files[1]) == []
    assert daemon.status()["cases"][0]["images"][0]["findings"] == {"grade": report.grade.lower()}


def test_a_study_with_both_gets_both_reports_and_each_destination_its_choice(coordinate, new_pacs):
    every, radiology, signed = (new_pacs(name).start() for name in ("every", "radiology", "signed"))
    choices = [{}, {"topics": ["calcifications"]}, {"signed_grades_only": True}]
    daemon = coordinate(
        destinations=[p.destination | c for p, c in zip((every, radiology, signed), choices, strict=True)]
    )
    study = uid.generate_uid()
    send(daemon.port, miniature(study_uid=study), photograph(study_uid=study))
    daemon.deliver()

    mammography = {uid.MammographyCADSRStorage: 1, uid.SecondaryCaptureImageStorage: 1}
    both = mammography | {uid.ComprehensiveSRStorage: 1, uid.SecondaryCaptureImageStorage: 2}
    got = [Counter(dataset.SOPClassUID for dataset in pacs.stored) for pacs in (every, radiology, signed)]
    assert got == [both, mammography, mammography]


def test_a_better_view_that_comes_late_takes_over_the_grade(coordinate, pacs):
    daemon, study = coordinate(destinations=[pacs.destination]), uid.generate_uid()
    raised, down = photograph(torso(arms="raised").rgb, study_uid=study), photograph(study_uid=study)
    for picture in (raised, down):
        send(daemon.port, picture)
        daemon.deliver()

    first, second = pacs.of("SR")
    assert GradeReport(second).graded == {down.SOPInstanceUID}
    predecessor = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert predecessor.ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert [image["state"] for image in daemon.case()["images"]] == ["skipped", "analysed"]


def test_a_picture_of_no_torso_sends_nothing_and_expires(coordinate, pacs):
    daemon = coordinate(destinations=[pacs.destination])
    send(daemon.port, photograph(form()))
    case = daemon.deliver().case()
    assert (pacs.stored, case["hold"], case["images"][0]["reason"]) == ([], None, "no_torso")
    assert daemon.events("image_skipped")[0]["reason"] == "no_torso"
    pass_days(daemon, 31)
    assert daemon.files("inputs") == []


def test_a_torso_is_kept_for_review_and_raises_an_alert_until_it_is_dismissed(coordinate, pacs):
    daemon = coordinate(destinations=[pacs.destination], retention={"days": 1})
    daemon.clock.now -= 31 * DAY
    send(daemon.port, photograph(torso(defect="no nipple").rgb))
    pass_days(daemon.deliver(), 29)
    assert (daemon.case()["hold"], daemon.alerts()) == ("review", [])
    send(daemon.port, photograph())
    pass_days(daemon.deliver(), 2)
    assert [bool(GradeReport(report).grade) for report in pacs.of("SR")] == [False, True]
    assert daemon.alerts() == ["reviews_waiting"] and len(daemon.files("inputs")) == 2

    daemon.run("dismiss", "--all", "--yes")
    pass_days(daemon, 2)
    assert (daemon.alerts(), len(daemon.files("inputs")), daemon.case()["hold"]) == ([], 1, "review")


def test_each_transfer_syntax_gets_over_the_network_what_its_clean_twin_gets(coordinate, pacs):
    """The other forms differ only in how they are read, which is tested without the daemon."""
    daemon = coordinate(destinations=[pacs.destination])
    forms = "ybr 422", "jpeg-ls", "jpeg 2000", "rle", "lossless jpeg", "jpeg in fragments"
    graded = {name: photograph_variants.GRADED[name]() for name in forms}
    declined = {name: photograph_variants.NOT_GRADED[name][0]() for name in ("form", "mirrored by exif")}
    assert set(send(daemon.port, *graded.values(), *declined.values())) == {0}
    reports = {report.StudyInstanceUID: GradeReport(report) for report in daemon.deliver() and pacs.of("SR")}

    twin = GradeReport(photograph_variants.clean_results()[1])
    for dataset in graded.values():
        photograph_variants.assert_same_grade(reports.pop(dataset.StudyInstanceUID), twin)
    assert {report.grade for report in reports.values()} == {None}


def test_grading_can_be_limited_to_senders_and_called_titles(coordinate, pacs):
    daemon = coordinate(destinations=[pacs.destination], aesthetics={"senders": ["CAMERA"], "called_titles": ["GRADE"]})
    chosen = [photograph(), photograph()]
    send(daemon.port, chosen[0], ae_title="CAMERA")
    send(daemon.port, chosen[1], called="GRADE")
    send(daemon.port, photograph(), ae_title="DERMATOLOGY")
    daemon.deliver()
    assert {report.StudyInstanceUID for report in pacs.of("SR")} == {picture.StudyInstanceUID for picture in chosen}
    assert [event["reason"] for event in daemon.events("image_skipped")] == ["not_wanted"]
