"""Results are filed so that the PACS matches them with their source."""

import pytest
from pydicom import Dataset, dcmread

from senod_workers import pipeline
from senod_workers.contract import NoteJob, Reference, Rejected, Retraction
from senod_workers.images.headers import BEFORE_PIXELS, read_until, tidy_header
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS
from senod_workers.reports.filing import file_under
from senod_workers.reports.patient_record import filed_together
from senod_workers.reports.rejection_note import rejection_note
from senod_workers.topics.study import Member
from support import validators
from support.encodings import as_bytes, with_bytes
from support.images import changed, results_of, save, stamp
from support.peers import send

UNDECLARED = {
    "koi8-r": "Иванова^Мария",
    "cp1251": "Иванова^Мария",
    "cp1250": "Dvořák^Růžena",
    "latin-1": "Müller^Zoë",
    "shift_jis": "能登^表子",  # bytes of both 能 and 表 are a backslash in ASCII
    "gbk": "Wang^XiaoDong=王^小东",
    "iso2022_jp": "Yamada^Hanako=山田^花子",
}


def undeclared(codec, **attributes):
    name = UNDECLARED[codec].encode(codec)
    image = stamp(SpecificCharacterSet=None, **attributes)
    return with_bytes(image, PatientName=name, StudyDescription=name[:8]), name


def written(dataset, keyword):
    """The bytes of a data set that is fresh from its file."""
    return dataset.get_item(keyword).value.rstrip(b" ")


def member_of(image, folder):
    file = save(image, folder)
    return Member(pipeline.analyse_image(file, file.with_suffix(".zip")), file.with_suffix(".zip"))


def note_on(image, folder):
    rejected = Rejected(series_instance_uid="1.2", sop_instance_uid="1.3", sop_class_uid=image.SOPClassUID)
    order = NoteJob(
        series_instance_uid="1.4",
        sop_instance_uid="1.5",
        cause=Retraction.WITHDRAWN,
        rejected=[rejected],
        filed_under=tidy_header(read_until(save(image, folder), BEFORE_PIXELS)).patient_and_study,
    )
    return dcmread(save(rejection_note(NoteJob.model_validate_json(order.model_dump_json())), folder))


@pytest.mark.parametrize("codec", UNDECLARED)
def test_text_in_an_undeclared_character_set_keeps_its_bytes(codec, tmp_path):
    image, name = undeclared(codec)
    for result in (*results_of([save(image, tmp_path)], tmp_path), note_on(image, tmp_path)):
        assert (written(result, "PatientName"), written(result, "StudyDescription")) == (name, name[:8])
        assert "SpecificCharacterSet" not in result and "NonconformingModifiedAttributesSequence" not in result


@pytest.mark.parametrize("implicit_only", [False, True])
def test_those_bytes_reach_the_pacs(implicit_only, coordinate, new_pacs):
    pacs = new_pacs(implicit_only=implicit_only).start()
    daemon = coordinate(destinations=[pacs.destination])
    images, names = zip(*map(undeclared, ("koi8-r", "shift_jis", "iso2022_jp")), strict=True)
    assert send(daemon.port, *images) == [0] * 3
    daemon.deliver()
    assert sorted(written(result, "PatientName") for result in pacs.stored) == sorted(names * 2)
    assert not any("SpecificCharacterSet" in result for result in pacs.stored)


def test_a_reviewers_name_stays_readable_beside_undeclared_text(tmp_path):
    image, name = undeclared("koi8-r")
    observer = changed(Dataset(), VerifyingObserverName="Šťastná^Ива")
    report = stamp(SpecificCharacterSet="ISO_IR 192", VerifyingObserverSequence=[observer])
    file_under(report, member_of(image, tmp_path).analysis.header.patient_and_study)
    report = dcmread(save(report, tmp_path))
    assert written(report, "PatientName") == name
    assert report.VerifyingObserverSequence[0].VerifyingObserverName == "Šťastná^Ива"


def test_a_corrected_name_does_not_get_the_bytes_of_the_old_one(tmp_path):
    old, name = undeclared("koi8-r")
    corrected = stamp(study_uid=old.StudyInstanceUID, PatientName="Petrova^Maria")
    members = [member_of(image, tmp_path) for image in (old, corrected)]
    for precedence, due in (([1, 0], b"Petrova^Maria"), ([0, 1], name)):
        *_, report = pipeline.study_results(
            filed_together(members, precedence, case_key="key"), revision=1, predecessors={}
        )
        assert due in as_bytes(report.dataset) and (name in as_bytes(report.dataset)) == (due == name)


def test_a_report_names_its_request_and_the_report_that_it_replaces(tmp_path):
    request = changed(Dataset(), RequestedProcedureID="RP7", ScheduledProcedureStepID="S1")
    image = stamp(AccessionNumber="A1", RequestAttributesSequence=[request])
    member = member_of(image, tmp_path)
    earlier = {CALCIFICATIONS: Reference(series_instance_uid="1.2", sop_instance_uid="1.3")}
    overlay, _, report = (
        dcmread(save(result.dataset, tmp_path))
        for result in pipeline.study_results([member], revision=2, predecessors=earlier)
    )
    for document in (report, note_on(image, tmp_path)):
        (named,) = document.ReferencedRequestSequence
        assert (named.RequestedProcedureID, named.AccessionNumber) == ("RP7", "A1")
        assert named.StudyInstanceUID == image.StudyInstanceUID
        assert validators.dciodvfy(document.filename) + validators.dsrdump(document.filename) == []
    assert "ReferencedRequestSequence" not in overlay and "ReferencedRequestSequence" not in note_on(stamp(), tmp_path)
    (replaced,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert replaced.PurposeOfReferenceCodeSequence[0].CodeValue == "121360"
