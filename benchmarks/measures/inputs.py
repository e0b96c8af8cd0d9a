"""The images that are timed: phantoms of the largest usual size, and real mammograms from ../shared."""

import subprocess

import cv2
import numpy as np
import PIL.Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from senod_workers.phantoms.datasets import mammogram_dataset, photograph_dataset
from senod_workers.phantoms.mammograms import draw_phantom
from senod_workers.phantoms.torso import draw_torso
from support.images import FOUR_VIEWS, save
from support.needs import ROOT, program

SHAPE, SPACING_MM = (4084, 3328), 0.07
PHOTOGRAPH_SHAPE = (3000, 4000)
SHARED = ROOT.parent / "shared/data"

_BY_DCMTK = {"JPEG Lossless": "dcmcjpeg", "JPEG-LS": "dcmcjpls", "RLE": "dcmcrle"}
SYNTAXES = (*_BY_DCMTK, "JPEG 2000")


class Inputs:
    """Makes each file once in a run."""

    def __init__(self, folder):
        self._folder = folder

    def phantom(self, side="L", view="MLO", *, singles=5):
        """Return a 27 MB file: a breast 225 mm high, with a cluster and some single specks."""
        path = self._folder / f"{side}-{view}-{singles}.dcm"
        if not path.exists():
            seed, spacing_mm = FOUR_VIEWS.index((side, view)), SPACING_MM / 1.35
            drawn = draw_phantom(side, view, seed=seed, singles=singles, cluster=12, spacing_mm=spacing_mm).pixels
            self._save(drawn, side, view, path)
        return path

    def real(self, side="R", view="CC"):
        """Return one of four INbreast images at 70 µm, padded with air to 27 MB, as the view of one exam."""
        path = self._folder / f"real-{side}-{view}.dcm"
        if not path.exists():
            source = sorted((SHARED / "inbreast/full-size").iterdir())[:0:-1][FOUR_VIEWS.index((side, view))]
            pixels = cv2.imread(str(source), cv2.IMREAD_UNCHANGED) >> 4
            self._save(pixels if f"_{side}_" in source.name else pixels[:, ::-1], side, view, path)
        return path

    def small(self):
        """Return a GE image of 1914 x 2294 pixels, uncompressed."""
        path = self._folder / "small.dcm"
        if not path.exists():
            subprocess.run([program("dcmdjpeg"), SHARED / "dicom/ge-rxccl.dcm", path], check=True)
        return path

    def exam(self):
        """Return four full-size views, which are real where ../shared is at hand."""
        return [(self.real if SHARED.exists() else self.phantom)(*view) for view in FOUR_VIEWS]

    def singles(self):
        """Return images to time one by one, by their names."""
        real = {"INbreast, 3328 x 4084": self.real(), "GE, 1914 x 2294": self.small()} if SHARED.exists() else {}
        return {"phantom, 3328 x 4084": self.phantom()} | real

    def compressed(self, file, syntax):
        path = self._folder / f"{syntax}-{file.name}"
        if not path.exists() and syntax in _BY_DCMTK:
            subprocess.run([program(_BY_DCMTK[syntax]), file, path], check=True)
        elif not path.exists():
            dataset = dcmread(file)
            dataset.compress(uid.JPEG2000Lossless, generate_instance_uid=False)
            dataset.save_as(path)
        return path

    def _save(self, pixels, side, view, path):
        rows, columns = np.subtract(SHAPE, pixels.shape)
        pixels = np.pad(pixels, ((0, rows), (0, columns) if side == "L" else (columns, 0)))
        dataset = mammogram_dataset(pixels, side=side, view=view, spacing_mm=SPACING_MM, study_uid="2.25.1")
        save(dataset, self._folder, path.name)


def write_photographs(folder):
    """Return simulated photographs in each kind of file.

    They have a sensor's noise in every pixel, since a smooth picture decodes faster than a real one.
    """
    noise = np.random.default_rng(0).integers(0, 7, (*PHOTOGRAPH_SHAPE, 3), np.uint8)
    rgb = cv2.add(draw_torso(0, size=PHOTOGRAPH_SHAPE).rgb, noise)
    jpeg, png, dicom = (folder / name for name in ("phantom.jpg", "phantom.png", "uncompressed.dcm"))
    PIL.Image.fromarray(rgb).save(jpeg, quality=95)
    PIL.Image.fromarray(rgb).save(png, compress_level=1)
    photograph_dataset(rgb, study_uid=uid.generate_uid()).save_as(dicom, enforce_file_format=True)
    PIL.Image.fromarray(draw_torso(0).rgb).save(small := folder / "small.jpg", quality=95)
    wrapped = dcmread(dicom)
    wrapped.file_meta.TransferSyntaxUID, wrapped.PhotometricInterpretation = uid.JPEGBaseline8Bit, "YBR_FULL_422"
    wrapped.PixelData = encapsulate([jpeg.read_bytes()])
    wrapped.save_as(folder / "jpeg.dcm")
    return [jpeg, png, dicom, folder / "jpeg.dcm", small]
