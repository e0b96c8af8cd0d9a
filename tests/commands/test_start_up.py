"""What a command loads before it does anything."""

import subprocess
import sys

import pytest
from pydicom import uid

from senod_workers.constants import uids
from senod_workers.mammography.calcifications.model import load_model, shipped_model
from support.images import miniature, save


@pytest.mark.parametrize(
    ("module", "spared"),
    [
        ("senod.cli", {"numpy", "pydicom", "structlog"}),
        ("senod.commands.status", {"pydicom", "cv2", "cryptography"}),
        ("senod.commands.analyze", {"celery", "fastapi", "sklearn", "scipy.special"}),
    ],
)
def test_a_command_loads_no_large_library_that_it_does_not_need(module, spared):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert module in loaded.split() and not spared & set(loaded.split())


def test_a_sites_model_is_parsed_again_only_when_its_file_has_changed(tmp_path):
    text, file = shipped_model().model_dump_json(), tmp_path / "site.json"
    file.write_text(text)
    assert load_model(file) is load_model(file)
    file.write_text(text.replace(f'"name":"{shipped_model().name}"', '"name":"site"'))
    assert load_model(file).name == "site"


def test_the_copied_uids_are_those_of_pydicom():
    copied = {name: value for name, value in vars(uids).items() if not name.startswith("_")}
    assert len(copied) > 20 and copied == {name: getattr(uid, name) for name in copied}


def test_the_python_api_works_beside_a_folder_named_dl_which_stays_the_users_own(tmp_path):
    (tmp_path / "dl").mkdir()
    (tmp_path / "dl/own.py").touch()
    file = save(miniature(), tmp_path)
    program = f"import senod, pydicom, dl.own; print(type(senod.analyze_image(pydicom.dcmread('{file}'))).__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "MammogramResult\n"
