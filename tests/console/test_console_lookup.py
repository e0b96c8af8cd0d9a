"""The upload looks its patient up in Orthanc's archive and modality worklist."""

import re

import pytest
from pydicom import Dataset, FileMetaDataset, uid

from senod.archives.lookup import look_up
from support import validators
from support.images import save, stamp
from support.needs import HOST, free_port
from support.photographs import jpeg, torso
from support.servers import orthanc_in

PATIENT = {"PatientID": "H_12", "PatientName": "Gonçalves^Inês^Maria", "PatientBirthDate": "19600102"}


def write_order(folder, number, **attributes):
    order, step = Dataset(), Dataset()
    order.update({"SpecificCharacterSet": "ISO_IR 100", "StudyInstanceUID": f"2.25.{number}"} | PATIENT | attributes)
    order.AccessionNumber, order.RequestedProcedureID = f"ORDER{number}", f"RP{number}"
    order.RequestedProcedureDescription = "<b>Photographs</b>"
    step.Modality, step.ScheduledProcedureStepStartDate = "XC", "20240506"
    order.ScheduledProcedureStepSequence, order.file_meta = [step], FileMetaDataset()
    order.SOPClassUID, order.SOPInstanceUID = "1.2.840.10008.5.1.4.31", uid.generate_uid()
    order.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    order.save_as(folder / f"{number}.wl", enforce_file_format=True)


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    folder, orders = tmp_path_factory.mktemp("hospital"), tmp_path_factory.mktemp("orders")
    write_order(orders, 1)
    write_order(orders, 2, PatientID="H_123", PatientName="Other^Patient")
    worklists = {"Enable": True, "Database": str(orders)}
    with orthanc_in(folder, "OrthancDicomWeb", "ModalityWorklists", Worklists=worklists) as orthanc:
        orthanc.keep(stamp(PatientID="B7", PatientName="Müller^Eva", SpecificCharacterSet="ISO_IR 100"))
        yield orthanc


def find(client, patient_id):
    page = client.submit("/upload/find", patient_id=patient_id)
    return page.text, "".join(re.findall(r'name="lookup" value="(\w+)"', page.text))


@pytest.mark.usefixtures("quick_uploads")
def test_the_photograph_joins_the_chosen_order_under_the_worklists_details(
    coordinate, hospital, pacs, log_in, tmp_path
):
    daemon = coordinate(destinations=[pacs.destination], modality_worklists=[hospital.destination])
    client, files = log_in(daemon), [("files", ("a.jpg", jpeg(torso().rgb)))]
    assert "family_name" not in client.get("/upload").text and "family_name" in client.get("/upload?by_hand=1").text
    page, key = find(client, " H_12 ")
    assert page.count('type="radio"') == 2 and "ORDER1" in page and "Other" not in page and "<b>" not in page
    assert client.submit("/upload", files, lookup=key, match="2", study_date="2024-05-06").status_code == 422

    confirmation = client.submit("/upload", files, lookup=key, match="0", study_date="2024-05-06", family_name="Typed")
    client.submit(confirmation.url.path)
    (picture,), (report,) = daemon.deliver() and map(pacs.of, ("XC", "SR"))
    for result in (picture, report):
        assert {keyword: result.get(keyword) for keyword in PATIENT} == PATIENT
        assert (result.StudyInstanceUID, result.AccessionNumber) == ("2.25.1", "ORDER1")
    assert report.ReferencedRequestSequence[0].RequestedProcedureID == "RP1"
    assert validators.dciodvfy(save(picture, tmp_path)) == []
    assert "ok    worklist orthanc: answers a query" in daemon.run("check").output and "H_12" not in str(daemon._logs)


def test_archives_give_the_patient_once_one_that_is_down_is_named_and_a_pattern_is_refused(
    coordinate, hospital, log_in
):
    down = {"name": "down", "ae_title": "DOWN", "host": HOST, "port": free_port()}
    client = log_in(coordinate(archives=[hospital.destination, hospital.web | {"name": "web"}, down]))
    page, _ = find(client, "B7")
    assert page.count('type="radio"') == 1 and "Müller, Eva" in page and "Archive down could not be asked" in page
    for pattern in ("*", "B?", "B7\\B8", ""):
        page, key = find(client, pattern)
        assert not key and "none of * ?" in page


def test_only_the_exact_id_counts_whatever_the_server_matches():
    def answers(_):
        for patient_id in ("a_1", "A_1", "AB1", "A_12"):
            (match := Dataset()).PatientID = patient_id
            yield match

    assert [match.patient_id for match in look_up({"lax": answers}, "A_1").matches] == ["A_1"]
