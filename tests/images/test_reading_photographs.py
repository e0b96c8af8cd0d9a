"""Every way of storing a photograph gives the same upright picture, or a reason."""

from io import BytesIO

import numpy as np
import PIL.Image
import pytest
from PIL import ImageOps
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from senod_workers.images.fingerprint import likeness
from senod_workers.images.headers import BEFORE_PIXELS, read_until, tidy_header
from senod_workers.images.photographs import is_photograph, read_photograph, read_picture
from senod_workers.images.photographs.photograph import DETAIL_PX
from senod_workers.reasons import NotSearchedError, Reason
from support.images import changed, save, truncated, with_pixels
from support.photograph_variants import ENCODINGS
from support.photographs import UNDO_EXIF, jpeg, photograph, torso, wrapped


def read(dataset, folder):
    path = save(dataset, folder)
    header = read_until(path, BEFORE_PIXELS)
    assert is_photograph(header)
    return read_photograph(path, header, tidy_header(header))


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_each_encoding_gives_the_same_picture(encoding, tmp_path):
    found = read(ENCODINGS[encoding](torso().rgb), tmp_path)
    assert difference(found.rgb, torso().rgb) < 2 and not found.may_be_mirrored


@pytest.mark.parametrize("orientation", UNDO_EXIF)
def test_exif_is_applied_and_points_find_their_way_back(orientation):
    rgb = np.zeros((40, 60, 3), np.uint8)
    rgb[9, 21] = 255
    stream = jpeg(rgb, orientation=orientation)
    stored = np.asarray(PIL.Image.open(BytesIO(stream)))[..., 1]
    spot = np.unravel_index(stored.argmax(), stored.shape)

    found = read_picture(BytesIO(stream))

    assert np.array_equal(found.rgb, ImageOps.exif_transpose(PIL.Image.open(BytesIO(stream))))
    assert found.to_stored((9, 21)) == pytest.approx(spot) and found.from_stored(spot) == pytest.approx((9, 21))
    assert found.may_be_mirrored == (orientation in (2, 4, 5, 7))


def test_a_large_jpeg_is_reduced_and_its_points_stay_in_place():
    rgb = np.zeros((3001, 4403, 3), np.uint8)
    rgb[2900:2920, 4300:4320] = 255
    found = read_picture(BytesIO(jpeg(rgb)))
    weights = found.rgb[..., 0] * (found.rgb[..., 0] > 20)
    centre = [np.average(axis, weights=weights) for axis in np.indices(weights.shape)]
    assert max(found.rgb.shape) == DETAIL_PX
    assert found.to_stored(centre) == pytest.approx((2909.5, 4309.5), abs=1)


def test_what_a_png_hides_stays_hidden():
    stream = BytesIO()
    PIL.Image.new("RGBA", (8, 8), (200, 150, 120, 0)).save(stream, "PNG")
    assert read_picture(stream).rgb.max() == 0


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda rgb: truncated(photograph()), Reason.TRUNCATED),
        (lambda rgb: wrapped(jpeg(rgb)[:30_000]), Reason.TRUNCATED),
        (lambda rgb: wrapped(jpeg(rgb), PixelData=encapsulate([bytes(500)])), Reason.UNDECODABLE),
        (lambda rgb: wrapped(jpeg(rgb), Rows=1024, Columns=768), Reason.UNDECODABLE),
        (lambda rgb: photograph(Rows=20_000, Columns=20_000), Reason.TOO_LARGE),
        (lambda rgb: photograph(NumberOfFrames=2), Reason.UNKNOWN_COLOUR),
        (lambda rgb: photograph(PhotometricInterpretation="HSV"), Reason.UNKNOWN_COLOUR),
        (lambda rgb: with_pixels(photograph(), rgb[..., 0], bits=8), Reason.NOT_IN_COLOUR),
    ],
)
def test_unusable_pixels_have_a_reason(damage, reason, tmp_path):
    with pytest.raises(NotSearchedError) as raised:
        read(damage(torso().rgb), tmp_path)
    assert raised.value.reason is reason


def test_a_rendering_from_a_scanner_is_no_photograph():
    assert not is_photograph(changed(photograph(), SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="CT"))


def test_a_photograph_in_ycbcr_is_known_again_once_an_archive_has_turned_it_into_rgb(tmp_path):
    ycbcr = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    sent = save(photograph(ycbcr, PhotometricInterpretation="YBR_FULL"), tmp_path)
    converted = save(photograph(convert_color_space(ycbcr, "YBR_FULL", "RGB")), tmp_path)
    assert likeness(sent).pixels == likeness(converted).pixels != likeness(save(photograph(ycbcr), tmp_path)).pixels


@pytest.mark.parametrize("sop_class", [uid.VLPhotographicImageStorage, uid.SecondaryCaptureImageStorage])
def test_a_research_copy_may_name_its_class_in_the_meta_information_alone(sop_class):
    stripped = photograph()
    del stripped.SOPClassUID
    stripped.file_meta.MediaStorageSOPClassUID = sop_class
    assert is_photograph(stripped)
