"""Pictures that must get no grade. Each function takes a seed."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pydicom
from PIL import Image

from senod_workers.phantoms.mammograms import draw_phantom
from senod_workers.phantoms.torso import SKIN_TONES, draw_torso, random_look
from support.cartoons import SKINS, WALLS, cartoon


def torso(seed, **changes):
    look = random_look(np.random.default_rng(seed), skin=list(SKIN_TONES)[seed % 6])
    return draw_torso(seed, look=replace(look, **changes), size=(600, 800))


def sheet(colour, rows=600, columns=800):
    return np.full((rows, columns, 3), colour, np.uint8)


def camera(picture, seed):
    noise = np.random.default_rng(seed).normal(0, 2, picture.shape)
    return (cv2.GaussianBlur(picture, (0, 0), 1.2) + noise).clip(0, 255).astype(np.uint8)


def shade(colour, factor):
    return (np.array(colour) * factor).clip(0, 255).tolist()


def oval(picture, x, y, wide, tall, colour, thickness=-1, arc=(0, 360)):
    cv2.ellipse(picture, (int(x), int(y)), (int(wide), int(tall)), 0, *arc, colour, thickness, cv2.LINE_AA)


def face(seed):
    """Some have round glasses or bags under the eyes, which look like contours."""
    rng, skin, picture = np.random.default_rng(seed), SKINS[seed % 6], sheet(WALLS[seed % 7], 800, 640)
    gap, row = rng.uniform(120, 200), rng.uniform(280, 340)
    if rng.random() < 0.6:
        oval(picture, 320, row + 3.6 * gap, 3 * gap, 1.3 * gap, skin)
        oval(picture, 320, row + 2 * gap, 0.8 * gap, 2 * gap, shade(skin, 0.9))
    if rng.random() < 0.6:
        oval(picture, 320, row - 0.3 * gap, 1.35 * gap, 1.6 * gap, (45, 32, 25))
    oval(picture, 320, row + 0.15 * gap, 1.15 * gap, 1.65 * gap, skin)
    for x in (320 - gap / 2, 320 + gap / 2):
        if seed % 2:
            oval(picture, x, row, 0.23 * gap, 0.1 * gap, (235, 232, 228))
            oval(picture, x, row - 0.1 * gap, 0.3 * gap, 0.2 * gap, (50, 35, 28), 6, (210, 330))
        oval(picture, x, row, 0.09 * gap, 0.09 * gap, (70, 42, 30))
        if seed % 3:
            oval(picture, x, row - 0.1 * gap, 0.45 * gap, 0.4 * gap, shade(skin, 0.6), 4, (0, 180 * (seed % 3)))
    oval(picture, 320, row + 0.6 * gap, 0.22 * gap, 0.1 * gap, shade(skin, 0.75), 4, (0, 180))
    oval(picture, 320, row + 1.1 * gap, 0.4 * gap, 0.11 * gap, shade(skin, (0.8, 0.55, 0.55)))
    return camera(picture, seed)


def wound(seed):
    rng, skin = np.random.default_rng(seed), SKINS[seed % 6]
    picture = sheet(skin)
    for x in (400,) if seed % 2 else (250, 550):
        wide, tall = rng.uniform(40, 130, 2)
        oval(picture, x, 330, wide, tall, shade(skin, (0.92, 0.75, 0.75)))
        oval(picture, x, 340, 0.4 * wide, 0.4 * tall, (120, 25, 25))
    return camera(picture, seed)


def form(seed):
    picture = sheet([(250, 250, 250), (244, 232, 205), (250, 220, 215)][seed % 3], 850, 600)
    for row in range(60, 400, 34):
        cv2.putText(picture, f"Consent, item {row + seed}: ______ yes / no", (40, row), 0, 0.7, (30, 30, 30), 2)
    for x in (200, 400):  # the diagram on which a surgeon marks the site
        oval(picture, x, 600, 95, 110, (40, 40, 40), 2, (0, 180))
        oval(picture, x, 650, 14, 14, (40, 40, 40))
    return camera(picture, seed)


def screenshot(seed):
    rng, picture = np.random.default_rng(seed), sheet([(240, 240, 240), (32, 34, 40)][seed % 2], 720, 1280)
    for x, y in rng.integers((0, 0), (1100, 650), (14, 2)).tolist():
        cv2.rectangle(picture, (x, y), (x + 220, y + 90), rng.integers(40, 255, 3).tolist(), -1)
        cv2.putText(picture, "Worklist", (x + 40, y + 50), 0, 0.8, (0, 0, 0), 2)
        oval(picture, x + 20, y + 42, 10, 10, (120, 50, 40))
    return picture


def noise(seed):
    cells = np.random.default_rng(seed).normal(SKINS[seed % 6], 30, (600 // 3 ** (seed % 5), 800 // 3 ** (seed % 5), 3))
    return cv2.resize(cells, (800, 600), interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def flat(seed):
    return sheet((SKINS + WALLS)[seed % 13])


def mammogram(seed):
    pixels = draw_phantom("L", ("CC", "MLO")[seed % 2], seed=seed, spacing_mm=0.3).pixels
    grey = cv2.normalize(cv2.resize(pixels, (400, 600), interpolation=cv2.INTER_AREA), None, 0, 255, cv2.NORM_MINMAX)
    return np.dstack([np.hstack([grey[:, ::-1], grey]).astype(np.uint8)] * 3)


def round_objects(seed):
    """Two skin-coloured balls with a dark spot each, on a wall, a skin-coloured table or a skin-coloured board."""
    rng, skin = np.random.default_rng(seed), SKINS[seed % 6]
    picture, radius = sheet(skin if seed % 3 == 1 else WALLS[seed % 7]), rng.uniform(90, 130)
    if seed % 3 == 2:
        cv2.rectangle(picture, (int(395 - 2.1 * radius), 40), (int(405 + 2.1 * radius), 600), skin, -1)
    for x in (398 - radius, 402 + radius):
        oval(picture, x, 362, radius, radius, shade(picture[590, 400], 0.7))
        for step in np.linspace(1, 0.1, 25):
            oval(picture, x, 350, step * radius, step * radius, shade(skin, 1.05 - 0.3 * step**3))
        oval(picture, x, 350 + rng.uniform(0, 0.5) * radius, 22, 22, shade(skin, (0.7, 0.55, 0.55)))
    return camera(picture, seed)


def lateral(seed):
    skin, picture = SKINS[seed % 6], sheet(WALLS[seed % 7])
    front = [(400, 0), (410, 90), (480, 200), (560, 320), (565, 370), (520, 410), (470, 400), (475, 600)]
    cv2.fillPoly(picture, [np.array([*front, (260, 600), (280, 420), (230, 200), (300, 70), (305, 0)])], skin)
    cv2.polylines(picture, [np.array([(380, 190), (370, 600), (275, 600), (265, 200)])], False, shade(skin, 0.7), 4)
    oval(picture, 490, 340, 75, 68, shade(skin, 0.7), 4, (40, 150))
    oval(picture, 552, 345, 10, 22, shade(skin, (0.7, 0.55, 0.55)))
    return camera(picture[:, :: (-1) ** seed].copy(), seed)


def oblique(seed):
    return torso(seed, turn_degrees=(30, -45, 45, -30, 60, -75)[seed // 2 % 6]).rgb


def close_up(seed):
    drawn = torso(seed)
    contour = np.array(drawn.landmarks.left.contour)
    (top, first), (low, last) = (contour.min(axis=0) - 15).astype(int), (contour.max(axis=0) + 15).astype(int)
    return cv2.resize(drawn.rgb[top:low, first:last], None, fx=3, fy=3)


def cut_off(seed):
    drawn = torso(seed)
    contour, nipple = np.array(drawn.landmarks.left.contour), drawn.landmarks.left.nipple
    windows = (
        np.s_[: int(0.6 * contour[:, 0].max() + 0.4 * nipple[0])],
        np.s_[:, : int(0.6 * contour[:, 1].max() + 0.4 * nipple[1])],
        np.s_[int(contour[0, 0]) :],
    )
    return drawn.rgb[windows[seed % 3]]


NO_TORSO = {kind.__name__: kind for kind in (face, wound, form, screenshot, noise, flat, mammogram, round_objects)}
OTHER_VIEWS = {
    "lateral": lateral,
    "oblique": oblique,
    "close_up": close_up,
    "sideways": lambda seed: np.rot90(torso(seed).rgb, (-1) ** seed),
    "upside_down": lambda seed: np.rot90(torso(seed).rgb, 2),
}
FOR_A_PERSON = {
    "no_nipple": lambda seed: torso(seed, defect="no nipple").rgb,
    "no_nipple_cartoon": lambda seed: cartoon(seed, nipples=(seed % 3 == 0, seed % 3 == 1))[0],
    "mastectomy": lambda seed: torso(seed, defect="mastectomy").rgb,
    "bra": lambda seed: torso(seed, defect="bra").rgb,
    "cut_off": cut_off,
    "tilted": lambda seed: torso(seed, tilt_degrees=(10, -12, 18, -25)[seed % 4]).rgb,
}


def bundled_photographs():
    """Yield the real pictures that installed libraries bring, and close crops of the faces among them."""
    folders = {"sklearn": "datasets/images", "matplotlib": "mpl-data/sample_data", "skimage": "data"}
    faces = {"grace_hopper.jpg": np.s_[60:400, 130:400], "astronaut.png": np.s_[20:220, 140:320]}
    for package, folder in folders.items():
        spec = find_spec(package)
        for path in sorted((Path(spec.origin).parent / folder).glob("*.[jp][pn]g")) if spec else ():
            picture = np.asarray(Image.open(path).convert("RGB"))
            yield path.name, picture
            if path.name in faces:
                yield f"the face in {path.name}", cv2.resize(picture[faces[path.name]], None, fx=3, fy=3)


def bundled_dicom_images():
    """Yield the first frame of each of pydicom's own test files that can be decoded."""
    for path in sorted((Path(pydicom.__file__).parent / "data" / "test_files").glob("*.dcm")):
        try:
            pixels = pydicom.pixels.pixel_array(pydicom.dcmread(path, force=True), index=0).astype(np.float32)
        except (AttributeError, ValueError, RuntimeError, NotImplementedError):
            continue
        pixels = (255 * (pixels - pixels.min()) / max(np.ptp(pixels), 1)).astype(np.uint8)
        yield path.name, pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
