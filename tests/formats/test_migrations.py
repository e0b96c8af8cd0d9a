"""A ledger of format 1 is migrated whole or not at all, and its cases then follow today's rules."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from copy import deepcopy

import pytest
from pydicom import dcmread

from senod.errors import SetupError
from senod.ledger.database import Ledger
from senod.ledger.migrations import FORMAT, STEPS
from senod.ledger.reading.work_lists import CaseSearch, find_cases
from senod.operations.status import read_cases
from support.images import changed
from support.needs import until
from support.peers import send
from support.released import Released

_KILLED_AT_EACH_STATEMENT = """
import itertools, os, signal, sqlite3, sys
from pathlib import Path
from senod.ledger.database import Ledger

connect = sqlite3.connect
for last in itertools.count(5, 23):
    def doomed(*arguments, **options):
        db, count = connect(*arguments, **options), itertools.count()
        db.execute("PRAGMA cache_size=1")  # so that pages reach the disk before the commit
        db.set_trace_callback(lambda _: next(count) == last and os.kill(os.getpid(), signal.SIGKILL))
        return db

    if os.fork() == 0:
        sqlite3.connect = doomed
        Ledger(Path(sys.argv[1])).close()
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    db = connect(sys.argv[1])
    print(status, db.execute("PRAGMA user_version").fetchone()[0], hash(tuple(db.iterdump())))
    db.close()
    if status != -signal.SIGKILL:
        break
"""


@pytest.fixture
def released(tmp_path):
    return Released(tmp_path / "released")


@pytest.fixture
def daemon(released, coordinate, new_pacs, pacs):
    for path in released.data_dir.glob("results/*/*"):  # the PACS still has what the release sent it
        pacs.stored.append(dcmread(path, stop_before_pixels=True))
    daemon = coordinate(**released.settings, destinations=[pacs.destination, new_pacs("archive").start().destination])
    daemon.run("resume", "archive")
    return daemon.deliver()


def case(daemon, name):
    return read_cases(daemon.settings, name)["cases"][0]


def test_the_steps_are_numbered_without_a_gap():
    assert [int(step.partition("_")[0]) for step in STEPS] == list(range(1, FORMAT + 1))


def test_a_kill_at_any_point_leaves_the_old_ledger_and_the_next_start_migrates_it(released):
    command = [sys.executable, "-c", _KILLED_AT_EACH_STATEMENT, released.data_dir / "ledger.sqlite"]
    *killed, last = (line.split() for line in subprocess.check_output(command, text=True).splitlines())
    assert len(killed) > 5 and {tuple(line) for line in killed} == {(str(-signal.SIGKILL), "1", killed[0][2])}
    assert last[:2] == ["0", str(FORMAT)]
    with closing(sqlite3.connect(released.data_dir / "ledger.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"needs SQLite 3\.35"):
        Ledger(tmp_path / "ledger.sqlite")
    assert list(tmp_path.iterdir()) == []


def test_old_cases_are_corrected_resolved_and_withdrawn_like_new_ones(released, daemon, pacs):
    def delivered(name):
        return {row["sop_instance_uid"] for row in released.cases[name]["deliveries"] if row["destination"] == "pacs"}

    assert [change["field"] for change in case(daemon, "corrected-name")["corrections"]] == ["patient_name"]
    assert pacs.rejected() == delivered("corrected-name")
    (conflict,) = case(daemon, "other-patient")["conflicts"]
    assert {change["field"] for change in conflict["differences"]} >= {"patient_id", "accession"}
    assert "pixels" not in str(conflict["differences"])

    expired = released.sent("expired")[0]
    send(daemon.port, changed(deepcopy(expired), ImageLaterality="L" if expired.ImageLaterality == "R" else "R"))
    daemon.run("resolve", "other-patient", "--keep", "new")
    daemon.run("withdraw", "issuer", "--yes")
    assert [change["field"] for change in case(daemon.deliver(), "expired")["corrections"]] == ["side"]
    assert pacs.rejected() == set().union(*map(delivered, ("corrected-name", "first-patient", "issuer")))
    # Of the expired case the archive has no result left to give this PACS, which therefore gets no note.
    missing = {row["sop_instance_uid"] for row in case(daemon, "expired")["to_delete"] if row["is_missing"]}
    assert missing == delivered("expired")
    until(lambda: daemon.events("erasure_finished"))


def test_an_old_result_that_was_cut_short_is_not_sent(released, coordinate, pacs):
    for path in (cut_short := released.results("waiting").values()):
        path.write_bytes(path.read_bytes()[:-100])
    daemon = coordinate(**released.settings, destinations=[pacs.destination])
    until(lambda: daemon.work() and not any(q["waiting"] for q in daemon.status()["destinations"] if not q["paused"]))
    assert len(daemon.events("result_damaged")) == len(cut_short) == 3
    assert len([result for result in pacs.stored if result.AccessionNumber == "waiting"]) >= 3


def test_search_words_that_were_stored_with_strokes_are_found_in_plain_letters(released):
    with closing(sqlite3.connect(released.data_dir / "ledger.sqlite")) as db, db:
        (case_id,) = db.execute("SELECT id FROM cases").fetchone()
        db.executemany("INSERT INTO terms VALUES (?, ?)", [(word, case_id) for word in ("sørensen", "łucja")])
    with closing(Ledger(released.data_dir / "ledger.sqlite")) as ledger, ledger.transaction() as db:
        found = find_cases(db, CaseSearch("Sorensen Łucja"), "ana", after=None, limit=9)
    assert [each.id for each in found] == [case_id]
