"""A case's mammograms as the viewer and the judging page name them, with their marks and the strongest finding."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry
from senod.ledger.queries import case_lists
from senod.ledger.reading import stored_mammograms
from senod.ledger.results import worklists
from senod.site_figures import Judgement, SearchedImage
from senod_workers.contract import Proposal
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS
from senod_workers.reasons import Reason
from senod_workers.words import counted


@dataclass(frozen=True)
class NamedMammogram:
    """One mammogram of a case."""

    image: ImageEntry
    name: str
    """Its side and view, such as `L CC`. A repeat is `L CC 2`."""
    judged: SearchedImage | None
    """None if it was not searched, or only by release 0.1.0."""
    finding_numbers: list[int] | None
    """For each attention mark, its finding's number in the exam, if the report gives such numbers."""

    @property
    def numbered_marks(self) -> list[tuple[int, Proposal]]:
        """Each attention mark with the number that the overlays give it. Release 0.2.0 counted on each image."""
        marks = self.judged.attention_marks if self.judged else []
        return list(zip(self.finding_numbers or range(1, len(marks) + 1), marks, strict=False))

    def judgement_of(self, reader: str) -> Judgement:
        """Return what a reader has said of the image."""
        return self.judged.judgements.get(reader, Judgement()) if self.judged else Judgement()


@dataclass(frozen=True)
class Headline:
    """What a reader is told first of an exam."""

    strength: str
    """`strong`, `faint`, or `none` if there is no mark."""
    words: str
    others: str = ""
    """What else is marked."""
    unsearched: int = 0
    """How many of the mammograms were not searched."""


def of_case(db: Db, case_id: str) -> list[NamedMammogram]:
    """Return the case's mammograms in the order of arrival, without those that another image stands for."""
    judged = {each.image.id: each.judged for each in stored_mammograms.of_case(db, case_id)}
    mammograms, seen = [], Counter[str]()
    for image in case_lists.study_images(db, case_id):
        if image.topic == CALCIFICATIONS and image.reason not in (Reason.TWIN, Reason.SYNTHETIC):
            view = image.view or "Side or view unknown"
            seen[view] += 1
            name = f"{view} {seen[view]}" if seen[view] > 1 else view
            numbers = worklists.finding_numbers(db, image.id)
            mammograms.append(NamedMammogram(image, name, judged.get(image.id), numbers))
    return mammograms


def headline(mammograms: Sequence[NamedMammogram]) -> Headline | None:
    """Return the exam's strongest finding and its score, or None if the ledger does not know all of its marks."""
    searched = [each for each in mammograms if each.image.state == "analysed"]
    if not searched or not all(each.judged for each in searched):
        return None
    unsearched = len(mammograms) - len(searched)
    marks = [(each, number, mark) for each in searched for number, mark in each.numbered_marks]
    if not marks:
        return Headline("none", f"No mark on {counted(len(searched), 'searched image')}", unsearched=unsearched)
    best_image, best_number, best = max(marks, key=lambda entry: (entry[2].score, -entry[1]))
    views, others = [], Counter[str]()
    for each, number, mark in marks:
        if number == best_number and (each is best_image or (each.finding_numbers and best_image.finding_numbers)):
            views.append(each.name)
        else:
            others[strength_of(mark)] += 1
    words = f"Finding {best_number}: {strength_of(best)}, score {best.score:.2f}, in {' and '.join(views)}"
    rest = " and ".join(counted(others[each], f"{each} mark") for each in ("strong", "faint") if others[each])
    return Headline(strength_of(best), words, f"Also {rest}" if rest else "No other mark", unsearched)


def strength_of(mark: Proposal) -> str:
    """Return the word for an attention mark's strength."""
    return "strong" if mark.is_strong else "faint"
