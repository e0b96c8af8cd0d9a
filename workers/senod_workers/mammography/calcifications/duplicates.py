"""Set aside the images that only repeat another of their study, so that no breast is reported twice.

They are the For Processing twin of a For Presentation image, and a synthetic view beside an ordinary one.
"""

from collections.abc import Sequence
from dataclasses import replace

from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.reasons import Reason
from senod_workers.topics.study import Member

SET_ASIDE = (Reason.TWIN, Reason.SYNTHETIC)


def set_aside_duplicates(members: Sequence[Member[MammogramAnswer]]) -> list[Member[MammogramAnswer]]:
    """Return the members, with a reason in place of the findings of each that repeats another."""
    resolved = list(members)
    for reason, stands_for in ((Reason.TWIN, _is_twin_of), (Reason.SYNTHETIC, _stands_for_synthetic)):
        resolved = [
            replace(member, analysis=replace(member.analysis, reason=reason, findings=None))
            if any(stands_for(other.analysis, member.analysis) for other in resolved)
            else member
            for member in resolved
        ]
    return resolved


def _is_twin_of(shown: MammogramAnswer, raw: MammogramAnswer) -> bool:
    """Return whether a For Presentation image and a raw one are the same exposure.

    Only a reference to the raw image, or the same moment of the same view, proves that. A raw image that was attempted
    is set aside only for a twin that got at least as far.
    """
    if shown.header is None or raw.header is None or shown.header.for_processing or not raw.header.for_processing:
        return False
    got_less_far = (raw.findings and not shown.findings) or (raw.failed and not shown.was_attempted)
    if shown.header.is_synthetic or got_less_far:
        return False
    if shown.header.source_uids:
        return raw.header.sop_instance_uid in shown.header.source_uids
    exposures = [(h.side_and_view, h.modifiers, h.acquisition_time) for h in (shown.header, raw.header)]
    return bool(shown.header.side_and_view and shown.header.acquisition_time) and exposures[0] == exposures[1]


def _stands_for_synthetic(ordinary: MammogramAnswer, synthetic: MammogramAnswer) -> bool:
    """Return whether an ordinary image was searched, and is known to show the same view as a synthetic one."""
    one, other = ordinary.header, synthetic.header
    if one is None or other is None or one.is_synthetic or not other.is_synthetic:
        return False
    if ordinary.findings is None or not synthetic.was_attempted:
        return False
    return bool(one.side_and_view) and (one.side_and_view, one.modifiers) == (other.side_and_view, other.modifiers)
