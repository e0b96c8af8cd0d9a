"""What `senod analyze` makes of each thing that a folder can hold, before any image is analysed."""

import os
import shutil
from pathlib import Path

import pytest
from pydicom import dcmread, uid
from pydicom.fileset import FileSet

from senod_workers.batch.discovery import classify, walk
from senod_workers.batch.grouping import group_into_studies
from support.images import save, stamp


def listed(root, *paths, leave_out=()):
    found = walk(paths or [root], leave_out=leave_out)
    return [(os.path.relpath(file.path, root), file.reason) for file in found]


def sorted_out(root):
    studies, others = group_into_studies(classify([file.path for file in walk([root])]))
    names = [[Path(file.path).name for file in study.images] for study in studies]
    return names, {Path(file.path).name: file.reason for file in others}


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_links_are_followed_once_and_never_up(tmp_path):
    touch(tmp_path, "in/b/one", "in/z", "beside/private", "elsewhere/two")
    root = tmp_path / "in"
    links = {"a": "b", "b/loop": "..", "up": "..", "self": "self", "gone": "x", "gone.dcm": "x", "far": "../elsewhere"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(root)
    os.mkfifo(root / "pipe")

    assert dict(listed(root)) == {
        **dict.fromkeys(["b/one", "z", "far/two"]),
        **dict.fromkeys(["a", "b/loop", "up", "far/back"], "repeated_folder"),
        **dict.fromkeys(["self", "gone", "pipe"], "not_a_file"),
        "gone.dcm": "cannot_open",
    }


def test_paths_that_overlap_give_each_file_once(tmp_path):
    touch(tmp_path, "a/one", "a/b/two", "a/b/three")
    found = listed(tmp_path, tmp_path / "a/b/two", tmp_path / "a", tmp_path / "a/b", tmp_path / "a/b/../b")
    assert found == [("a/b/two", None), ("a/one", None), ("a/b/three", None)]


def test_the_output_folder_is_left_out_unless_it_is_the_input(tmp_path):
    touch(tmp_path, "image", "out/result")
    assert listed(tmp_path, leave_out=[tmp_path / "out"]) == [("image", None)]
    assert len(listed(tmp_path, leave_out=[tmp_path])) == 2


def test_a_folder_that_cannot_be_listed_fails_alone(tmp_path, monkeypatch):
    touch(tmp_path, "closed/image", "open/image")
    scandir = os.scandir

    def guarded(folder):
        if folder.endswith("closed"):
            raise PermissionError
        return scandir(folder)

    with monkeypatch.context() as patched:  # root may read anything
        patched.setattr(os, "scandir", guarded)
        assert listed(tmp_path) == [("closed", "cannot_open"), ("open/image", None)]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("empty", b"", "not_dicom"),
        ("zeros.iso", bytes(4000), "not_dicom"),
        ("film.mp4", b"\0\0\0\x18ftypmp42" + bytes(200), "not_dicom"),
        ("._IM1.dcm", b"\0\x05\x16\x07" + bytes(200), "not_dicom"),
        ("viewer.dat", b"\x08\0\xff\xff" * 50, "not_dicom"),
        ("empty.DCM", b"", "unreadable"),
        ("IM1", bytes(128) + b"DICM", "unreadable"),
        ("empty.jpg", b"", "undecodable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stray_is_skipped_and_what_claims_to_be_an_image_fails(name, content, reason, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert sorted_out(tmp_path) == ([], {name: reason})


def test_an_image_is_known_by_its_content(tmp_path):
    bare = stamp()
    save(stamp(study_uid=bare.StudyInstanceUID), tmp_path, "named.jpg")
    del bare.file_meta
    bare.preamble = None
    bare.save_as(tmp_path / "bare", implicit_vr=True)
    save(stamp(SOPClassUID=uid.UltrasoundImageStorage), tmp_path, "echo")
    assert sorted_out(tmp_path) == ([["bare", "named.jpg"]], {"echo": "not_a_mammogram"})


def test_patients_who_share_a_uid_are_never_mixed(tmp_path):
    first = stamp(PatientID="A")
    save(first, tmp_path, "a")
    save(stamp(study_uid=first.StudyInstanceUID, PatientID="B"), tmp_path, "b")
    save(stamp(SOPInstanceUID=first.SOPInstanceUID, PatientID="C"), tmp_path, "c")
    assert sorted_out(tmp_path) == ([["a"], ["b"]], {"c": "conflict"})


@pytest.fixture
def disc(tmp_path):
    """The three images of a patient CD, in the order of their names."""
    files, study_uid = FileSet(), uid.generate_uid()
    for number in range(3):
        attributes = {"StudyID": "1", "StudyDate": "20240101", "StudyTime": "1200", "InstanceNumber": number + 1}
        image = stamp(study_uid=study_uid, SeriesInstanceUID="1.2.3", SeriesNumber=1, **attributes)
        files.add(dcmread(save(image, tmp_path / "loose")))
    files.write(tmp_path / "disc")
    return sorted((tmp_path / "disc").rglob("IM*"))


def test_a_dicomdir_stands_for_its_disc(disc, tmp_path):
    assert sorted_out(tmp_path / "disc/DICOMDIR") == ([[image.name for image in disc]], {"DICOMDIR": "dicomdir"})


def test_an_image_that_the_dicomdir_lists_cannot_vanish(disc, tmp_path):
    disc[0].unlink()
    disc[1].unlink()
    disc[1].with_name("im000001.;1").write_bytes(bytes(2000))
    others = {"DICOMDIR": "dicomdir", "IM000000": "missing", "im000001.;1": "unreadable"}
    assert sorted_out(tmp_path / "disc") == ([["IM000002"]], others)


def test_a_renamed_or_anonymised_image_of_a_disc_is_not_missing(disc, tmp_path):
    shutil.move(disc[0], tmp_path / "disc/renamed")
    save(stamp(), disc[1].parent, disc[1].name)
    assert sorted_out(tmp_path / "disc")[1] == {"DICOMDIR": "dicomdir"}
