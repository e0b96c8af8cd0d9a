import numpy as np
import pytest
from rich.progress import Progress
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from senod_workers.learning.calcifications.evaluation.counts import Ratio, ratio, tally
from senod_workers.learning.calcifications.evaluation.sweeps import MORPHOLOGY, SURPRISE, WITH_SVM, paper_sweeps
from senod_workers.learning.datasets import read_dataset
from senod_workers.learning.paper import comparisons, surprise, svm
from senod_workers.learning.paper.loop import surprise_patches_by_loop
from senod_workers.learning.paper.protocol import SATURATION_MM, match
from senod_workers.phantoms.mammograms import draw_phantom
from support.datasets import marked, write_phantoms


def noise(shape=(260, 240)):
    return (1 + 0.02 * np.random.default_rng(0).standard_normal(shape)).astype(np.float32)


@pytest.mark.parametrize("spacing_mm", [0.07, 0.114, 0.2])
def test_the_loop_and_the_vectorised_detector_agree(spacing_mm):
    image = noise()
    tissue = np.hypot(*np.ogrid[-130:130, :240]) < 215
    image[100:103, 50:53] += 1
    fast = surprise.surprise_patches(image, tissue, spacing_mm=spacing_mm)
    slow = surprise_patches_by_loop(image, tissue, spacing_mm=spacing_mm)
    np.testing.assert_array_equal(fast.centres, slow.centres)
    np.testing.assert_allclose(fast.margins, slow.margins, atol=1e-4)
    assert len(fast.detected()) > 0


def test_the_ten_scales_keep_their_size_in_millimetres_with_a_frame_of_equal_area():
    widths = [[scale.width_px for scale in surprise.scales(mm)] for mm in (0.07, 0.14)]
    assert widths == [list(range(12, 373, 40)), list(range(6, 187, 20))]
    for scale in surprise.scales(0.07):
        inner, outer = ((scale.width_px + 2 * rings) ** 2 for rings in (scale.frame_px, scale.frame_px + 1))
        assert inner + scale.outer_weight * (outer - inner) == pytest.approx(2 * scale.width_px**2)
        assert 0 <= scale.outer_weight < 1 and scale.stride_px == 0.75 * scale.width_px


def test_surprise_is_the_divergence_from_prior_to_posterior():
    n, rise, patch, frame = 20, 0.3, 0.09, 0.04
    rng = np.random.default_rng(0)
    precision = rng.gamma(n / 2, 2 / (n * frame), 200_000)
    mean = rng.normal(0, (n * precision) ** -0.5)

    def log_density(centre, weight, rate):
        of_mean = stats.norm.logpdf(mean, centre, (weight * precision) ** -0.5)
        return of_mean + stats.gamma.logpdf(precision, weight / 2, scale=1 / rate)

    posterior_rate = n / 2 * (frame + patch) + n * rise**2 / 4
    sampled = np.mean(log_density(0, n, n * frame / 2) - log_density(rise / 2, 2 * n, posterior_rate))
    floor = surprise.VARIANCE_FLOOR
    assert surprise.surprise(rise, patch - floor, frame - floor, observations=n) == pytest.approx(sampled, rel=0.01)


def test_a_bright_speck_is_surprising_and_a_dark_one_is_not():
    image = noise()
    image[58:61, 67:70] += 0.4
    image[157:160, 157:160] -= 0.4
    found = surprise.surprise_patches(image, image > 0, spacing_mm=0.07).detected()
    assert len(found) > 0 and np.abs(found - (59, 68)).max() < 6


@pytest.mark.parametrize(("count", "kept"), [(300, 300), (301, 201), (1000, 200), (450, 250)])
def test_over_the_cap_the_intercept_rises_by_hundreds_until_fewer_remain(count, kept):
    patches = surprise.Patches(np.zeros((count, 2)), 178.5 + np.arange(count))
    assert len(patches.detected()) == kept


def test_the_comparison_methods_see_what_their_rules_let_them():
    image = np.tile(np.linspace(0.5, 0.7, 100, dtype=np.float32), (100, 1))
    image[19:22, 79:82], image[59:62, 9:12], image[90, 50] = 1.0, 0.7, 5.0
    tissue = np.indices(image.shape)[0] < 80
    grey = comparisons.unit_range(image, tissue)
    assert comparisons.fixed_threshold(grey, tissue, [0.9])[0].tolist() == [[20, 80]]
    assert [found.tolist() for found in comparisons.outliers(grey, tissue, [0, 0.5])] == [[[20, 80]], []]
    both, stronger = comparisons.morphology(grey, tissue, [0.1, 0.18], spacing_mm=0.1)
    assert (both.tolist(), stronger.tolist()) == ([[20, 80], [60, 10]], [[20, 80]])


def test_the_eight_features_describe_a_window_of_21_pixels():
    image = noise()
    window = image[40:61, 70:91]
    q1, median, q3 = np.percentile(window, [25, 50, 75])
    expected = [image[50, 80], window.std(), window.min(), q1, median, window.mean(), q3, window.max()]
    np.testing.assert_allclose(svm.eight_features(image, np.array([[50, 80]]), spacing_mm=0.07), [expected], rtol=1e-5)
    assert svm.eight_features(image, np.empty((0, 2)), spacing_mm=0.07).shape == (0, 8)


def test_a_second_detection_is_false_unless_it_is_in_a_cluster():
    image = marked("a", specks=[(10, 10)], clusters=[(20, 20, 30, 30)])
    matching = match(np.array([(10.4, 10), (10.1, 10), (25, 25), (31, 25)]), image)
    assert matching.true.tolist() == [False, True, False, False]
    assert matching.false.tolist() == [True, False, False, True]


def test_matching_equals_the_hungarian_assignment_on_the_whole_saturated_matrix():
    rng = np.random.default_rng(0)
    for _ in range(30):
        detections, specks = (rng.uniform(0, 8, (rng.integers(0, 30), 2)) for _ in range(2))
        costs = np.minimum(cdist(detections, specks), SATURATION_MM)
        rows, columns = linear_sum_assignment(costs)
        found = np.flatnonzero(match(detections, marked("a", specks=specks)).true)
        assert found.tolist() == rows[costs[rows, columns] < SATURATION_MM].tolist()


@pytest.mark.parametrize(("labels", "negatives"), [("complete", 1), ("partial", 0)])
def test_what_is_unmarked_in_a_partial_image_is_no_negative(labels, negatives):
    detections = svm.Detections(marked("a", labels, specks=[(5, 5)]), np.array([(5, 5), (9, 9)]), np.eye(2, 8))
    assert [len(rows) for rows in svm.training_rows(detections)] == [1, negatives]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    phantoms = [
        (f"p{seed}", labels, draw_phantom("LR"[seed % 2], "CC", seed=seed, singles=singles, spacing_mm=0.15))
        for seed, (labels, singles) in enumerate([("complete", 10)] * 3 + [("normal", 0)])
    ]
    return read_dataset(write_phantoms(tmp_path_factory.mktemp("phantoms"), phantoms))


def run(images, folds):
    fold_of = {image.row.patient_id: fold for image, fold in zip(images, folds, strict=True)}
    sweeps = paper_sweeps(images, fold_of, working_mm=0.15, seed=0, progress=Progress(disable=True))
    return {sweep.name: sweep for sweep in sweeps}


def test_the_baselines_find_a_phantoms_specks_where_they_are_stored(images, monkeypatch):
    monkeypatch.setattr(svm, "OVER_DETECTION_INTERCEPT", -300)  # phantoms are smoother than tissue
    sweeps = run(images, folds=[1, 1, 0, 0])

    def measured(name, point, measure):
        return ratio(tally(images, sweeps[name], sweeps[name].points[point])[measure])

    assert len(sweeps) == 5 and "random 75/25 splits" in sweeps[WITH_SVM].note
    for name in (SURPRISE, MORPHOLOGY, WITH_SVM):
        assert measured(name, "default", Ratio.SPECKS_FOUND) > 0.6
    before, after = (measured(WITH_SVM, point, Ratio.SPECK_MARKS) for point in ("over-detection", "default"))
    assert after < before / 4


def test_the_svm_is_left_out_when_a_fold_has_nothing_to_learn_from(images):
    assert WITH_SVM not in run(images[2:], folds=[0, 1])
