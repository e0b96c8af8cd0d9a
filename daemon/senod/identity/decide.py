"""Work out from a history which header holds for each exposure.

1. A sender's latest word replaces its own earlier ones. An old header from another sender is a repeat.
2. A changed name, birth date, accession number or side is a correction. A changed Patient ID, or other pixels under one
   UID, is a doubt, which an operator's decision settles.
3. A claim that was only fetched counts for nothing beside a live one.
4. A rejection note from the PACS takes the images that it names out of their study.

The ledger sees to two more. Findings, signatures and verdicts follow their exposure, and an erasure covers the history.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from senod.identity.differences import Difference, differences, filing_differences, has_same_pixels, says_the_same
from senod.identity.history import Claim, Decision, Event, Picture, Rejection
from senod_workers.images.same_person import is_same_person


class Fate(Enum):
    """What has become of a claim."""

    HOLDS = auto()
    """Its header is the one that counts for its exposure."""
    DISPUTES = auto()
    """It names another patient, or has other pixels, than the claim that holds."""
    WAITS = auto()
    """It cannot be judged until a worker has decoded it, or an earlier claim."""
    REPEATS = auto()
    """It says nothing that an earlier claim under its UID has not said."""
    SPARE = auto()
    """A repeat under a UID of its own, which serves if the PACS rejects the other."""
    CORRECTED = auto()
    """It held until a claim for the same Patient ID and pixels changed a detail."""
    MENDED = auto()
    """It was damaged, and a whole copy has come."""
    LOST = auto()
    """An operator has refused it, or its sender has since said otherwise."""
    REJECTED = auto()
    """A rejection note from the PACS has named its UID."""
    ONLY_FETCHED = auto()
    """A fetch without `--send` brought it, and it differs from the live study, so it counts for nothing."""
    LONE_TWIN = auto()
    """It is a For Processing image whose For Presentation twin has since gone to another side or patient."""


@dataclass(eq=False)
class Exposure:
    """One picture with all that has been claimed of it, and of other pixels under its UIDs."""

    claims: list[Claim] = field(default_factory=list)
    holder: Claim | None = None
    """The claim whose header holds. With none, the exposure is in no study."""
    picture: Picture | None = None
    """The picture of the last holder, by which a copy under a new UID is recognised."""
    rivals: dict[str, Claim] = field(default_factory=dict)
    """The claims that dispute the holder, by sender."""
    last_words: dict[str, Claim] = field(default_factory=dict)
    """By sender, its latest claim that said something new, or else its first."""
    corrected_at: int = 0
    """The place in the history at which the patient's details were last corrected, or 0.

    A case takes its details from the exposure that was corrected last.
    """
    returned: Claim | None = None
    """A header from before a correction that has since come again. An operator may bring it back."""

    @property
    def in_force(self) -> list[Claim]:
        """The holder, and then its rivals from the oldest."""
        rivals = sorted(self.rivals.values(), key=lambda claim: claim.number)
        return [self.holder, *rivals] if self.holder else rivals


@dataclass(frozen=True)
class Correction:
    """What one claim has changed in the header of its exposure."""

    claim: Claim
    changes: list[Difference]


@dataclass
class Standing:
    """What a history comes to: its exposures, and the fate of every claim."""

    exposures: list[Exposure] = field(default_factory=list)
    fates: dict[Claim, Fate] = field(default_factory=dict)
    corrections: list[Correction] = field(default_factory=list)
    ruled_against: set[str] = field(default_factory=set)
    """The cases from which a decision has taken an exposure. An operator must say whose their other images are."""
    last_kept: Claim | None = None
    """The claim that the last such decision kept."""

    def members(self, case_id: str) -> list[Claim]:
        """Return the claims that make up a case's study."""
        return [each.holder for each in self.exposures if each.holder and each.holder.case_id == case_id]

    def cases_waiting(self) -> set[str]:
        """Return the cases that may send nothing yet, since a copy of one of their images has yet to be decoded."""
        cases = set()
        for exposure in self.exposures:
            if waiting := [claim for claim in exposure.claims if self.fates[claim] is Fate.WAITS]:
                cases |= {claim.case_id for claim in (*exposure.in_force, *waiting)}
        return cases


def decide(history: Sequence[Event]) -> Standing:
    """Return the standing after these events, taken in order.

    Claims that were only fetched count like any other as long as the history has no live claim. Once it has one, they
    are read last, and change nothing.
    """
    claims = [event for event in history if isinstance(event, Claim)]
    is_live = any(claim.is_live for claim in claims)
    replay = _Replay()
    for place, event in enumerate(history, 1):
        replay.place = place
        match event:
            case Claim() if event.is_live or not is_live:
                replay.read_claim(event)
            case Decision():
                replay.read_decision(event)
            case Rejection():
                replay.read_rejection(event)
    for claim in claims:
        if is_live and not claim.is_live:
            replay.read_fetched(claim)
    _set_aside_lone_twins(replay.standing)
    return replay.standing


class _Replay:
    """Reads a history from its start, one event at a time, and builds its standing."""

    def __init__(self) -> None:
        self.standing = Standing()
        self.place = 0
        """Of the event that is being read, counted from 1."""
        self._fates = self.standing.fates
        self._by_uid: dict[str, Exposure] = {}
        self._by_picture: dict[Picture | None, Exposure] = {}
        self._rejected_uids: set[str] = set()
        self._disputed: set[Exposure] = set()

    def read_claim(self, claim: Claim) -> None:
        """Give a claim its exposure and its fate. One that says something new ends its sender's earlier dispute."""
        exposure = self._exposure_of(claim) or self._new_exposure(claim)
        if self._must_wait(exposure, claim):
            self._fates[claim] = Fate.WAITS
        elif self._is_rejected(exposure, claim):
            self._fates[claim] = Fate.REJECTED
        elif self._is_repeat(exposure, claim):
            self._repeat(exposure, claim)
            exposure.last_words.setdefault(claim.sender, claim)
        else:
            exposure.last_words[claim.sender] = claim
            if overtaken := exposure.rivals.pop(claim.sender, None):
                self._fates[overtaken] = Fate.LOST
            self._weigh(exposure, claim)
        exposure.claims.append(claim)
        self._by_uid[claim.uid] = exposure

    def read_decision(self, decision: Decision) -> None:
        """Take out the claims that an operator refused, and let those that were kept hold."""
        self.standing.ruled_against.discard(decision.case_id)
        for exposure in self.standing.exposures:
            refused = [claim for claim in exposure.in_force if claim.number in decision.refuses]
            for claim in refused:
                self._take_out(exposure, claim, Fate.LOST)
            for claim in exposure.claims:
                if claim.number in decision.keeps and claim is not exposure.holder:
                    self._keep(exposure, claim)
            self._weigh_rivals_again(exposure)
            if refused and (kept := exposure.holder):
                losers = {each.case_id for each in exposure.claims if has_same_pixels(each, kept)} - {kept.case_id}
                self.standing.ruled_against |= losers
                if losers:
                    self.standing.last_kept = kept

    def read_rejection(self, note: Rejection) -> None:
        """Take out the claims under a UID that the PACS has rejected. This is rule 4."""
        self._rejected_uids.add(note.uid)
        if exposure := self._by_uid.get(note.uid):
            for claim in exposure.in_force:
                if claim.uid == note.uid:
                    self._reject(exposure, claim)
            self._weigh_rivals_again(exposure)

    def read_fetched(self, claim: Claim) -> None:
        """Note whether a claim that was only fetched agrees with the live one. It changes nothing: this is rule 3."""
        exposure = self._exposure_of(claim)
        agrees = exposure and exposure.holder and says_the_same(exposure.holder, claim)
        self._fates[claim] = Fate.REPEATS if agrees else Fate.ONLY_FETCHED
        if exposure:
            exposure.claims.append(claim)

    def _exposure_of(self, claim: Claim) -> Exposure | None:
        return self._by_uid.get(claim.uid) or self._by_picture.get(claim.picture)

    def _new_exposure(self, claim: Claim) -> Exposure:
        """Begin an exposure for a claim whose UID and picture are both unknown.

        If these pixels once came under another exposure's UID, that was the sender's mistake, and the dispute ends.
        """
        for other in self._disputed:
            for rival in list(other.rivals.values()):
                if claim.picture and rival.picture == claim.picture:
                    self._take_out(other, rival, Fate.LOST)
        self.standing.exposures.append(exposure := Exposure())
        self._recognise_by(exposure, claim.picture)
        return exposure

    def _recognise_by(self, exposure: Exposure, picture: Picture | None) -> None:
        self._by_picture.pop(exposure.picture, None)
        exposure.picture = picture
        if picture:
            self._by_picture[picture] = exposure

    def _must_wait(self, exposure: Exposure, claim: Claim) -> bool:
        """Return whether pixels have yet to be decoded before the claim can be compared with the earlier ones."""
        others = [earlier for earlier in exposure.claims if earlier.digest != claim.digest]
        return bool(others) and not all(each.is_measured for each in (claim, *others))

    def _is_rejected(self, exposure: Exposure, claim: Claim) -> bool:
        """Return whether the PACS has rejected this claim. A changed header under a rejected UID is a new claim."""
        if claim.uid not in self._rejected_uids:
            return False
        under_uid = [earlier for earlier in exposure.claims if earlier.uid == claim.uid]
        return not under_uid or any(says_the_same(earlier, claim) for earlier in under_uid)

    def _is_repeat(self, exposure: Exposure, claim: Claim) -> bool:
        """Return whether the claim says nothing new. This is rule 1.

        A sender that goes back to its own earlier header says something new, so A, B, A ends at A. The same old header
        from a sender that has said nothing yet, such as an archive that forwards late, is only a repeat.
        """
        alike = [earlier for earlier in exposure.claims if says_the_same(earlier, claim)]
        if exposure.holder is None:  # a copy under a new UID may take the place of what was taken out
            alike = [earlier for earlier in alike if earlier.uid == claim.uid]
        if not alike or claim.is_damaged:
            return bool(alike)
        if last_word := exposure.last_words.get(claim.sender):
            return says_the_same(last_word, claim)
        return not any(rival in alike for rival in exposure.rivals.values())

    def _weigh(self, exposure: Exposure, claim: Claim) -> None:
        """Decide whether a claim that says something new corrects, mends or disputes the holder. This is rule 2."""
        holder = exposure.holder
        if holder is None:
            self._replace(exposure, claim, Fate.LOST)
        elif says_the_same(holder, claim):
            self._repeat(exposure, claim)
        elif holder.case_id == claim.case_id and has_same_pixels(holder, claim):
            self._correct(exposure, holder, claim)
        elif _mends(claim, holder):
            self._replace(exposure, claim, Fate.MENDED)
        else:
            exposure.rivals[claim.sender] = claim
            self._disputed.add(exposure)
            self._fates[claim] = Fate.DISPUTES

    def _weigh_rivals_again(self, exposure: Exposure) -> None:
        """Set the rivals against a holder that may have changed. If there is none, the oldest rival holds."""
        rivals, exposure.rivals = exposure.rivals, {}
        for rival in sorted(rivals.values(), key=lambda claim: claim.number):
            self._weigh(exposure, rival)

    def _hold(self, exposure: Exposure, claim: Claim) -> None:
        self._recognise_by(exposure, claim.picture)
        exposure.holder, exposure.returned = claim, None
        self._fates[claim] = Fate.HOLDS

    def _replace(self, exposure: Exposure, claim: Claim, fate: Fate) -> None:
        """Let a claim hold, and give the earlier holder, if there is one, this fate.

        If the claim changes the patient's details from those of its case's last claim, that counts as their correction.
        """
        if exposure.holder:
            self._fates[exposure.holder] = fate
        earlier = [each for each in exposure.claims if each.case_id == claim.case_id and each.number < claim.number]
        if not earlier:
            exposure.corrected_at = 0
        elif filing_differences(earlier[-1].filing, claim.filing):
            exposure.corrected_at = self.place
        self._hold(exposure, claim)

    def _correct(self, exposure: Exposure, holder: Claim, claim: Claim) -> None:
        self.standing.corrections.append(Correction(claim, differences(holder, claim)))
        if filing_differences(holder.filing, claim.filing):
            exposure.corrected_at = self.place
        self._fates[holder] = Fate.CORRECTED
        self._hold(exposure, claim)

    def _repeat(self, exposure: Exposure, claim: Claim) -> None:
        """Record a claim that changes nothing. If it brings back a header from before a correction, note that one."""
        earlier = [each for each in exposure.claims if each.number < claim.number and says_the_same(each, claim)]
        self._fates[claim] = Fate.REPEATS if any(each.uid == claim.uid for each in earlier) else Fate.SPARE
        holder = exposure.holder
        if holder and holder.case_id == claim.case_id and not says_the_same(holder, claim):
            corrected = (each for each in reversed(earlier) if self._fates[each] is Fate.CORRECTED)
            exposure.returned = next(corrected, exposure.returned)

    def _keep(self, exposure: Exposure, claim: Claim) -> None:
        """Let a claim hold because an operator says so."""
        holder = exposure.holder
        if exposure.rivals.get(claim.sender) is claim:
            del exposure.rivals[claim.sender]
        if holder and holder.case_id == claim.case_id and has_same_pixels(holder, claim):
            self._correct(exposure, holder, claim)
        else:
            self._replace(exposure, claim, Fate.LOST)

    def _reject(self, exposure: Exposure, claim: Claim) -> None:
        """Take a claim out, and put in its place a copy under a UID that the PACS has not rejected."""
        was_holder = claim is exposure.holder
        self._take_out(exposure, claim, Fate.REJECTED)
        spares = (each for each in reversed(exposure.claims) if self._fates[each] is Fate.SPARE)
        for spare in spares:
            is_fit = spare.uid not in self._rejected_uids and says_the_same(claim, spare)
            if is_fit and was_holder:
                self._hold(exposure, spare)
                return
            if is_fit and spare.sender == claim.sender:
                exposure.rivals[spare.sender] = spare
                return

    def _take_out(self, exposure: Exposure, claim: Claim, fate: Fate) -> None:
        if claim is exposure.holder:
            exposure.holder = exposure.returned = None
        else:
            del exposure.rivals[claim.sender]
        self._fates[claim] = fate


def _mends(copy: Claim, original: Claim) -> bool:
    """Return whether a copy may replace a damaged original unasked. That must name the same patient, or nobody."""
    is_hers = original.case_id == copy.case_id and is_same_person(original.filing, copy.filing)
    return original.is_damaged and (is_hers or original.names_nobody)


def _set_aside_lone_twins(standing: Standing) -> None:
    """Take out each For Processing image whose For Presentation twin has moved to another side, view or patient.

    An archive may correct only the twin that readers see. The other would then be reported under the old side.
    """

    def place(claim: Claim) -> tuple[str, str | None, str | None]:
        return claim.case_id, claim.shown.get("side"), claim.shown.get("view")

    holders = [exposure.holder for exposure in standing.exposures if exposure.holder]
    taken = {place(claim) for claim in holders if not claim.is_twin}
    for exposure in standing.exposures:
        twin = exposure.holder
        if twin and twin.is_twin and not exposure.rivals and place(twin) not in taken:
            others = (claim for claim in standing.fates if claim not in exposure.claims)
            if any(place(claim) == place(twin) and not claim.is_twin for claim in others):
                exposure.holder = None
                standing.fates[twin] = Fate.LONE_TWIN
