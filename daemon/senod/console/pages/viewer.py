"""A study's mammograms, hung back to back, and the pictures that the console shows."""

from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from itertools import zip_longest
from zipfile import ZipFile

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from senod.console.pages import mammograms
from senod.console.pages.mammograms import NamedMammogram
from senod.console.pages.reading_list import Followed
from senod.console.user_request import Clinician, RowId, UserRequest, find_case, find_image
from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry
from senod.ledger.queries import case_lists
from senod.ledger.work import previews
from senod.site_figures import Judgement, Label, MarkOutcome
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.contract import Mark, PreviewOutcome, Sketch
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS

router = APIRouter()

_FIRST_VIEWS = ("MLO", "CC")


@dataclass(frozen=True)
class DrawnCluster:
    """An attention mark as the viewer draws it."""

    mark: Mark
    number: int | None
    score: float | None = None
    outcome: MarkOutcome | None = None
    """What this reader made of it."""


@dataclass(frozen=True)
class ViewerPane:
    """One mammogram in the viewer: its analysis file's picture, and a sharp one once a worker has drawn it."""

    mammogram: NamedMammogram
    preview: PreviewOutcome | None
    sketch: Sketch | None
    judgement: Judgement
    """This reader's own."""

    @property
    def image(self) -> ImageEntry:
        """The image as the ledger has it."""
        return self.mammogram.image

    @property
    def clusters(self) -> list[DrawnCluster]:
        """The attention marks on the picture, each with its finding's number, its score and the reader's verdict."""
        marks = [mark for mark in self.shown.marks if mark.radius_mm is None] if self.shown else []
        judged, numbered = self.mammogram.judged, self.mammogram.numbered_marks
        if judged is None or len(numbered) != len(marks):  # the ledger does not hold these marks
            return [DrawnCluster(mark, mark.number) for mark in marks]
        return [
            DrawnCluster(mark, number, proposal.score, self.judgement.outcome_of(proposal, judged.search.spacing_mm))
            for mark, (number, proposal) in zip(marks, numbered, strict=True)
        ]

    @property
    def own_boxes(self) -> list[Label]:
        """The groups that the reader has labelled besides the attention marks, in stored pixels."""
        marked = {mark.box for _, mark in self.mammogram.numbered_marks}
        return [label for label in self.judgement.groups if label.box not in marked]

    @property
    def shown(self) -> PreviewOutcome | Sketch | None:
        """The shape, marks and notes of the picture, if there is one."""
        return self.preview if self.is_sharp else self.sketch

    @property
    def is_sharp(self) -> bool:
        """Whether there is a picture at full resolution."""
        return bool(self.preview and self.preview.shape)

    @property
    def is_awaited(self) -> bool:
        """Whether a worker has yet to draw the picture."""
        return self.preview is None and previews.can_be_drawn(self.image)

    @property
    def size_mm(self) -> tuple[float, float] | None:
        """Height and width, if there is a picture."""
        if not ((shown := self.shown) and shown.shape and shown.px_per_mm):
            return None
        return shown.shape[0] / shown.px_per_mm, shown.shape[1] / shown.px_per_mm


@dataclass(frozen=True)
class HungPair:
    """The right and the left image of one view, back to back. A repeated view makes a further pair."""

    title: str
    panes: tuple[ViewerPane | None, ...]
    has_both_sides: bool
    """Whether the study has this view of both sides, in this pair or an earlier one."""


@router.get("/cases/{case_id}/mammograms")
def viewer(user: Clinician, case_id: str, listed: Followed) -> Response:
    """Show a study's mammograms, and have a worker draw those that have no sharp picture yet."""
    with user.context.ledger.transaction() as db:
        case = find_case(db, case_id)
        study = case_lists.study_images(db, case_id)
        panes = _panes(db, case_id, user)
    user.record_view("viewed_mammograms", case_id)
    sizes = [pane.size_mm for pane in panes if pane.size_mm]
    return user.page(
        "pages/viewer",
        case=case,
        listed=listed,
        headline=mammograms.headline([pane.mammogram for pane in panes]),
        pairs=_hang(panes),
        frame_mm=[max(lengths) for lengths in zip(*sizes, strict=True)],
        is_awaited=not sizes and any(pane.is_awaited for pane in panes),
        unhung=sum(image.topic is None and image.state in ("pending", "failed") for image in study),
    )


@router.get("/cases/{case_id}/mammograms/drawn")
def drawn(user: Clinician, case_id: str) -> dict[str, object]:
    """Say which images have their sharp picture, where stored pixels lie on it, and which still wait for it."""
    with user.context.ledger.transaction() as db:
        panes = _panes(db, case_id, user)
    return {
        "placings": {pane.image.id: pane.preview.placing for pane in panes if pane.preview},
        "sharp": [pane.image.id for pane in panes if pane.is_sharp],
        "awaited": [pane.image.id for pane in panes if pane.is_awaited],
        "has_workers": user.has_workers,
    }


@router.get("/cases/{case_id}/images/{image_id}/sketch")
def sketch(user: Clinician, case_id: str, image_id: RowId) -> Response:
    """Return the reduced picture that a mammogram's analysis kept, as it is stored, and record that it was seen."""
    with user.read() as db:
        image, has_sketch = find_image(db, case_id, image_id), image_id in previews.sketches(db, case_id)
    if has_sketch and image.analysis_file:
        # Its pixels may have expired just now.
        with suppress(FileNotFoundError, KeyError), ZipFile(user.context.spool.root / image.analysis_file) as file:
            content = file.read(f"{CALCIFICATIONS}.png")
            user.record_view("viewed_mammograms", case_id)
            return Response(content, media_type="image/png")
    raise HTTPException(HTTPStatus.NOT_FOUND, "There is no picture of this image.")


@router.get("/cases/{case_id}/images/{image_id}/picture")
def picture(user: Clinician, case_id: str, image_id: RowId) -> Response:
    """Return the picture of a mammogram or photograph, and record that it was seen."""
    with user.read() as db:
        image, preview = find_image(db, case_id, image_id), previews.find(db, image_id)
    if preview is None or preview.file is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "There is no picture of this image.")
    is_photograph = image.topic == AESTHETICS
    user.record_view("viewed_photographs" if is_photograph else "viewed_mammograms", case_id)
    return FileResponse(
        user.context.spool.root / preview.file, media_type="image/jpeg" if is_photograph else "image/png"
    )


def _panes(db: Db, case_id: str, user: UserRequest) -> list[ViewerPane]:
    """Return the mammograms to show, and order each sharp picture that is missing."""
    panes, sketches = [], previews.sketches(db, case_id)
    for mammogram in mammograms.of_case(db, case_id):
        preview = previews.ask_for(db, mammogram.image, user.context.clock())
        sketch, judgement = sketches.get(mammogram.image.id), mammogram.judgement_of(user.account.name)
        panes.append(ViewerPane(mammogram, preview.outcome if preview else None, sketch, judgement))
    return panes


def _hang(panes: list[ViewerPane]) -> list[HungPair]:
    """Return each view's right and left image. Any other hangs alone."""
    sides: dict[str, dict[str, list[ViewerPane]]] = {}
    alone: list[ViewerPane] = []
    for pane in panes:
        side, _, view = (pane.image.view or "").partition(" ")
        (sides.setdefault(view, {"R": [], "L": []})[side] if side in ("R", "L") else alone).append(pane)
    order = sorted(sides, key=lambda view: ([*_FIRST_VIEWS, view].index(view), view))
    pairs = [
        HungPair(f"{view} {number}" if number > 1 else view, both, has_both_sides=all(sides[view].values()))
        for view in order
        for number, both in enumerate(zip_longest(sides[view]["R"], sides[view]["L"]), start=1)
    ]
    return pairs + [HungPair("Other", (pane,), has_both_sides=False) for pane in alone]
