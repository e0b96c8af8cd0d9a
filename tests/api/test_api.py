"""`senod.analyze_image` and `senod.analyze_study`, as a researcher calls them."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from io import BytesIO

import numpy as np
import PIL.Image
import psutil
import pytest
from pydicom import Dataset, dcmread, uid

import senod
from senod_workers.reasons import NotSearchedError
from support.encodings import as_bytes, encoded
from support.images import SPACING_MM, changed, mammogram, miniature, phantom, save, truncated
from support.photographs import GradeReport, form, photograph, torso
from support.reading import CadReport, farthest

SMALL = miniature().pixel_array


def specks(result):
    return [speck.centre for cluster in result.clusters for speck in cluster.members]


def test_a_mammogram_gives_its_cluster_and_a_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(mammogram(), tmp_path, "é 1.dcm")
    result = senod.analyze_image("é 1.dcm")
    assert isinstance(result, senod.MammogramResult) and (result.side, result.view) == ("L", "CC")
    assert len(result.clusters) == 1 and farthest(specks(result), phantom().cluster) < 0.1 / SPACING_MM
    assert result.calcifications and result.path.name == "é 1.dcm" and "L CC: 1 cluster" in repr(result)
    assert result._repr_png_().startswith(b"\x89PNG") and result.picture.mode == "RGB"
    assert pickle.loads(pickle.dumps(result)) == result and list(tmp_path.iterdir()) == [tmp_path / "é 1.dcm"]


def test_an_array_of_any_scale_gives_the_same_cluster():
    result = senod.analyze_image(phantom().pixels / 4095 - 0.5, spacing_mm=SPACING_MM, side="left", view="cc")
    assert len(result.clusters) == 1 and farthest(specks(result), phantom().cluster) < 0.1 / SPACING_MM
    assert (result.path, result.side, result.view, result.caveats) == (None, "L", "CC", ())


def test_a_data_set_in_any_state_is_analysed_as_its_file_and_is_left_as_it_was(tmp_path):
    image = miniature()
    file = save(image, tmp_path)
    with BytesIO(as_bytes(encoded(deepcopy(image), uid.JPEGLSLossless))) as stream:
        from_closed_stream = dcmread(stream)
    bare = Dataset(image)
    sources = [file, bare, from_closed_stream, dcmread(file, defer_size=100)]
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(senod.analyze_image, sources))
    assert len({(result.breast, result.sop_instance_uid) for result in results}) == 1
    assert not hasattr(bare, "file_meta") and from_closed_stream.buffer is stream


def test_a_photograph_is_graded_from_automatic_or_given_landmarks():
    found = senod.analyze_image(photograph())
    assert (found.landmarks, found.grade) == ("automatic", max(found.probabilities, key=found.probabilities.get))
    given = senod.analyze_image(torso().rgb, landmarks=found.points)
    assert (given.landmarks, given.grade) == ("supplied", found.grade) and given.picture.width > 1000
    assert given.measures["pBRA"] == pytest.approx(found.measures["pBRA"], abs=1e-3)


def test_a_study_has_a_result_for_each_image_in_order_and_its_dicom_objects(tmp_path):
    study_uid = uid.generate_uid()
    good, short = miniature(study_uid=study_uid), truncated(miniature("R", study_uid=study_uid))
    volume = miniature("L", "MLO", study_uid=study_uid, SOPClassUID=uid.BreastTomosynthesisImageStorage)
    save(short, tmp_path)
    (tmp_path / "notes.txt").write_text("not an image")

    results = senod.analyze_study([volume, tmp_path, good, photograph(study_uid=study_uid), good])

    reasons = ["tomosynthesis", "truncated", None, None, "duplicate"]
    assert [getattr(result, "reason", None) for result in results] == reasons
    assert results[1].status == "failed" and not hasattr(results[1], "clusters") and results[2].clusters == ()
    assert CadReport(results.report).succeeded == {good.SOPInstanceUID}
    assert GradeReport(results.aesthetic_report).grade == results[3].grade
    assert {each.Modality for each in results.objects} == {"SR", "OT", "PR"}
    assert results._repr_html_().count("<img") == 2 and "R CC was not analysed" in results._repr_html_()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (truncated(miniature()), "truncated"),
        (changed(miniature(), ImagerPixelSpacing=None), "no_spacing"),
        (miniature(SOPClassUID=uid.CTImageStorage), "not_a_mammogram"),
        (Dataset(), "unreadable"),
        (form(), "no_torso"),
        (__file__, "unreadable"),
    ],
    ids=lambda value: value[-16:] if isinstance(value, str) else "",
)
def test_an_image_that_is_not_analysed_raises_its_reason(source, reason):
    with pytest.raises(senod.NotAnalysedError, match=reason) as raised:
        senod.analyze_image(source)
    assert raised.value.reason == reason and isinstance(raised.value, NotSearchedError)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("missing.dcm", {}, "missing.dcm does not exist"),
        (".", {}, "is a folder"),
        (7, {}, "not int"),
        ("grey.png", {}, "give spacing_mm"),
        (SMALL, {}, "needs spacing_mm"),
        (SMALL, {"spacing_mm": 70}, "from 0.02 to 0.3 millimetres"),
        (SMALL, {"spacing_mm": float("nan")}, "from 0.02 to 0.3 millimetres"),
        (SMALL, {"spacing_mm": (0.1, 0.1)}, "one number"),
        (SMALL, {"spacing_mm": 0.15, "view": "top"}, "view must be one of"),
        (SMALL * np.nan, {"spacing_mm": 0.15}, "not finite"),
        (SMALL[None], {"spacing_mm": 0.15}, "an array must hold"),
        (miniature(), {"side": "R"}, "only for a mammogram that is given as an array"),
        (miniature(), {"operating_point": "best"}, "specific, balanced, sensitive"),
        (miniature(), {"calcification_model": "grey.png"}, "not a usable calcification model"),
        (miniature(), {"landmarks": torso().landmarks}, "exactly one photograph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named(source, options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PIL.Image.fromarray(SMALL).save("grey.png")
    with pytest.raises(senod.InputError, match=words):
        senod.analyze_image(source, **options)


def test_two_studies_or_none_are_refused_and_two_people_get_no_report():
    for sources, words in (([miniature(), miniature()], "2 studies"), ([], "no image")):
        with pytest.raises(senod.InputError, match=words):
            senod.analyze_study(sources)
    same = {"study_uid": uid.generate_uid()}
    people = [{"PatientName": "A^Ana", "PatientBirthDate": "19500101"}, {"PatientName": "B^Bia"}]
    results = senod.analyze_study(miniature(**same, **person) for person in people)
    assert [result.reason for result in results] == ["two_patients"] * 2 and results.objects == []


def test_a_helper_that_is_killed_leaves_no_files_and_costs_one_call(tmp_path, monkeypatch):
    class Fatal:
        def __reduce__(self):
            return os._exit, (1,)

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = psutil.Process().children()
    with pytest.raises(senod.NotAnalysedError, match="worker_lost"):
        senod.analyze_image(miniature(), operating_point=Fatal())
    assert senod.analyze_image(miniature()).clusters == ()
    assert list(tmp_path.iterdir()) == [] and len(psutil.Process().children()) <= max(1, len(before))


SCRIPT = """
import json, logging, os, sys, threading, warnings
import senod
light = [name for name in sys.modules if name.partition(".")[0] in ("numpy", "pydantic", "pydicom", "senod_workers")]
import numpy, threadpoolctl
def state():
    loggers = {name: vars(log).get("handlers") for name, log in logging.root.manager.loggerDict.items()}
    mask = os.umask(0o022)
    limits = threadpoolctl.threadpool_info()
    return repr([logging.root.handlers, [item for item in loggers.items() if item[1]], warnings.filters, limits, mask,
                 dict(os.environ), threading.active_count(), os.getcwd(), os.listdir()])
os.umask(0o022)
before = state()
result = senod.analyze_image("odd.dcm")
heavy = sorted({"cv2", "scipy", "sklearn", "highdicom", "pydicom"} & set(sys.modules))
seen = {"light": light, "heavy": heavy, "is_same": state() == before, "view": result.view}
with open("seen.json", "w") as file:
    json.dump(seen, file)
"""


def test_a_script_with_no_main_guard_hears_nothing_and_keeps_its_own_set_up(tmp_path):
    save(encoded(miniature(SeriesInstanceUID="1.02.x"), uid.JPEG2000Lossless), tmp_path, "odd.dcm")  # pydicom warns
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-X", "dev", "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert json.loads((tmp_path / "seen.json").read_text()) == {"light": [], "heavy": [], "is_same": True, "view": "CC"}
