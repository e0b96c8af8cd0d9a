"""`senod analyze`, run again into the same folder."""

import os
import shutil
import signal
from dataclasses import replace

import psutil
import pytest

from senod_workers.aesthetics.analyser import Grader
from senod_workers.batch.options import BatchError, Options
from senod_workers.batch.outcome import AnalysedStudy, FileOutcome
from senod_workers.batch.store import check_out, open_store
from senod_workers.contract import OperatingPoint
from senod_workers.mammography.calcifications.model import Detector, shipped_model
from support.chests import chest
from support.folders import Watched, open_to_others, summary_by_name, table
from support.images import miniature, save, with_pixels
from support.needs import until


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path / "watched")


def opened(out):
    return open_store(out, tables_only=False)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("stop", "status", "options"), [(signal.SIGKILL, -9, []), (signal.SIGTERM, 130, ["--tables-only"])]
)
def test_an_interrupted_run_leaves_no_process_and_the_next_goes_on(stop, status, options, watched, tmp_path):
    source, out = tmp_path / "in", tmp_path / "in/out"
    for name in "ab":
        save(miniature(PatientID="PID-775511"), source, name)
    hold = watched.cue("hold", "analysis", "a")  # so a second process has to finish b
    with watched.start(source, "--out", out, *options, processes=2) as first:
        try:
            until(lambda: "a" in watched.analysed and any(file.stat().st_size for file in out.glob(".senod*/*.json")))
            workers = psutil.Process(first.pid).children()
        finally:
            first.send_signal(stop)
        until(lambda: all(map(has_ended, workers)))
        first.communicate()  # leaving the block would close its pipes under its last words
    assert first.returncode == status and not (out / "images.csv").exists()
    if options:
        (record,) = (path for path in out.rglob("*") if path.is_file())
        assert "775511" not in record.read_text() and "1.2." not in record.read_text()
    hold.unlink()

    done = watched.run(source, "--out", out, *options)

    assert done.returncode == 0 and watched.analysed == ["a"] and "1 of 2 studies were finished" in done.stdout
    assert [row["status"] for row in table(out / "images.csv")] == ["analysed"] * 2
    assert list(out.rglob("scratch-*")) == []


def test_only_what_has_changed_or_was_unlucky_is_analysed_again(watched, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    images = {name: miniature() for name in ("moved", "edited", "joined", "unlucky", "result-lost")}
    files = {name: save(image, source, name) for name, image in images.items()}
    kill = watched.cue("kill", "analysis", "unlucky")
    assert watched.run(source, "--out", out).returncode == 1
    before, times = summary_by_name(out), files["edited"].stat()

    kill.unlink()
    shutil.move(files["moved"], source / "renamed")
    save(with_pixels(images["edited"], images["edited"].pixel_array ^ 1), source, "edited")
    os.utime(files["edited"], ns=(times.st_atime_ns, times.st_mtime_ns))
    save(miniature("R", study_uid=images["joined"].StudyInstanceUID), source, "late")
    (out / before["result-lost"]["outputs"]["overlay"]).write_bytes(b"")

    assert watched.run(source, "--out", out).returncode == 0
    assert watched.analysed == ["edited", "joined", "late", "result-lost", "unlucky"]
    after = summary_by_name(out)
    assert after["renamed"] | {"path": ""} == before["moved"] | {"path": ""}
    previews = {image["outputs"]["preview"] for image in after.values()}
    assert {path.name for path in out.glob("*.png")} == {*previews, f"{after['late']['study']}-overlay.png"}


def test_other_settings_redo_the_study_and_its_own_results_are_no_input(watched, tmp_path):
    source = save(miniature(), tmp_path / "in", "a").parent
    watched.run(source, "--out", source)
    done = watched.run(source, "--out", source, SENOD_CALCIFICATIONS__OPERATING_POINT="sensitive")
    assert done.returncode == 0 and watched.analysed == ["a"]
    assert [row["operating_point"] for row in table(source / "images.csv")] == ["sensitive"]


def test_every_option_is_part_of_the_key():
    model, grader = shipped_model(), Grader()
    retrained = type(model).model_validate(model.model_dump() | {"working_mm": model.working_mm + 0.001})
    regraded = type(grader.model).model_validate(grader.model.model_dump() | {"name": "site"})
    options = [
        *(
            Options(each, grader)
            for each in (Detector(model), Detector(model, OperatingPoint.SPECIFIC), Detector(retrained))
        ),
        Options(Detector(model), replace(grader, model=regraded)),
        *(Options(Detector(model), replace(grader, landmarks=chest(rise=rise))) for rise in (0, 1)),
    ]
    assert len({each.key for each in options}) == 6 and Options(Detector(model), Grader()).key == options[0].key


def test_a_record_that_is_cut_short_counts_as_none(tmp_path):
    with opened(tmp_path) as store:
        store.keep("study", "key", AnalysedStudy((FileOutcome("0", None),)), store.scratch)
        assert store.is_finished("study", "key")
        os.truncate(store.records / "study.json", 20)
        assert not store.is_finished("study", "key")


def test_two_runs_cannot_share_a_folder(tmp_path, stack):
    stack.enter_context(opened(tmp_path))
    with pytest.raises(BatchError, match="another senod is writing"):
        stack.enter_context(opened(tmp_path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("images.csv", b"image_id,patient_id,file,labels\n"),
        ("findings.csv", b"image,model,operating_point,reader\n"),
        ("exams.csv", b"study,accession,outcome\n"),
        ("findings.csv", b"\xff\xfe\0"),
        ("summary.json", b'{"format": 1, "model": "mine", "operating_point": 0.5}'),
    ],
)
def test_a_file_without_senods_marker_is_never_overwritten(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BatchError, match=f"{name} was not written by senod"):
        check_out(tmp_path, tables_only=False)


def test_only_senods_own_files_are_made_private_in_a_folder_that_has_other_uses(tmp_path):
    (tmp_path / "theirs").touch()
    for path in (tmp_path, tmp_path / "theirs"):
        path.chmod(0o755)
    with opened(tmp_path) as store, store.writing("images.csv"):
        pass
    assert open_to_others(tmp_path) == [tmp_path, tmp_path / "theirs"]


def test_tables_only_refuses_a_folder_with_full_results(tmp_path):
    with opened(tmp_path):
        pass
    with pytest.raises(BatchError, match="identify patients"):
        check_out(tmp_path, tables_only=True)
