"""Run the commands that train, in this process and with few steps."""

import os
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from senod.cli import app
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.fitting import require_training_extra
from support.daemon import logging_left_alone

_PACKAGE = "senod_workers.learning.calcifications"
_BRIEF = {
    "training": {"MAX_COPIES": 6},
    "evaluation.stress": {"MAX_WITH_INSERTED": 2, "MAX_PROCESSED": 0, "MAX_MARKED": 0},
}
_BRIEF_WITH_PYTORCH = {
    "fitting.speck_networks": {"MAX_STEPS": 20, "KIND_STEPS": 25},
    "fitting.cluster_network": {"STEPS": 2, "_FIRST_BATCHES": 1},
    "fitting.fitter": {"DRAWN_CLUSTERS": 30},
    "adaptation.tuning": {"LEAST_STEPS": 3, "MOST_STEPS": 3, "DRAWN_CLUSTERS": 30},
}


def training_extra():
    """Without PyTorch and its companions a test skips, or fails in CI."""
    try:
        require_training_extra()
    except DatasetError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def run_briefly(*arguments):
    """Run `senod` with these arguments. Each network takes only a few steps."""
    with ExitStack() as stack, logging_left_alone():
        for module, values in (_BRIEF | (_BRIEF_WITH_PYTORCH if _has_extra() else {})).items():
            stack.enter_context(patch.multiple(f"{_PACKAGE}.{module}", **values))
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def _has_extra():
    try:
        require_training_extra()
    except DatasetError:
        return False
    return True
