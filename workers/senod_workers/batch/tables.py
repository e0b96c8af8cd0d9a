"""The files that describe a whole run: `exams.csv`, `images.csv`, `findings.csv` and `summary.json`.

Each is written an entry at a time. What was not measured is blank or null, never zero.
"""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import count, groupby
from typing import Any, TextIO

from senod_workers.batch.outcome import FileOutcome, InputRecord, NumberedStudy, StudyNames, Versions
from senod_workers.contract.grade import Grade
from senod_workers.contract.measures import ALL
from senod_workers.contract.reported import ReportedCalcification, ReportedCluster, ReportedFindings, ReportedGrade
from senod_workers.mammography.calcifications.reports.wording import NOTICE
from senod_workers.reports.common import graphic_data
from senod_workers.words import as_cell

TABLE_FORMAT = 1
SUMMARY_FORMAT = 1

EXAMS, IMAGES, FINDINGS, SUMMARY = "exams.csv", "images.csv", "findings.csv", "summary.json"
TABLES = (EXAMS, IMAGES, FINDINGS)

MARKERS = {
    SUMMARY: re.compile(r'\{\s*"format": \d+,\s*"notice": "[^"]*",\s*"senod": "'),
    EXAMS: re.compile("study,(accession,patient_id,study_uid,study_date,)?state,score,marks,strong_marks,model"),
    **dict.fromkeys((IMAGES, FINDINGS), re.compile("format,image,patient,study,file_sha256,side,view,senod,")),
}
"""How each file starts, by which senod knows it as its own. Every release must keep these keys and columns first."""

_PROBABILITIES = tuple(f"probability_{grade.lower()}" for grade in Grade)
_SHARED = ("format", "image", "patient", "study", "file_sha256", "side", "view", "senod", "model", "operating_point")
_ORIGIN = ("device", "month")
"""The columns that narrow down whose an image is. Only an identifying table has them."""
IMAGE_COLUMNS = (
    *_SHARED,
    *("kind", "status", "reason", "caveats"),
    *("clusters", "clustered_calcifications", "single_calcifications", "highest_cluster_certainty"),
    *("grade", *_PROBABILITIES, "landmarks", *ALL),
    *("score", "breast_score", "exam_score"),
    *("tilt_degrees", "strong_clusters"),
)
IDENTIFYING_COLUMNS = ("path", "sop_instance_uid", "report", "preview", *_ORIGIN, "accession")
"""The names of results count too: they hold a hash of the study's UID and the patient's ID."""
FINDING_COLUMNS = (
    *_SHARED,
    *("finding", "kind", "x_px", "y_px", "long_axis_mm", "certainty", "calcifications"),
    *("x0_px", "y0_px", "x1_px", "y1_px", "type", "score"),
    *("depth", "from_nipple_mm", "paired_with", "region", "strength", "number"),
)
EXAM_COLUMNS = ("study", *StudyNames._fields, "state", "score", "marks", "strong_marks", "model")

Cells = dict[str, Any]


def write_tables(
    files: Mapping[str, TextIO],
    entries: Iterable[InputRecord],
    versions: Versions,
    grade_model: str,
    *,
    identifying: bool,
) -> None:
    """Write a row for each exam, image and finding. Only `identifying` tables have paths, numbers, UIDs and dates.

    The entries of one study must follow each other. The versions are for those that have none of their own.
    """
    exam_columns = [column for column in EXAM_COLUMNS if identifying or column not in StudyNames._fields]
    exams = csv.DictWriter(files[EXAMS], exam_columns)
    images = csv.DictWriter(files[IMAGES], IMAGE_COLUMNS + IDENTIFYING_COLUMNS * identifying)
    findings = csv.DictWriter(files[FINDINGS], FINDING_COLUMNS + _ORIGIN * identifying)
    for table in (exams, images, findings):
        table.writeheader()
    numbers, grading = count(1), Versions(versions.senod, grade_model, None)
    for study, of_study in groupby((entry for entry in entries if entry.is_image), key=lambda entry: entry.study):
        image_rows = []
        for entry in of_study:
            outcome = entry.outcome
            shared = _shared(next(numbers), entry, entry.versions or (grading if outcome.is_photograph else versions))
            shared |= {"device": outcome.device, "month": outcome.month} if identifying else {}
            row = shared | _image(outcome) | (_identifying(entry) if identifying else {})
            images.writerow(_cells(row))
            if outcome.findings:
                findings.writerows(_cells(shared | finding) for finding in _findings(outcome.findings))
            if study and _may_be_mammogram(outcome):
                image_rows.append(row)
        if study and image_rows:
            exams.writerow(_cells(_exam(study, image_rows) | (study.names._asdict() if identifying else {})))


def _may_be_mammogram(outcome: FileOutcome) -> bool:
    return outcome.is_photograph is False or (outcome.is_photograph is None and outcome.status == "failed")


def _exam(study: NumberedStudy, mammograms: Sequence[Cells]) -> Cells:
    """Sum up the rows of an exam's mammograms. If none was searched, it has neither a score nor a count of marks."""
    searched = [row for row in mammograms if "clusters" in row]
    return {
        "study": study.number,
        "state": study.outcome.state,
        "score": searched[0]["exam_score"] if searched else None,
        "marks": sum(row["clusters"] for row in searched) if searched else None,
        "strong_marks": sum(row["strong_clusters"] for row in searched) if searched else None,
        "model": " + ".join(sorted({row["model"] for row in searched or mammograms})),
    }


def _cells(row: Cells) -> Cells:
    return {column: _cell(value) for column, value in row.items()}


def _cell(value: object) -> object:
    """Round a number to six digits, and keep a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return as_cell(value)
    return f"{value:.6g}" if isinstance(value, float) else value


def _shared(number: int, entry: InputRecord, versions: Versions) -> Cells:
    outcome, study = entry.outcome, entry.study
    return {
        "format": TABLE_FORMAT,
        "image": number,
        "patient": study.patient_number if study else None,
        "study": study.number if study else None,
        "file_sha256": outcome.digest,
        "side": outcome.side,
        "view": outcome.view,
        **versions._asdict(),
    }


def _image(outcome: FileOutcome) -> Cells:
    row: Cells = {
        "kind": {True: "photograph", False: "mammogram", None: None}[outcome.is_photograph],
        "status": outcome.status,
        "reason": outcome.reason,
        "caveats": " ".join(f"{caveat.removesuffix('.')}." for caveat in outcome.caveats),
    }
    if outcome.findings:
        return row | _counts(outcome.findings)
    return row | _grade(outcome.aesthetics) if outcome.aesthetics else row


def _counts(findings: ReportedFindings) -> Cells:
    return {
        "clusters": len(findings.clusters),
        "clustered_calcifications": sum(len(cluster.members) for cluster in findings.clusters),
        "single_calcifications": len(findings.calcifications),
        "highest_cluster_certainty": max((cluster.certainty for cluster in findings.clusters), default=None),
        "strong_clusters": sum(cluster.strength == "strong" for cluster in findings.clusters),
        "score": findings.score,
        "breast_score": findings.breast_score,
        "exam_score": findings.exam_score,
    }


def _grade(graded: ReportedGrade) -> Cells:
    probabilities = {column: graded.probabilities[grade] for column, grade in zip(_PROBABILITIES, Grade, strict=True)}
    placed: Cells = {"landmarks": graded.landmarks, "tilt_degrees": graded.tilt_degrees}
    return {"grade": graded.grade, **probabilities, **placed, **graded.measures}


def _identifying(entry: InputRecord) -> Cells:
    study, outcome = entry.study, entry.outcome
    report = (study.outcome.aesthetic_report if outcome.is_photograph else study.outcome.report) if study else None
    return {
        "path": entry.path,
        "sop_instance_uid": entry.sop_instance_uid,
        "report": None if outcome.is_photograph is None else report,
        "preview": outcome.outputs.get("preview"),
        "accession": study.names.accession if study else None,
    }


def _findings(findings: ReportedFindings) -> Iterator[Cells]:
    """Yield a row for each cluster and single calcification, at its position in the report."""
    marked: list[ReportedCluster | ReportedCalcification] = [*findings.clusters, *findings.calcifications]
    for number, finding in enumerate(marked, start=1):
        ((x, y),) = graphic_data([finding.centre]).tolist()
        row: Cells = {"finding": number, "x_px": x, "y_px": y}
        row |= {"long_axis_mm": finding.long_axis_mm, "certainty": finding.certainty}
        if isinstance(finding, ReportedCluster):
            corners = graphic_data(finding.outline)
            (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
            row |= {"x0_px": x0, "y0_px": y0, "x1_px": x1, "y1_px": y1}
            row |= {"depth": finding.depth, "from_nipple_mm": finding.from_nipple_mm}
            row |= {"paired_with": finding.paired_with, "region": finding.region}
            row |= {"strength": finding.strength, "number": finding.number}
            yield row | {"kind": "cluster", "calcifications": len(finding.members), "score": finding.score}
        else:
            yield row | {"kind": "calcification", "calcifications": 1, "type": finding.kind}


def write_summary(
    file: TextIO, studies: Iterable[NumberedStudy], entries: Iterable[InputRecord], versions: Versions
) -> None:
    """Write `summary.json`: every study, and what became of every input."""
    head = {
        "format": SUMMARY_FORMAT,
        "notice": NOTICE,
        **versions._asdict(),
    }
    file.write("{\n" + "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items()))
    _write_list(file, "studies", map(_study_as_json, studies))
    file.write(",\n")
    _write_list(file, "images", map(_input_as_json, entries))
    file.write("\n}\n")


def _write_list(file: TextIO, key: str, items: Iterable[dict[str, Any]]) -> None:
    file.write(f'  "{key}": [')
    for index, item in enumerate(items):
        file.write(f"{',' if index else ''}\n    {json.dumps(item)}")
    file.write("\n  ]")


def _study_as_json(study: NumberedStudy) -> dict[str, Any]:
    made = study.outcome
    return {"id": study.id, "report": made.report, "aesthetic_report": made.aesthetic_report, **made.other_reports}


def _input_as_json(entry: InputRecord) -> dict[str, Any]:
    """Describe one input. An image that was not searched has null findings, never empty ones."""
    outcome = entry.outcome
    return {
        "path": entry.path,
        "sha256": outcome.digest,
        "study": entry.study and entry.study.id,
        "sop_instance_uid": entry.sop_instance_uid,
        "side": outcome.side,
        "view": outcome.view,
        "status": outcome.status,
        "reason": outcome.reason,
        "explanation": outcome.reason and outcome.reason.sentence,
        "findings": outcome.findings and asdict(outcome.findings),
        "aesthetics": outcome.aesthetics and asdict(outcome.aesthetics),
        "other_topics": {topic: asdict(answer) for topic, answer in outcome.other_topics.items()},
        "outputs": outcome.outputs,
    }
