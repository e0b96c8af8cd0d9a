"""The package installs as users get it, and runs outside the checkout with its model."""

import json
import os
import subprocess
import sys

import pytest

from support.images import mammogram, save
from support.needs import ROOT, program


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    """The wheel is built from the source distribution, so both must be whole."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_finds_a_cluster(source, tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    run(*pip, "--target", site, source(tmp_path))
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "senod", "senod_workers"}
    for name in (
        "ledger/migrations/001_cases_jobs_and_results.sql",
        "console/templates/grading/editor.html",
        "console/static/editor/editor.js",
    ):
        assert (site / "senod" / name).exists()

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import senod_workers as w; print(w.__file__)", **outside).startswith(str(site))
    run(site / "bin/senod", "analyze", save(mammogram(), tmp_path), "--out", "out", **outside)
    (image,) = json.loads((tmp_path / "out/summary.json").read_text())["images"]
    assert len(image["findings"]["clusters"]) == 1
