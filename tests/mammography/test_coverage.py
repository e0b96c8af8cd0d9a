"""A report never claims more than was searched."""

import re
from dataclasses import replace
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.uid import DigitalMammographyXRayImageStorageForProcessing

from senod_workers import pipeline
from senod_workers.analysis_file import Analysis
from senod_workers.contract import STANDARD_VIEWS, Kind, Unsearched
from senod_workers.images.headers import tidy_header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Calcification, Cluster, Findings
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS
from senod_workers.reasons import Reason
from senod_workers.topics.study import Member
from support import validators
from support.encodings import as_bytes
from support.images import FOUR_VIEWS, mammogram, miniature, results_of, save, stamp
from support.reading import CLUSTER, CadReport

HEADER = tidy_header(stamp())
NOTHING = Findings(((0.0, 0.0), (0.0, 3.0), (3.0, 0.0)), None, (), ())
SPECK = Calcification((1.0, 1.0), 0.4, 0.9)
FOUND = {
    "clear": NOTHING,
    "single": replace(NOTHING, calcifications=(SPECK,)),
    "clustered": replace(NOTHING, clusters=(Cluster(SPECK.centre, NOTHING.breast, 3.0, 0.9, (SPECK,) * 3),)),
}
REASONS = {"failed": Reason.TRUNCATED, "unreadable": Reason.UNREADABLE, "skipped": Reason.IMPLANT}
WITHOUT_ANALYSIS = {"conflict": Reason.CONFLICT, "tomosynthesis": Reason.TOMOSYNTHESIS}


def report_on(images):
    """Each image is a side, a view and what became of it. Its UID ends in its place in the list."""
    members, unsearched = [], []
    for index, (side, view, fate) in enumerate(images):
        if fate in WITHOUT_ANALYSIS:
            unsearched.append(Unsearched(reason=WITHOUT_ANALYSIS[fate], view=side and view and f"{side} {view}"))
            continue
        header = (
            None if fate == "unreadable" else replace(HEADER, sop_instance_uid=f"1.2.{index}", side=side, view=view)
        )
        facts = {"digest": str(index), "header": header}
        search = MammogramAnswer(
            **facts, topic=CALCIFICATIONS, algorithm="1", reason=REASONS.get(fate), findings=FOUND.get(fate)
        )
        members.append(Member(Analysis(**facts, answers={CALCIFICATIONS: search}), None, is_new=False))
    results = pipeline.study_results(
        members, revision=1, predecessors={}, stale_topics=[CALCIFICATIONS], unsearched=unsearched, kinds={Kind.REPORT}
    )
    for result in results:
        report = CadReport(dcmread(BytesIO(as_bytes(result.dataset))))
        report.flag = result.flag
        return report
    return None


def searched(*views):
    return [(side, view, "clear") for side, view in views]


FATES = st.sampled_from([*FOUND, *REASONS, *WITHOUT_ANALYSIS])
ANY_IMAGE = st.tuples(st.sampled_from(["R", "L", None]), st.sampled_from(["CC", "MLO", "ML", None]), FATES)
EXAMS = st.builds(
    lambda standard, others: [*searched(*standard), *others],
    st.sampled_from([FOUR_VIEWS, FOUR_VIEWS[:3], FOUR_VIEWS[::2], FOUR_VIEWS[:1], ()]),
    st.lists(ANY_IMAGE, max_size=3),
)


@settings(max_examples=120)
@given(EXAMS)
def test_the_summary_the_lists_and_the_words_agree(images):
    report = report_on(images)
    fates = {f"1.2.{index}": fate for index, (_, _, fate) in enumerate(images)}
    done = {uid for uid, fate in fates.items() if fate in FOUND}
    failed = {uid for uid, fate in fates.items() if fate == "failed"}
    assert (report is None) == (not done and not failed and "skipped" not in fates.values())
    if report is None:
        return
    is_whole = report.summary.startswith("All algorithms succeeded")
    assert report.succeeded == done and failed <= report.failed
    assert {fates[uid] for uid in report.failed} <= {"failed", "skipped"}
    assert {fates[uid] for uid in report.library}.isdisjoint(WITHOUT_ANALYSIS)
    assert report.detections == ("Succeeded" if is_whole else "Partially Succeeded" if done else "Failed")
    assert report.summary.startswith("No algorithms") == (not done)
    assert report.summary.endswith("; with findings") == (not {"single", "clustered"}.isdisjoint(fates.values()))
    assert ("Partial exam" in report.text) == (not is_whole)
    assert f"{len(done)} of {len(images)} " in report.text or len(done) == len(images)

    seen = {(side, view) for side, view, fate in images if fate in FOUND}
    left = {(side, view) for side, view, fate in images if fate in ("skipped", "tomosynthesis")}
    has_failure = not {"failed", "unreadable", "conflict"}.isdisjoint(fates.values())
    lacks_view = not left & {*FOUR_VIEWS} <= seen
    lacks_breast = not {side for side, _ in left if side} <= {side for side, _ in seen}
    if has_failure or lacks_view or lacks_breast:
        assert not is_whole
    elif left <= seen & {*FOUR_VIEWS} or seen >= {*FOUR_VIEWS}:
        assert is_whole
    assert not (is_whole and report.failed)

    state = report.flag.state
    assert f": {state.words}, research use only" in report.dataset.SeriesDescription
    assert (state == "marked") == ("clustered" in fates.values())
    if state == "not_marked":
        assert is_whole and "not received" not in report.text and len(done) >= len(FOUR_VIEWS)
    elif state == "not_fully_searched":
        assert not is_whole or not seen >= {*FOUR_VIEWS}

    received = {f"{side} {view}" for side, view, fate in images if fate != "unreadable"}
    for listed in re.findall(r"not received: ([^)]*)", report.text):
        assert {*listed.split(", ")} == {*STANDARD_VIEWS} - received


@pytest.mark.parametrize(
    ("views", "state"),
    [
        ([(None, None)], "not_fully_searched"),
        ([("R", "CC"), ("R", "MLO"), (None, None)], "not_fully_searched"),
        ([("R", "CC"), ("R", "MLO"), ("L", "CC"), ("R", None)], "not_fully_searched"),
        ([("R", "CC"), ("R", "MLO"), (None, "CC"), (None, "CC")], "not_fully_searched"),
        ([("R", "CC"), ("R", "MLO"), (None, "CC"), ("L", None)], "not_marked"),
        ([(None, None)] * 4, "not_marked"),
    ],
)
def test_an_image_without_a_label_stands_for_one_view_at_most(views, state):
    assert report_on(searched(*views)).flag.state == state


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ([("L", "CC", "skipped"), ("L", "MLO", "skipped")], "L CC: Not analysed: views with an implant"),
        ([("L", "CC", "conflict"), ("L", "MLO", "tomosynthesis")], "L MLO: 1 image received and not analysed: tomo"),
    ],
)
def test_a_breast_that_was_left_out_spoils_a_valid_report(others, words, tmp_path):
    report = report_on([*searched(("R", "CC"), ("R", "MLO")), *others])
    assert report.summary == "Not all algorithms succeeded; without findings"
    assert "Partial exam: 2 of 4 analysed." in report.text and words in report.text
    file = save(report.dataset, tmp_path)
    assert validators.dciodvfy(file) + validators.dsrdump(file) == []
    if not report.failed:  # the other form is validated with the failed images
        assert validators.dicom_sr_validator(file) == []


@pytest.mark.parametrize(("moment", "clusters"), [(None, 1), ("101500", 0)])
def test_a_raw_image_is_a_twin_only_if_both_give_the_same_moment(moment, clusters, tmp_path):
    raw = mammogram(SOPClassUID=DigitalMammographyXRayImageStorageForProcessing, AcquisitionTime=moment)
    shown = miniature(study_uid=raw.StudyInstanceUID, AcquisitionTime=moment)
    report = CadReport(results_of([save(image, tmp_path) for image in (raw, shown)], tmp_path)[-1])
    assert len(report.on(raw, CLUSTER)) == clusters and len(report.succeeded) == 1 + clusters
