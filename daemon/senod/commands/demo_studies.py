"""The simulated studies that the demo sends."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from pydicom import Dataset
from pydicom.uid import generate_uid

from senod_workers.phantoms.mammograms import draw_phantom, phantom_dataset
from senod_workers.phantoms.photograph_dataset import photograph_dataset
from senod_workers.phantoms.torso import Look, draw_torso

_SIZE = (1200, 1600)
_DEVICES = ("DEMO ROOM 1", "DEMO ROOM 2")


def first_study() -> Iterator[Dataset]:
    """Four views, with a cluster in the left breast, and a photograph."""
    study_uid = generate_uid(None)
    views = ("R", "CC", 0, 0), ("L", "CC", 2, 9), ("R", "MLO", 1, 0), ("L", "MLO", 2, 9)
    for seed, (side, view, singles, cluster) in enumerate(views):
        phantom = draw_phantom(side, view, seed=seed, singles=singles, cluster=cluster)
        yield _filed(phantom_dataset(phantom, study_uid=study_uid), "DEMO1", device=_DEVICES[0])
    torso = draw_torso(3, look=Look(scar=True), size=_SIZE)
    yield _filed(photograph_dataset(torso.rgb, study_uid=study_uid), "DEMO1")


def further_visits() -> Iterator[Dataset]:
    """For the console: two earlier visits of that patient, and another patient whose photograph is declined."""
    visits = (
        ("PHANTOM", 730, 5, Look(scar=True)),
        ("PHANTOM", 365, 8, Look(scar=True, background="grey")),
        ("MANNEQUIN", 0, 4, Look(skin="dark", defect="no nipple")),
    )
    for number, (patient_id, days_ago, seed, look) in enumerate(visits, start=2):
        rgb = draw_torso(seed, look=look, size=_SIZE).rgb
        dataset = photograph_dataset(rgb, study_uid=generate_uid(None), patient_id=patient_id)
        dataset.StudyDate = dataset.ContentDate = f"{datetime.now(UTC) - timedelta(days_ago):%Y%m%d}"
        yield _filed(dataset, f"DEMO{number}")


def earlier_exams() -> Iterator[Dataset]:
    """For the figures: one view from each of two devices, in each of the three months before this one."""
    for number, cluster in enumerate((8, 0, 0, 0, 0, 6)):
        phantom = draw_phantom("L", "CC", seed=10 + number, singles=1, cluster=cluster, spacing_mm=0.14)
        dataset = phantom_dataset(phantom, study_uid=generate_uid(None))
        dataset.PatientID, dataset.PatientName = f"PHANTOM{number + 1}", f"Phantom^Number {number + 1}"
        day = datetime.now(UTC).replace(day=15) - timedelta(30 * (1 + number // 2))
        dataset.StudyDate = dataset.ContentDate = f"{day:%Y%m%d}"
        yield _filed(dataset, f"DEMO{number + 5}", device=_DEVICES[number % 2])


def _filed(dataset: Dataset, accession: str, *, device: str = "") -> Dataset:
    dataset.AccessionNumber, dataset.StationName = accession, device
    return dataset
