"""Simulated mammograms with known calcifications, for the demo and for tests."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from senod_workers.arrays import Image, Mask, Points
from senod_workers.mammography.filters import blur
from senod_workers.phantoms.datasets import mammogram_dataset

HEIGHT_MM, WIDTH_MM = 180.0, 120.0
"""The size of a phantom. It is smaller than a real detector, so that tests are quick."""


@dataclass(frozen=True)
class Phantom:
    """A simulated mammogram in 12 bits, hung as usual, with its true outlines and calcifications."""

    side: str
    view: str
    spacing_mm: float
    pixels: Image
    breast: Mask
    muscle: Mask
    singles: Points
    cluster: Points


def draw_phantom(
    side: str, view: str, *, seed: int, singles: int = 0, cluster: int = 0, spacing_mm: float = 0.1
) -> Phantom:
    """Draw a CC or MLO view with `singles` lone specks, and one group of `cluster` specks."""
    rng = np.random.default_rng(seed)
    shape = round(HEIGHT_MM / spacing_mm), round(WIDTH_MM / spacing_mm)
    y, x = ((axis * spacing_mm).astype(np.float32) for axis in np.ogrid[: shape[0], : shape[1]])
    if view == "MLO":
        inside = 1 - np.hypot((x - 18) / 74, (y - 108) / 58)
        axilla = np.minimum((48 + 0.12 * y - x) / 66, (120 - y) / 66)
        depth_mm, past_muscle_mm = 6 * np.logaddexp(11 * inside, 11 * axilla) - 1, 38 - 0.4 * y - x
    else:
        depth_mm, past_muscle_mm = 75 * (1 - np.hypot(x / 88, (y - 90) / 70)), np.full(shape, -9, np.float32)
    breast = depth_mm > 0

    def texture(sigma_mm: float) -> Image:
        field = blur(rng.standard_normal(shape, dtype=np.float32), sigma_mm / spacing_mm)
        normalised: Image = field / field.std()
        return normalised

    gland = np.exp(-((((x - 48) / 30) ** 2 + ((y - (108 if view == "MLO" else 90)) / 34) ** 2) ** 2))
    strands = np.exp(-((texture(2.5) / 0.25) ** 2)) * np.clip(texture(4), 0, 1)
    over_muscle = np.clip(past_muscle_mm / 2, 0, 1)
    pixels = 900 + 600 * (1 - np.exp(-np.maximum(depth_mm, 0) / 5)) + 380 * over_muscle
    pixels += gland * (330 + 90 * texture(3) + 45 * texture(1)) + 55 * strands * (1 - over_muscle)
    # Unbounded grain would add a few specks by chance, which the truth does not list.
    pixels += 14 * texture(1.5) + 9 * texture(0.4) + 30 * np.tanh(texture(0.06))

    angles = 2 * np.pi * (np.arange(singles) + rng.uniform(0, 0.4, singles)) / max(1, singles)
    singles_mm = np.array([100, 38]) + 26 * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    turns = 2.4 * np.arange(cluster) + rng.uniform(0, 6)  # a sunflower's spiral keeps specks apart
    spiral = 1.3 * np.sqrt(np.arange(cluster) + 0.5)[:, None] * np.stack([np.sin(turns), np.cos(turns)], axis=1)
    cluster_mm = np.array([100, 40]) + rng.uniform(-5, 5, 2) + spiral + rng.uniform(-0.3, 0.3, (cluster, 2))
    for row_mm, column_mm in np.vstack([singles_mm, cluster_mm]):
        sigma_mm = rng.uniform(0.13, 0.2)
        down, across = (np.exp(-0.5 * (offset / sigma_mm) ** 2) for offset in (y - row_mm, x - column_mm))
        pixels += rng.uniform(260, 360) * down * across

    stored = np.where(breast, np.clip(pixels, 1, 4095), 0).astype(np.uint16)
    muscle = breast & (past_muscle_mm > 1)
    points = [singles_mm / spacing_mm, cluster_mm / spacing_mm]
    if side == "R":
        stored, breast, muscle = stored[:, ::-1], breast[:, ::-1], muscle[:, ::-1]
        points = [p * (1, -1) + (0, shape[1] - 1) for p in points]
    return Phantom(side, view, spacing_mm, stored, breast, muscle, *points)


def phantom_dataset(phantom: Phantom, *, study_uid: str, patient_id: str = "PHANTOM") -> Dataset:
    """Return the phantom as a For Presentation mammogram."""
    return mammogram_dataset(
        phantom.pixels,
        side=phantom.side,
        view=phantom.view,
        spacing_mm=phantom.spacing_mm,
        study_uid=study_uid,
        patient_id=patient_id,
    )
