import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from rich.progress import Progress

from senod_workers.aesthetics.assessment import assess, measure
from senod_workers.aesthetics.grade import grade_landmarks, grade_measures
from senod_workers.aesthetics.landmark_file import write_landmarks
from senod_workers.aesthetics.model import load_model, shipped_model
from senod_workers.contract.measures import ALL, DIMENSIONLESS, EXTRACTOR, FIRST_EXTRACTOR
from senod_workers.learning import DatasetError
from senod_workers.learning.grade.cases import Cases, confusions
from senod_workers.learning.grade.commands import evaluate_aesthetics, train_aesthetics
from senod_workers.learning.grade.experiments import nested_experiment
from senod_workers.learning.grade.feature_table import read_feature_table
from senod_workers.learning.grade.fit import FitRecipe, choose_fit, cross_validate, fit_candidate
from senod_workers.learning.grade.fit_svm import choose_svm
from senod_workers.learning.grade.photographs import read_photographs
from senod_workers.learning.grade.svm_search import METHODS, choose_machine, predict
from senod_workers.learning.stats import agreement_figures
from support.chests import SHAPE, chest, moved, picture
from support.needs import shared

QUIET = Progress(disable=True)


def save(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def table_rows(names=ALL):
    """Sixteen patients, whose grade shows in the last of `names`."""
    rng = np.random.default_rng(0)
    return [
        {"Patient ID": f"P{at}", "Grade": at % 4 + 1}
        | {name: rng.uniform(0.1, 0.2) for name in names}
        | {names[-1]: at % 4 / 4 + rng.uniform(0, 0.05)}
        for at in range(16)
    ]


def train(data, out, **options):
    return train_aesthetics(data, out, name="site", seed=0, progress=QUIET, repeats=1, **options)


@pytest.fixture
def one_candidate(monkeypatch):
    """The choice among candidates takes most of the time, and has its own tests."""
    monkeypatch.setattr("senod_workers.learning.grade.fit.CANDIDATES", [FitRecipe(1, is_pruned=False)])
    monkeypatch.setattr("senod_workers.learning.grade.svm_search._PENALTIES", [3.0])


@pytest.fixture
def photographs(tmp_path):
    """Sixteen even chests, graded by how much darker one side is."""
    rows = [{"file": f"{at}.png", "patient": at, "grade": at % 4 + 1} for at in range(16)]
    for at, row in enumerate(rows):
        Image.fromarray(picture(darker_left=at % 4 * 0.08 + at * 0.001)[0]).save(
            tmp_path / row["file"], compress_level=0
        )
        write_landmarks(chest(), tmp_path / f"{at}.landmarks.json")
    return save(tmp_path / "grades.csv", rows).parent


def test_fit_recovers_the_weights_that_made_the_grades():
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 1, (4000, 3))
    grades = np.digitize(values @ [6, 0, 3] + rng.logistic(size=4000), [2, 5, 7])
    fit = fit_candidate(Cases(DIMENSIONLESS[:3], values, grades, np.arange(4000)), FitRecipe(1, is_pruned=True))
    assert [term.weight for term in fit.terms] == pytest.approx([6, 0, 3], rel=0.08)
    assert fit.thresholds == pytest.approx([2, 5, 7], abs=0.3)


def test_repeated_rows_of_noise_score_no_better_than_chance():
    rng = np.random.default_rng(0)
    patients = np.arange(60).repeat(4)
    cases = Cases(DIMENSIONLESS, rng.uniform(size=(60, 7))[patients], patients % 4, patients)
    folds = list(cases.held_out(rng))
    assert (np.sum(folds, axis=0) == 1).all()
    assert not any(set(patients[fold]) & set(patients[~fold]) for fold in folds)
    for given in (
        cross_validate(cases, rng)[0],
        nested_experiment(cases, METHODS[0], costs=(), budget=7, seed=0).given,
    ):
        assert (given == cases.grades).mean() < 0.42


def test_shipped_model_is_what_the_real_table_gives_and_generalises():
    cases = read_feature_table(shared("data/bcct/features.csv")).columns(DIMENSIONLESS)
    assert len(set(cases.patients)) == 140
    _, fit = choose_fit(cases, np.random.default_rng(0))
    assert fit.probabilities(cases.values) == pytest.approx(
        shipped_model().fits[0].probabilities(cases.values), abs=0.005
    )
    given = cross_validate(cases, np.random.default_rng(0))[0]
    _, mad, tau, _ = agreement_figures(confusions(cases, given[None], 4).sum(axis=0))
    assert mad < 0.39 and tau > 0.57 and set(given) == {0, 1, 2, 3}


def test_colour_of_another_programs_table_is_never_fed_from_a_photograph(tmp_path, one_candidate):
    rows = table_rows()
    train(save(tmp_path / "table.csv", rows), tmp_path)
    assert [fit.measures for fit in load_model(tmp_path / "aesthetics.json").fits] == [DIMENSIONLESS]
    model = load_model(tmp_path / "aesthetics-table.json")
    assert not assess(picture()[0], chest(), model).uses_colour
    cases = read_feature_table(tmp_path / "table.csv")
    grading = grade_measures(dict(zip(cases.measures, cases.values[3], strict=True)), model)
    assert grading.grade.number == 4 and grading.drivers[0].measure.name == "table:sEMDLab"


def test_photographs_train_a_model_that_grades_by_colour_with_or_without_a_scale(photographs, one_candidate):
    train(photographs, out := photographs / "out")
    model = load_model(out / "aesthetics.json")
    assert [len(fit.terms) for fit in model.fits] == [30, 23, 7]
    for landmarks in (chest(), chest(has_scale=False)):
        assert [assess(picture(darker_left=d)[0], landmarks, model).grade.number for d in (0.005, 0.25)] == [1, 4]
    assert read_feature_table(out / "measures.csv").measures == ALL
    colours = measure(picture(darker_left=0.25)[0], chest())
    assert model.uses_colour and model.extractor == EXTRACTOR
    assert grade_landmarks(chest(), model, colours=colours).grade.number == 4
    assert (
        grade_landmarks(chest(), model, colours=colours).uses_colour and not grade_landmarks(chest(), model).uses_colour
    )


def test_table_of_the_first_extractor_trains_a_model_that_is_fed_by_it(tmp_path, one_candidate):
    train(save(tmp_path / "a.csv", [row | {"extractor": FIRST_EXTRACTOR} for row in table_rows()]), tmp_path)
    lit = (picture()[0] * np.linspace(0.7, 1, SHAPE[1])[:, None]).astype(np.uint8)
    first, second = (
        assess(lit, chest(), model) for model in (load_model(tmp_path / "aesthetics.json"), shipped_model())
    )
    assert first.uses_colour and (first.extractor, second.extractor) == (FIRST_EXTRACTOR, EXTRACTOR)
    assert first.measures[-1].value > 3 * second.measures[-1].value


def test_a_sites_svm_is_saved_and_grades_as_the_papers_estimator_does(tmp_path, one_candidate, monkeypatch):
    monkeypatch.setattr("senod_workers.learning.grade.fit_svm.BUDGET", 7)
    table = save(tmp_path / "a.csv", table_rows(DIMENSIONLESS[::-1]))
    assert "patient data" in train(table, tmp_path, svm=True)
    model, cases = load_model(tmp_path / "aesthetics.json"), read_feature_table(table)
    assert model.fits == (choose_svm(cases, np.random.default_rng(0))[1],)
    subset, machine, _ = choose_machine(cases, METHODS[0], costs=(), budget=7, rng=np.random.default_rng(0))
    gradings = [grade_measures(dict(zip(cases.measures, row, strict=True)), model) for row in cases.values]
    expected = predict(machine, cases.columns(subset), cases.columns(subset))
    assert [grading.grade.number - 1 for grading in gradings] == expected.tolist() == cases.grades.tolist()
    assert gradings[3].drivers[0].measure.name == "pBRA"
    # Far from every support vector an RBF machine forgets its data, and would give a middling grade.
    assert grade_measures(dict.fromkeys(DIMENSIONLESS, 3.0), model).grade.number >= 3


def test_turned_and_mirrored_photographs_measure_as_upright_ones(photographs):
    rgb, landmarks = picture(darker_left=0.1)[0], chest(rise=20, radius=70)
    for orientation in range(2, 9):
        rgb[0, 0] = orientation
        stored, grid = rgb, np.arange(SHAPE[0] * SHAPE[1]).reshape(SHAPE)
        undo = {
            2: np.fliplr,
            3: lambda a: np.rot90(a, 2),
            4: np.flipud,
            5: lambda a: a.swapaxes(0, 1),
            6: np.rot90,
            7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
            8: lambda a: np.rot90(a, -1),
        }[orientation]
        origin, down, across = (np.argwhere(undo(grid) == index)[0] for index in (0, SHAPE[1], 1))
        axes = np.array([origin, down - origin, across - origin])
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(undo(stored)).save(photographs / f"{orientation}.png", exif=exif, compress_level=0)
        points = moved(landmarks, lambda point, axes=axes: tuple((1, *point) @ axes))
        write_landmarks(points, photographs / f"{orientation}.landmarks.json")
    cases, _ = read_photographs(photographs, progress=QUIET)
    expected = np.tile(list(measure(rgb, landmarks).values()), (7, 1))
    assert cases.values[2:9] == pytest.approx(expected, abs=0.05)


def test_photograph_without_a_file_takes_automatic_landmarks_or_is_left_out(photographs, monkeypatch):
    for name in "01":
        (photographs / f"{name}.landmarks.json").unlink()
    answers = iter([chest(has_scale=False), None])
    monkeypatch.setattr("senod_workers.learning.grade.photographs._found_landmarks", lambda rgb: next(answers))
    cases, note = read_photographs(photographs, progress=QUIET)
    assert cases.values.shape == (15, 23) and "1 with automatic landmarks, 1 declined" in note


def test_faults_in_a_folder_name_their_line(photographs):
    faults = [
        (
            lambda: (photographs / "3.png").write_bytes((photographs / "2.png").read_bytes()),
            "line 5: line 4 has the same",
        ),
        (
            lambda: write_landmarks(replace(chest(), notch=(300, 250)), photographs / "2.landmarks.json"),
            "line 4: .*notch",
        ),
        (lambda: (photographs / "1.png").write_bytes(b"text"), "line 3: the picture cannot be read"),
        (lambda: (photographs / "0.png").unlink(), "line 2: the picture is not there"),
    ]
    for spoil, message in faults:
        spoil()
        with pytest.raises(DatasetError, match=message):
            read_photographs(photographs, progress=QUIET)


def test_table_with_semicolons_decimal_commas_and_grades_in_words_reads_the_same(tmp_path):
    rows, words = table_rows(), ["", "Excellent", "GOOD", "fair", "Poor"]
    local = [{k: str(v).replace(".", ",") for k, v in row.items()} | {"Grade": words[row["Grade"]]} for row in rows]
    plain = read_feature_table(save(tmp_path / "a.csv", rows))
    other = read_feature_table(save(tmp_path / "b.csv", local, delimiter=";"))
    assert (plain.values == other.values).all() and (plain.grades == other.grades).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Grade": 0}, "line 4: grade must be"),
        ({"Patient ID": ""}, "line 4: patient_id is empty"),
        ({"pLBC": -0.1}, "line 4: pLBC is negative"),
        ({"pLBC": 12}, "line 4: pLBC must be a ratio"),
        ({"cEMDa": ""}, "line 4: cEMDa is empty"),
    ],
)
def test_fault_in_a_table_names_its_file_and_line(tmp_path, change, message):
    rows = table_rows()
    rows[2] |= change
    with pytest.raises(DatasetError, match=f"a.csv, {message}"):
        train(save(tmp_path / "a.csv", rows), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_too_few_patients_or_a_missing_grade_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="9 patients are too few"):
        train(save(tmp_path / "a.csv", table_rows()[:9]), tmp_path)
    with pytest.raises(DatasetError, match="poor has 0"):
        train(save(tmp_path / "a.csv", [row | {"Grade": min(row["Grade"], 3)} for row in table_rows()]), tmp_path)


def test_evaluation_reports_the_model_and_each_experiment(tmp_path, one_candidate):
    table = save(tmp_path / "a.csv", table_rows(DIMENSIONLESS[::-1]))
    report = evaluate_aesthetics(table, tmp_path, seed=0, progress=QUIET, repeats=1, budget=1)
    assert (tmp_path / "aesthetics-report.md").read_text().strip() == report
    assert shipped_model().version in report
    rows = [line.split("|") for line in report.splitlines() if line.startswith(("| Frank", "| Data"))]
    assert "| Proportional odds, linear, unpruned |" in report
    assert len(rows) == 4 + 12 and all(float(row[2].split()[0]) > 0.7 for row in rows[4:])
