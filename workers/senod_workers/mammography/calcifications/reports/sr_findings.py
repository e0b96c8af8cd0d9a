"""The findings of the CAD report: single image findings (TID 4006), and composite features (TID 4004)."""

from collections.abc import Sequence

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from senod_workers.arrays import PixelPoint
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Appearance, Artefact, Calcification, Findings, Outline
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.exam import Exam, ExamFinding, PlacedCluster
from senod_workers.mammography.location import Depth
from senod_workers.reports import sr_items as sr
from senod_workers.reports.common import graphic_data

DCM = codes.DCM
ALGORITHM_NAME = "senod calcification detection"

CLUSTER = Code("129769006", "SCT", "Calcification Cluster")
SINGLE = Code("129770007", "SCT", "Individual Calcification")
MM = Code("mm", "UCUM", "millimeter")
PERCENT = Code("%", "UCUM", "Percent")

# pydicom's meaning for this code holds a zero-width space.
_IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")
_LONG_AXIS = Code("103339001", "SCT", "Long Axis")
_REQUIRED = Code("111150", "DCM", "Presentation Required: Rendering device is expected to present")
_OPTIONAL = Code("111151", "DCM", "Presentation Optional: Rendering device may present")
_NO_UNITS = Code("1", "UCUM", "no units")
_TYPES = {
    Appearance.FINE: (DCM.CalcificationType, codes.CID6010.MicrocalcificationsOfTheBreast),
    Appearance.COARSE: (DCM.CalcificationType, codes.CID6010.Macrocalcifications),
    Appearance.VASCULAR: (DCM.CalcificationType, codes.CID6010.VascularCalcificationRadiographicFinding),
    Appearance.SKIN: (DCM.CalcificationType, codes.CID6010.CalcifiedSkinOfBreast),
    Appearance.DIFFUSE: (DCM.CalcificationDistribution, codes.CID6012.DiffuseCalcificationDistribution),
}
_DEPTHS = {
    Depth.ANTERIOR: codes.CID6024.Anterior,
    Depth.MIDDLE: codes.CID6024.Middle,
    Depth.POSTERIOR: codes.CID6024.Posterior,
}
_QUADRANTS = {
    "upper outer quadrant": codes.CID6020.UpperOuterQuadrantOfBreast,
    "upper inner quadrant": codes.CID6020.UpperInnerQuadrantOfBreast,
    "lower outer quadrant": codes.CID6020.LowerOuterQuadrantOfBreast,
    "lower inner quadrant": codes.CID6020.LowerInnerQuadrantOfBreast,
}

LibraryPlace = tuple[int, ...]
"""The position of an image in the report's image library."""


def algorithm(answer: MammogramAnswer) -> list[sr.Item]:
    """Return the name and version of what searched an image (TID 4019)."""
    return [
        sr.text(sr.PROPERTIES, DCM.AlgorithmName, ALGORITHM_NAME),
        sr.text(sr.PROPERTIES, DCM.AlgorithmVersion, answer.algorithm),
    ]


def impressions(exam: Exam, located: Sequence[tuple[MammogramAnswer, LibraryPlace]]) -> list[sr.Item]:
    """Return a container (TID 4003) for each finding: first what needs attention, by rank, then the rest by image."""
    writers = {id(answer): _ImageFindings(answer, image) for answer, image in located if answer.findings}
    required = []
    for finding in exam.findings:
        relationship = sr.INFERRED_FROM if len(finding.marks) > 1 else sr.CONTAINS
        clusters = [writers[id(mark.answer)].cluster(relationship, mark, finding.number) for mark in finding.marks]
        required.append(_composite(finding, clusters) if len(clusters) > 1 else clusters[0])
    optional = [writers[id(each.answer)].cluster(sr.CONTAINS, each, n) for n, each in exam.other_groups.items()]
    for answer, _ in located:
        if answer.findings:
            optional += writers[id(answer)].all_but_clusters(answer.findings)
    return [
        sr.container(sr.INFERRED_FROM, _IMPRESSION, [intent, item])
        for intent, items in ((_intent(_REQUIRED), required), (_intent(_OPTIONAL), optional))
        for item in items
    ]


def _intent(intent: Code) -> sr.Item:
    return sr.code(sr.CONCEPT_MOD, DCM.RenderingIntent, intent)


def _certainty(chance: float) -> sr.Item:
    return sr.number(sr.PROPERTIES, DCM.CertaintyOfFinding, round(100 * chance), PERCENT)


def _composite(finding: ExamFinding, clusters: list[sr.Item]) -> sr.Item:
    """TID 4004 and 4005."""
    location = finding.best.location
    assert location is not None
    children = [
        _intent(_REQUIRED),
        sr.code(sr.PROPERTIES, DCM.CompositeType, DCM.TargetContentItemsAreRelatedSpatially),
        sr.code(sr.PROPERTIES, DCM.ScopeOfFeature, DCM.FeatureDetectedOnMultipleImages),
        *algorithm(finding.best.answer),
        sr.number(sr.PROPERTIES, DCM.Distance, round(location.distance_mm), MM),
    ]
    if finding.region and finding.region.name in _QUADRANTS:
        children.append(sr.code(sr.PROPERTIES, DCM.QuadrantLocation, _QUADRANTS[finding.region.name]))
    children.append(sr.code(sr.PROPERTIES, DCM.Depth, _DEPTHS[location.depth]))
    return sr.code(sr.CONTAINS, DCM.CompositeFeature, CLUSTER, children + clusters)


class _ImageFindings:
    """Writes the findings of one library image."""

    def __init__(self, answer: MammogramAnswer, image: LibraryPlace) -> None:
        self._algorithm, self._image, self._optional = algorithm(answer), image, _intent(_OPTIONAL)
        self._types = {kind: sr.code(sr.PROPERTIES, *row) for kind, row in _TYPES.items()}

    def cluster(self, relationship: str, placed: PlacedCluster, number: int) -> sr.Item:
        """Return the single image finding of a cluster.

        A cluster's certainty is its score, so that a workstation shows the number that the overlay does.

        The template has no item for a mark's strength, so that is a parameter of its algorithm.
        """
        cluster = placed.cluster
        strength = sr.text(sr.PROPERTIES, DCM.AlgorithmParameters, f"strength={wording.strength(cluster)}")
        children = [
            _intent(_REQUIRED) if cluster.needs_attention else self._optional,
            sr.text(sr.OBS_CONTEXT, DCM.TrackingIdentifier, wording.cluster_name(placed, number)),
            *self._algorithm,
            *([strength] if cluster.needs_attention else []),
            _certainty(cluster.certainty if cluster.score is None else cluster.score),
            self._centre(cluster.centre),
            self._outline(DCM.Outline, cluster.outline),
            *([self._types[cluster.kind]] if cluster.kind in self._types else []),
            sr.number(sr.PROPERTIES, DCM.NumberOfCalcifications, len(cluster.members), _NO_UNITS),
            *(self._single(sr.INFERRED_FROM, member, has_type=False) for member in cluster.members),
        ]
        return sr.code(relationship, DCM.SingleImageFinding, CLUSTER, children)

    def all_but_clusters(self, findings: Findings) -> list[sr.Item]:
        items = [
            self._single(
                sr.CONTAINS, speck, has_type=speck.kind in (Appearance.COARSE, Appearance.VASCULAR, Appearance.SKIN)
            )
            for speck in findings.calcifications
        ]
        items += map(self._artefact, findings.artefacts)
        if findings.nipple:
            items.append(self._finding(codes.CID6014.Nipple, self._centre(findings.nipple)))
        outlines = [self._outline(DCM.BreastOutlineIncludingPectoralMuscleTissue, findings.breast)]
        if findings.pectoral:
            outlines.append(self._outline(DCM.PectoralMuscleOutline, findings.pectoral))
        return [*items, self._finding(DCM.BreastGeometry, *outlines)]

    def _artefact(self, artefact: Artefact) -> sr.Item:
        """Return the non-lesion finding of an artefact.

        No object type means a defect or an unknown foreign body, so the identifier tells the two apart.
        """
        children = [
            self._optional,
            sr.text(sr.OBS_CONTEXT, DCM.TrackingIdentifier, artefact.kind.replace("_", " ")),
            *self._algorithm,
            self._centre(artefact.centre),
            self._outline(DCM.Outline, artefact.outline),
            sr.code(sr.PROPERTIES, DCM.ObjectType, DCM.Unspecified),
        ]
        return sr.code(sr.CONTAINS, DCM.SingleImageFinding, DCM.NonLesion, children)

    def _finding(self, kind: Code, *details: sr.Item, relationship: str = sr.CONTAINS) -> sr.Item:
        return sr.code(relationship, DCM.SingleImageFinding, kind, [self._optional, *self._algorithm, *details])

    def _single(self, relationship: str, speck: Calcification, *, has_type: bool) -> sr.Item:
        kind = [self._types[speck.kind]] if has_type and speck.kind else []
        size = sr.number(sr.PROPERTIES, _LONG_AXIS, round(speck.long_axis_mm, 2), MM)
        details = _certainty(speck.certainty), self._centre(speck.centre), *kind, size
        return self._finding(SINGLE, *details, relationship=relationship)

    def _centre(self, point: PixelPoint) -> sr.Item:
        return sr.coordinates(DCM.Center, graphic_data([point]), self._image)

    def _outline(self, name: Code, outline: Outline) -> sr.Item:
        return sr.coordinates(name, graphic_data(outline, closed=True), self._image)
