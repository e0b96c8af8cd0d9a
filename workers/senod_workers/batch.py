"""The steps of `senod analyze`: sort files into studies, then run the pipeline into a folder."""

from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import PIL.Image
from pydicom import Dataset
from pydicom.misc import is_dicom

from senod_workers import pipeline
from senod_workers.analysis import Analysis, load_analysis
from senod_workers.contract import KEPT_CLASSES, Kind
from senod_workers.identity import AFTER_IDENTITY, file_digest, identify, read_until, text
from senod_workers.mammography.model import Detector
from senod_workers.reasons import NotSearchedError, Reason
from senod_workers.reports.study import Member, resolve_twins, study_results


@dataclass(frozen=True)
class Source:
    file: Path
    analysis_file: Path


@dataclass(frozen=True)
class Study:
    id: str
    out: Path
    images: tuple[tuple[Source, Reason | None], ...]
    """Each with the reason why it has no analysis file, if it has none."""


@dataclass(frozen=True)
class Entry:
    """One input file's line in the summary."""

    path: Path
    reason: Reason | None
    study: str | None = None
    analysis: Analysis | None = None
    outputs: dict[str, str] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return "analysed" if self.reason is None else "failed" if self.reason.is_failure else "skipped"

    def as_json(self) -> dict[str, Any]:
        """An image that was not searched has null findings, never empty ones."""
        header, findings = (self.analysis.header, self.analysis.findings) if self.analysis else (None, None)
        return {
            "path": str(self.path),
            "study": self.study,
            "sop_instance_uid": header and header.sop_instance_uid,
            "side": header and header.side,
            "view": header and header.view,
            "status": self.status,
            "reason": self.reason,
            "explanation": self.reason and self.reason.sentence,
            "findings": findings and asdict(findings),
            "outputs": self.outputs,
        }


Reported = tuple[dict[str, Any], list[Entry]]


def sort_files(files: Iterable[Path], *, named: Set[Path]) -> tuple[dict[str, list[Path]], list[Entry]]:
    """Return the images of each study by its case key, and an entry for every other file.

    An unreadable file counts as a failure if the user `named` it or it claims to be DICOM.
    """
    studies, others = defaultdict(list), []
    seen: dict[str, Path] = {}
    for file in files:
        try:
            dataset = read_until(file, AFTER_IDENTITY)
            sop_class = text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
            if sop_class and not any(kept.startswith(sop_class) for kept in KEPT_CLASSES):
                raise NotSearchedError(Reason.NOT_A_MAMMOGRAM)
            identity = identify(dataset)
            first = seen.setdefault(identity.sop_instance_uid, file)
            if first != file:
                raise NotSearchedError(Reason.DUPLICATE if file_digest(first) == file_digest(file) else Reason.CONFLICT)
            studies[identity.case_key].append(file)
        except NotSearchedError as error:
            is_stray = error.reason is Reason.UNREADABLE and file not in named and not _claims_dicom(file)
            others.append(Entry(file, Reason.NOT_DICOM if is_stray else error.reason))
        except OSError:
            others.append(Entry(file, Reason.UNREADABLE))
    return studies, others


def analyse(source: Source, detector: Detector) -> None:
    pipeline.use_one_core()
    pipeline.analyse_image(source.file, source.analysis_file, detector)


def report(study: Study, detector: Detector) -> Reported:
    """Write a study's results and previews. Their names hold hashes, sides and views only."""
    members = resolve_twins(
        [
            Member(
                pipeline.unsearched(source.file, lost, detector) if lost else load_analysis(source.analysis_file),
                source.analysis_file,
            )
            for source, lost in study.images
        ]
    )
    outputs: dict[Path | None, dict[str, str]] = defaultdict(dict)
    for result in study_results(members, revision=1, predecessor=None):
        member = result.member
        path = study.out / "-".join([study.id, *(_image_name(member.analysis) if member else ()), f"{result.kind}.dcm"])
        pipeline.write_result(result, path)
        made = outputs[member.file if member else None]
        made[result.kind] = path.name
        if result.kind is Kind.OVERLAY:
            made["preview"] = write_preview(result.dataset, path).name
    entries = [
        Entry(source.file, member.analysis.reason, study.id, member.analysis, outputs[member.file])
        for (source, _), member in zip(study.images, members, strict=True)
    ]
    return {"id": study.id, "report": outputs[None].get(Kind.REPORT)}, entries


def unreported(study: Study, reason: Reason) -> Reported:
    return {"id": study.id, "report": None}, [Entry(source.file, reason, study.id) for source, _ in study.images]


def write_preview(overlay: Dataset, beside: Path) -> Path:
    path = beside.with_suffix(".png")
    PIL.Image.fromarray(overlay.pixel_array).save(path, compress_level=1)
    return path


def _image_name(analysis: Analysis) -> list[str]:
    header = analysis.header
    return [*filter(None, (header.side, header.view) if header else ()), analysis.digest[:8]]


def _claims_dicom(file: Path) -> bool:
    return file.suffix.lower() in (".dcm", ".dicom") or is_dicom(file)
