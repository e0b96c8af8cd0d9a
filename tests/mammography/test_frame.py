"""The way back from the working image to stored pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from senod_workers.mammography.filters import resized, running_mean, running_median
from senod_workers.mammography.frame import Frame, find_orientation
from senod_workers.orientation import Orientation

orientations = st.builds(Orientation, st.booleans(), st.booleans(), st.booleans())


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(pairs(60, 200), st.floats(0.3, 1.6), orientations, pairs(0, 4), pairs(2, 10))
def test_a_working_pixel_maps_to_the_stored_place_that_it_was_made_from(shape, zoom, orientation, origin, point):
    scaled_shape = tuple(round(zoom * side) for side in shape)
    ramps = np.indices(shape).astype(np.float32)
    working = [orientation.upright_view(resized(ramp, scaled_shape))[origin[0] :, origin[1] :] for ramp in ramps]
    (stored,) = Frame(shape, scaled_shape, orientation, origin).to_stored(np.array([point]))
    assert np.allclose(stored, [ramp[point] for ramp in working], atol=0.1)


@given(orientations)
def test_any_way_of_storing_a_breast_is_turned_upright(stored_as):
    rows, columns = np.ogrid[:90, :60]
    upright = np.hypot(rows - 38, columns) < 30
    toward_head = np.array(np.gradient(stored_as.upright_view(-rows + 0 * columns)))[:, 0, 0].astype(int)
    stored = stored_as.upright_view(upright)
    assert (find_orientation(stored, depth=4, head=tuple(toward_head)).upright_view(stored) == upright).all()


@pytest.mark.parametrize(("ends", "mode"), [("wrap", "wrap"), ("symmetric", "reflect"), ("reflect", "mirror")])
@pytest.mark.parametrize("shape", [(1, 4), (3,), (12, 2), (300,), (150, 48)])
def test_running_means_and_medians_are_those_of_scipy_even_on_a_series_shorter_than_their_reach(shape, ends, mode):
    series = np.random.default_rng(0).normal(size=shape)
    for sigma in (0.7, 3.5, 25):
        assert np.allclose(running_mean(series, sigma, ends), ndimage.gaussian_filter1d(series, sigma, 0, mode=mode))
    columns = series.reshape(len(series), -1)
    assert np.array_equal(running_median(columns, 21, ends), ndimage.median_filter(columns, (21, 1), mode=mode))
