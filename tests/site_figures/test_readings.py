"""Whose reading counts, how readers agree, and what becomes of the verdicts that release 0.2.0 stored."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.resources import files

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from senod.ledger import migrations
from senod.ledger.database import Ledger
from senod.ledger.reading import devices, exams, verdicts, work_lists
from senod.site_figures import ExamReadings, Judgement, SearchedImage
from senod.site_figures.exam_counts import count_exam
from senod.site_figures.figures import sum_figures
from senod_workers.contract import Proposal, Searched
from senod_workers.learning.datasets import read_dataset, read_verdicts
from support.judging import cluster, figures, judge, marked, on_marks, open_to_judge, plant_marks, receive

SEARCH = {"model": "m", "side": "L", "shape": (9000, 9000), "spacing_mm": (0.1, 0.1), "score": 0.1, "noise": None}


def mark_at(row):
    return {"centre": (row, 100), "box": (row - 9, 91, row + 9, 109), "score": 0.9, "needs_attention": True}


def figure_of(*images):
    counts = count_exam(ExamReadings(images), [], None, is_sampled=True)
    return sum_figures(("Room", "2024-01", name, count) for name, count in counts.items()).total


def test_two_half_readings_make_no_reading():
    search, read = Searched(**SEARCH, marks=[]), Judgement(is_fully_read=True)
    halves = [SearchedImage(search, {reader: read}, {reader: 1}) for reader in ("ana", "ben")]
    assert figure_of(*halves)["read_exams"] == 0
    assert figure_of(halves[0], halves[0])["read_exams_by_reader"] == {"ana": 1}


@pytest.mark.parametrize("seed", range(5))
def test_agreement_on_marks_is_cohens_kappa(seed):
    rng, marks = np.random.default_rng(seed), [mark_at(100 * place) for place in range(1, 41)]
    first = rng.choice(["fine", "benign_fine", "nothing"], len(marks))
    later = np.where(rng.random(len(marks)) < 0.6, first, rng.permutation(first))
    judgements = {
        reader: Judgement(
            labels=[cluster(m["box"], str(k)) for m, k in zip(marks, kinds, strict=True)], is_fully_read=True
        )
        for reader, kinds in (("ben", later), ("zoe", first))
    }
    search = Searched(**SEARCH, marks=[Proposal(**mark) for mark in marks])
    figure = figure_of(SearchedImage(search, judgements, {"zoe": 1, "ben": 2}))
    assert figure["mark_kappa"] == pytest.approx(cohen_kappa_score(first == "fine", later == "fine"), abs=1e-4)
    assert figure["clusters"] == figure["marks_accepted"] == sum(first == "fine")
    assert figure["false_marks"] == sum(first == "nothing") and figure["marks_benign"] == sum(first == "benign_fine")


@pytest.mark.parametrize("seed", range(20))
def test_the_clusters_do_not_depend_on_the_order_of_the_labels(seed):
    rng = np.random.default_rng(seed)
    labels = [cluster([*corner, *(corner + rng.uniform(10, 150, 2))]) for corner in rng.uniform(0, 600, (8, 2))]
    one, other = (Judgement(labels=each).clusters((0.1, 0.1)) for each in (labels, labels[::-1]))
    assert sorted(one) == sorted(other)


def test_a_benign_fine_group_reaches_the_data_set_as_neither_a_cluster_nor_a_false_mark(
    coordinate, log_in, monkeypatch, tmp_path
):
    plant_marks(monkeypatch)
    daemon = coordinate()
    reader = log_in(daemon)
    (image,) = open_to_judge(reader, receive(daemon, marked("L", "CC", 0.3)))
    reader.page("/reading")
    (label,) = on_marks(image, "benign_fine")
    judge(reader, image, [label], is_fully_read=True, has_every_speck=True)
    total = figures(daemon).total
    assert (total["clusters"], total["false_marks"], total["benign_marks_an_image"]) == (0, 0, 1)

    daemon.run("dataset", "--out", tmp_path / "set")
    (written,), said = read_dataset(tmp_path / "set"), read_verdicts([tmp_path / "set"])
    name = written.row.image_id
    assert len(written.clusters) == 0 and not written.is_benign and not written.row.is_fully_marked
    assert said.fully_read == {name} and said.rejected[name] == []
    assert said.benign[name] == [pytest.approx(np.add(label["box"], 0.5), abs=0.01)]


def test_an_exam_that_a_reader_has_left_open_goes_to_another_after_a_while(coordinate, log_in):
    daemon = coordinate(console={"idle_minutes": 120})
    case_id, ana, ben = receive(daemon, marked("L", "CC")), log_in(daemon, "ana"), log_in(daemon, "ben")

    def is_handed_to(reader):
        return case_id in reader.get("/reading/next?list=sample").headers["Location"]

    assert is_handed_to(ana) and is_handed_to(ana) and not is_handed_to(ben)
    daemon.clock.now += work_lists.OPEN_SECONDS + 1
    assert is_handed_to(ben) and not is_handed_to(ana)


def test_readers_who_ask_at_the_same_moment_are_handed_different_exams(coordinate, log_in):
    daemon = coordinate()
    readers = [log_in(daemon, name) for name in ("ana", "ben", "carl")]
    for _ in readers:
        receive(daemon, marked("L", "CC"))
    with ThreadPoolExecutor() as pool:
        handed = set(pool.map(lambda reader: reader.get("/reading/next?list=cases").headers["Location"], readers))
    assert len(handed) == 3 and all("/judge" in address for address in handed)


def test_the_verdicts_of_release_0_2_0_open_whole_and_are_counted_again_by_the_first_reading(tmp_path):
    """Ana drew a box around the mark, which then accepted it. Ben rejected it later, and so replaced her reading."""
    stored = {"ben": [cluster(mark_at(100)["box"], "skin")], "ana": [cluster((50, 50, 150, 150))]}
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db, db:
        for step in migrations.STEPS[:5]:
            db.executescript((files(migrations) / f"{step}.sql").read_text())
        db.executescript("""
            PRAGMA user_version = 5;
            INSERT INTO cases
                (id, key, accession, study_date, sender, state, created_at, last_received_at, hold_since)
                VALUES ('c', 'k', 'A', '2024-03-05', 'S', 'closed', 1, 1, 1);
            INSERT INTO images
                (case_id, sop_instance_uid, digest, sender, called_title, is_bulk, state, topic, received_at)
                VALUES ('c', '1.2', 'd', 'S', 'T', 0, 'analysed', 'calcifications', 1);
            INSERT INTO exams
                VALUES ('c', 'R', '2024-03-05', '{"exams": 1, "false_marks": 1}', 1, 0.1, NULL, 5, 7, 1, 1, 1);
            INSERT INTO device_counts VALUES (0, '2024-03', 'R', 'exams', 1), (0, '2024-03', 'R', 'false_marks', 1);
        """)
        survey = {"device": "R", "searched": SEARCH | {"marks": [mark_at(100)]}}
        db.execute("INSERT INTO surveys VALUES (1, ?)", (json.dumps(survey),))
        for reader, judged_at in (("ben", 20.5), ("ana", 10.5)):
            text = json.dumps({"labels": stored[reader], "is_fully_read": True}, separators=(",", ":"))
            db.execute("INSERT INTO verdicts VALUES (1, ?, 3, ?, ?)", (reader, text, judged_at))

    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger, ledger.transaction() as db:
        for reader, labels in stored.items():
            assert verdicts.of_reader(db, 1, reader) == (Judgement(labels=labels, is_fully_read=True), 3)
        assert [exams.recount(db, 99, limit=9) for _ in range(2)] == [1, 0]
        exam, total = exams.find(db, "c"), devices.read_figures(db, None, None).total
    assert (exam.finished_by, exam.is_disputed, exam.score) == (["ana", "ben"], True, 0.9)
    assert [total[name] for name in ("exams", "marks_accepted", "clusters_found", "false_marks")] == [1, 1, 1, 0]
