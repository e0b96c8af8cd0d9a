"""The keys of `summary.json` and of the records of finished studies. A key may be added here, and never changed."""

import json
from dataclasses import asdict

import PIL.Image
import pytest

from senod_workers.batch.outcome import describe_findings
from senod_workers.batch.store import open_store
from senod_workers.mammography.calcifications.findings import Appearance, Artefact, Calcification, Cluster, Findings
from support.folders import analyze
from support.images import mammogram, save
from support.photographs import torso

CALCIFICATION = "centre long_axis_mm certainty kind"
FINDINGS = {
    "findings": "breast pectoral clusters calcifications other_groups artefacts score nipple breast_score exam_score",
    "findings.clusters": "centre outline long_axis_mm certainty members score depth from_nipple_mm paired_with region"
    " strength number",
    "findings.clusters.members": CALCIFICATION,
    "findings.calcifications": CALCIFICATION,
    "aesthetics": "grade probabilities measures landmarks model statement tilt_degrees",
    "aesthetics.probabilities": "EXCELLENT GOOD FAIR POOR",
    "outputs": "overlay preview presentation_state landmarks",
}
SUMMARY = {
    "": "format notice senod model operating_point studies images",
    "studies": "id report aesthetic_report",
    "images": "path sha256 study sop_instance_uid side view status reason explanation findings aesthetics"
    " other_topics outputs",
    **{f"images.{place}": keys for place, keys in FINDINGS.items()},
}
RECORD = {
    "": "format key outcome sizes",
    "outcome": "images report aesthetic_report other_reports state",
    "outcome.images": "digest reason is_photograph side view findings aesthetics other_topics caveats outputs"
    " device month",
    **{f"outcome.images.{place}": keys for place, keys in FINDINGS.items()},
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    save(mammogram(), folder / "in")
    PIL.Image.fromarray(torso().rgb).save(folder / "in/front.png", compress_level=0)
    assert analyze(folder / "in", "--out", folder / "out").exit_code == 0
    return folder / "out"


def keys_in(value, place=""):
    """Yield each key with the place of its object. The keys of `measures` and `sizes` are data."""
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, place)
    elif isinstance(value, dict) and not place.endswith(("measures", "sizes")):
        for key, item in value.items():
            yield place, key
            yield from keys_in(item, f"{place}.{key}".lstrip("."))


def listed(places):
    return {(place, key) for place, keys in places.items() for key in keys.split()}


def test_the_summary_has_these_keys(out):
    summary = json.loads((out / "summary.json").read_text())
    assert summary["format"] == 1 and set(keys_in(summary)) == listed(SUMMARY)


def test_a_record_has_these_keys(out):
    files = list(out.glob(".senod/*.json"))
    records = [json.loads(file.read_text()) for file in files]
    assert [record["format"] for record in records] == [3, 3] and set(keys_in(records)) == listed(RECORD)


def test_a_group_that_needs_no_attention_is_no_cluster_and_loses_no_calcification():
    speck = Calcification((1, 2), 0.3, 0.9, Appearance.VASCULAR)
    artery = Cluster((1, 2), ((0, 0),), 9, 0.9, (speck,) * 3, Appearance.VASCULAR, needs_attention=False)
    clip = Artefact((5, 6), ((4, 4),), 3, Appearance.FOREIGN_BODY)
    stored = asdict(describe_findings(Findings((), None, (artery,), (), (clip,))))
    assert stored["clusters"] == () and [each["kind"] for each in stored["calcifications"]] == ["vascular"] * 3
    assert stored["other_groups"] == ({"centre": (1, 2), "outline": ((0, 0),), "long_axis_mm": 9, "kind": "vascular"},)
    assert stored["artefacts"] == ({"centre": (5, 6), "outline": ((4, 4),), "long_axis_mm": 3, "kind": "foreign_body"},)


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"format": 1}', '{"format": 2, "key": "k", "sizes": {}}'])
def test_a_record_of_another_format_finishes_no_study(content, tmp_path):
    with open_store(tmp_path, tables_only=False) as store:
        (store.records / "study.json").write_text(content)
        assert not store.is_finished("study", "k")
        store.forget("study")
        assert not (store.records / "study.json").exists()
