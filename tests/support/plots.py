"""What befalls each study of the fault run, and which of its results are right in the end."""

from copy import deepcopy
from dataclasses import dataclass, field

from pydicom.uid import generate_uid

from support.images import FOUR_VIEWS, changed, miniature
from support.reading import CadReport

TWISTS = ("name", "keep_new", "withdraw", "side", "keep_old", "hang")
ERASED = "Erased^"
"""How the name of every withdrawn patient begins."""


@dataclass
class Plot:
    number: int
    twist: str | None
    views: int
    study_uid: str = field(default_factory=generate_uid)
    image_uids: list = field(default_factory=list)
    offered_before: set | None = None
    """The results that had been offered, and so may have been on their way, when senod learnt better."""

    def first(self):
        name = f"{ERASED if self.twist == 'withdraw' else 'First^'}{self.number}"
        details = {"PatientID": f"P{self.number}", "PatientName": name, "AccessionNumber": f"A{self.number}"}
        self._exam = [miniature(*view, study_uid=self.study_uid, **details) for view in FOUR_VIEWS[: self.views]]
        self.image_uids = [image.SOPInstanceUID for image in self._exam]
        return self._exam

    def second(self):
        """Return the images that are sent again, with another header."""
        change = {
            "name": {"PatientName": f"Second^{self.number}"},
            "side": {"ImageLaterality": "L"},
            "keep_new": {"PatientID": f"Q{self.number}"},
            "keep_old": {"PatientID": f"Q{self.number}"},
        }.get(self.twist)
        exam, self._exam = self._exam, None
        return [changed(deepcopy(image), **change) for image in exam] if change else []

    def is_wrong(self, result):
        match self.twist:
            case "name":
                return result.PatientName != f"Second^{self.number}"
            case "side":
                return "R CC:" in (CadReport(result).text if result.Modality == "SR" else result.ImageComments)
            case "keep_new" | "keep_old":
                return result.PatientID != f"{'Q' if self.twist == 'keep_new' else 'P'}{self.number}"
        return self.twist == "withdraw"


def plots(count, rng):
    """The first few have a twist each, so that a short run deals every kind. Of the rest, four in ten have one."""
    twists = [*TWISTS, *(rng.choice(TWISTS) if rng.random() < 0.4 else None for _ in range(count))][:count]
    return [Plot(n, twist, 1 if twist == "side" else rng.choice((*[1] * 8, 2, 4))) for n, twist in enumerate(twists)]
