"""A study's mammograms, hung back to back, and the pictures that the console shows."""

from dataclasses import dataclass
from http import HTTPStatus
from itertools import zip_longest

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from senod.console.user_request import Clinician, ImageId, find_case, find_image
from senod.ledger import images, previews
from senod.ledger.database import Row
from senod_workers.contract import PreviewOutcome, Topic
from senod_workers.reasons import Reason

router = APIRouter()

_FIRST_VIEWS = ("MLO", "CC")


@dataclass(frozen=True)
class Pane:
    image: Row
    preview: PreviewOutcome | None

    @property
    def is_awaited(self) -> bool:
        return self.preview is None and previews.can_be_drawn(self.image)

    @property
    def size_mm(self) -> tuple[float, float] | None:
        """Height and width, if there is a picture."""
        if not (self.preview and self.preview.shape and self.preview.px_per_mm):
            return None
        return self.preview.shape[0] / self.preview.px_per_mm, self.preview.shape[1] / self.preview.px_per_mm


@router.get("/cases/{case_id}/mammograms")
def viewer(visit: Clinician, case_id: str) -> Response:
    with visit.context.ledger.transaction() as db:
        case = find_case(db, case_id)
        study = db.execute(f"SELECT * FROM images WHERE case_id = ? AND {images.IN_STUDY}", (case_id,)).fetchall()
        panes = []
        for image in study:
            if image["topic"] == Topic.CALCIFICATIONS and image["reason"] != Reason.TWIN:
                preview = previews.ask_for(db, image, visit.context.clock())
                panes.append(Pane(image, preview.outcome if preview else None))
    visit.record_view("viewed_mammograms", case_id)
    sizes = [pane.size_mm for pane in panes if pane.size_mm]
    return visit.page(
        "viewer",
        case=case,
        pairs=_hang(panes),
        frame_mm=[max(lengths) for lengths in zip(*sizes, strict=True)],
        is_awaited=any(pane.is_awaited for pane in panes),
        unhung=sum(image["topic"] is None and image["state"] in ("pending", "failed") for image in study),
    )


@router.get("/cases/{case_id}/images/{image_id}/picture")
def picture(visit: Clinician, case_id: str, image_id: ImageId) -> Response:
    with visit.read() as db:
        image, preview = find_image(db, case_id, image_id), previews.find(db, image_id)
    if preview is None or preview.file is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "There is no picture of this image.")
    is_photograph = image["topic"] == Topic.AESTHETICS
    visit.record_view("viewed_photographs" if is_photograph else "viewed_mammograms", case_id)
    return FileResponse(
        visit.context.spool.root / preview.file, media_type="image/jpeg" if is_photograph else "image/png"
    )


def _hang(panes: list[Pane]) -> list[tuple[str, tuple[Pane | None, ...]]]:
    """Return each view's right and left image. Any other hangs alone."""
    sides: dict[str, dict[str, list[Pane]]] = {}
    alone: list[Pane] = []
    for pane in panes:
        side, _, view = (pane.image["view"] or "").partition(" ")
        (sides.setdefault(view, {"R": [], "L": []})[side] if side in ("R", "L") else alone).append(pane)
    order = sorted(sides, key=lambda view: ([*_FIRST_VIEWS, view].index(view), view))
    pairs: list[tuple[str, tuple[Pane | None, ...]]] = [
        (view, pair) for view in order for pair in zip_longest(sides[view]["R"], sides[view]["L"])
    ]
    return pairs + [("Other", (pane,)) for pane in alone]
