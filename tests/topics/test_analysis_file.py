"""Analysis files stay readable, and what was analysed keeps the UIDs of its results."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest
from pydantic import TypeAdapter, ValidationError

from senod_workers import analyses, pipeline
from senod_workers.analysis_file import StoredAnalysis, load_analysis, save_analysis
from senod_workers.topics.study import Member

HERE = Path(__file__).parent
FORMAT_1 = json.loads((HERE / "format_1_analyses.json").read_text())
"""What release 0.1.0 wrote for five phantoms, each with the UID that it gave the report."""


def file_with(analysis, folder):
    with ZipFile(folder / "old.zip", "w") as bundle:
        bundle.writestr("analysis.json", json.dumps(analysis))
    return folder / "old.zip"


def keys(kind, path, *, leave_out=()):
    """Yield the path of each key that `kind` stores, at any depth."""
    root = TypeAdapter(kind).json_schema()

    def below(schema, path):
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        for name, value in schema.get("properties", {}).items():
            if schema is not root or name not in leave_out:
                yield f"{path}{name}"
                yield from below(value, f"{path}{name}.")
        inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("prefixItems", ())]
        for part in (*inner, *schema.get("anyOf", ())):
            if isinstance(part, dict):
                yield from below(part, path)

    return below(root, path)


def test_the_keys_of_the_format_are_pinned():
    pinned, current = set((HERE / "analysis_keys.txt").read_text().split()), set(keys(StoredAnalysis, ""))
    for topic in analyses.specs():
        kind = analyses.analyser_type(topic).answer_type
        current |= set(keys(kind, f"answers.{topic}.", leave_out=("digest", "header", "likeness", "topic")))
    assert not pinned - current, "stored files have these keys: a rename needs a new format, and a migration"
    assert not current - pinned, "give each new field a default, and add to analysis_keys.txt:\n" + "\n".join(
        sorted(current - pinned)
    )


def holds(new, old):
    """Whether `new` has every value of `old`, whatever keys were added since."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("case", FORMAT_1)
def test_a_format_1_file_loads_whole_and_gives_its_report(case, tmp_path):
    old = FORMAT_1[case]["analysis"]
    analysis = load_analysis(file_with(old, tmp_path))
    save_analysis(tmp_path / "new.zip", analysis, {})

    assert load_analysis(tmp_path / "new.zip") == analysis and analysis.reason == old["reason"]
    with ZipFile(tmp_path / "new.zip") as bundle:
        new = json.loads(bundle.read("analysis.json"))
    kept = {key: value for key, value in old.items() if value and key not in ("format", "is_photograph")}
    assert all(holds(new | answer, kept) for answer in new["answers"].values())
    assert len(new["answers"]) == (case != "own result")
    members = [Member(analysis, tmp_path / "new.zip", is_new=False)]
    results = pipeline.study_results(members, revision=1, predecessors={}, stale_topics=list(analyses.specs()))
    uids = [result.dataset.SOPInstanceUID for result in results]
    released = [*filter(None, [FORMAT_1[case]["report_uid"]])]
    assert len(uids) == len(released) and (uids == released or old["is_photograph"])


@pytest.mark.parametrize("part", ["findings", "header"])
def test_a_key_that_no_field_takes_is_refused_and_not_lost(part, tmp_path):
    old = FORMAT_1["searched"]["analysis"]
    with pytest.raises(ValidationError, match="renamed"):
        load_analysis(file_with(old | {part: old[part] | {"renamed": 1}}, tmp_path))
