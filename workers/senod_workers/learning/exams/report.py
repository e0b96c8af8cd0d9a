"""The words and tables of `report.md`, for a clinical lead: first what matters, then the figures, then the lists."""

from collections.abc import Iterator, Sequence

from senod_workers.learning.exams.estimates import PairedDifference, Proportion
from senod_workers.learning.exams.exam_lists import JOINED_FILE, lists_to_look_up
from senod_workers.learning.exams.figures import (
    FEWEST_TO_COMPARE,
    FlagFigures,
    GroupFigures,
    ModelComparison,
    TrialFigures,
)
from senod_workers.learning.exams.joining import JoinedExams
from senod_workers.learning.exams.outcomes import Outcome
from senod_workers.learning.exams.plots import ROC_FILE, THRESHOLDS_FILE
from senod_workers.learning.markdown import as_markdown, markdown_table
from senod_workers.words import counted

FEW_CANCERS = 30
"""With fewer, the interval of a sensitivity spans over 20 points."""
SCREENING_SHARE = 0.05
"""A share of cancers that no screening programme reaches."""

_HOW_TO_READ = f"""\
- senod seeks clusters of calcifications, and nothing else. It is research software.
- By default, an exam is *flagged* if it has a strong mark. With `flag_from`, it is flagged if its score reaches that.
- A cancer is *found* if its exam is flagged. The outcomes do not say where a cancer lay, so the mark need not be on it.
- The *area* under the ROC curve is the chance that a cancer outscores an exam without one: 0.5 by luck, and 1 at best.
- An exam that was not searched is never flagged, and ranks last. Recalled and benign exams count as without cancer.
- Brackets hold 95% intervals, in which the exams of one patient count together.
- This report and `{JOINED_FILE}` hold accession numbers. The plots and `exams.json` hold none."""


def summary(folders: Sequence[JoinedExams], figures: Sequence[TrialFigures], comparison: ModelComparison | None) -> str:
    """Return the report's opening, which names no exam."""
    parts = [_verdict(comparison)] if comparison else []
    for letter, joined, measured in zip("AB", folders, figures, strict=False):
        source = f"The tables in {as_markdown(str(joined.tables.folder))}"
        source += f", by model {as_markdown(' and '.join(measured.models))}" if measured.models else ""
        cautions = (f"**Caution:** {caution}" for caution in (*_gaps(measured), *_limits(measured)))
        points = [*_findings(measured), *cautions]
        label = f"**{letter}.** " if comparison else ""
        parts += [f"{label}{source}:", "\n".join(f"- {point}" for point in points)]
    return "\n\n".join(parts)


def report(
    folders: Sequence[JoinedExams], figures: Sequence[TrialFigures], comparison: ModelComparison | None, *, plots: bool
) -> str:
    """Return the whole report."""
    sections = [("In short", summary(folders, figures, comparison)), ("How to read this", _HOW_TO_READ)]
    if plots:
        sections.append(("Curves", f"![The ROC curve]({ROC_FILE})\n\n![Each threshold]({THRESHOLDS_FILE})"))
    if comparison:
        sections.append(("A and B on the same exams", _compared(comparison)))
    for letter, joined, measured in zip("AB", folders, figures, strict=False):
        for title, text in (*_details(measured), *lists_to_look_up(joined)):
            sections.append((f"{letter}: {title}" if comparison else title, text))
    body = "\n\n".join(f"## {title}\n\n{text}" for title, text in sections)
    return f"# How senod did on these exams\n\n{body}\n"


def _findings(figures: TrialFigures) -> Iterator[str]:
    tally, everything, calcified = figures.tally, figures.all_cancers, figures.calcified
    yield (
        f"{counted(tally.exams, 'exam')} of {counted(tally.patients, 'patient')} have an outcome,"
        f" with {counted(tally.outcomes[Outcome.CANCER], 'cancer')}."
    )
    if calcified.cancers_found.total:
        yield f"Cancers that showed as calcifications, found: {_fraction(calcified.cancers_found)}."
    if everything.cancers_found.total:
        yield f"All cancers, found: {_fraction(everything.cancers_found)}."
    if everything.strong_mark_on_its_side.total:
        yield f"Found cancers with a strong mark in their own breast: {_fraction(everything.strong_mark_on_its_side)}."
    if everything.flagged_without_cancer.total:
        yield f"Exams without cancer, flagged: {_fraction(everything.flagged_without_cancer)}."
    if everything.auc is not None:
        apart = f", and {_area(calcified)} for the calcified ones" if calcified.auc is not None else ""
        yield f"Area under the ROC curve: {_area(everything)} for all cancers{apart}."
        intervals = filter(None, (everything.auc_interval, calcified.auc_interval))
        if all(low <= 0.5 for low, _ in intervals):
            yield "**These exams do not show that senod ranks cancers better than luck would.**"
    if everything.cancers_found.total:
        yield _advice(figures)


def _advice(figures: TrialFigures) -> str:
    is_calcified, flag = bool(figures.calcified.cancers_found.total), figures.at_sensitivity
    aim = f"{100 * figures.sensitivity:g}% of {'the calcified' if is_calcified else 'all'} cancers"
    if flag is None:
        return f"No `flag_from` finds {aim}: too many of them have a score of 0, or were not searched."
    is_useless = flag.flagged_without_cancer.count > flag.flagged_without_cancer.total / 2
    warning = ", which flags most exams without cancer" if is_useless else ""
    unmarked = f" Of those, {flag.flagged_with_no_mark:,} have no mark to show." if flag.flagged_with_no_mark else ""
    return (
        f"To find {aim} takes `flag_from = {flag.flag_from:g}`{warning}."
        f" Here that finds {_fraction(flag.calcified_found if is_calcified else flag.cancers_found)}."
        f" Exams flagged: {_fraction(flag.flagged)}.{unmarked}"
        " It was chosen on these cancers, so expect fewer of new ones."
    )


def _gaps(figures: TrialFigures) -> Iterator[str]:
    """Yield a caution for each way in which an exam or a row lacks its counterpart."""
    tally, found = figures.tally, figures.all_cancers.cancers_found
    unmatched = f"{counted(tally.unmatched_rows, 'row')} of the outcomes matched no exam"
    if tally.unmatched_cancers:
        total = found.total + tally.unmatched_cancers
        yield (
            f"{unmatched}, with {counted(tally.unmatched_cancers, 'cancer')}."
            f" Counted as missed, senod found {found.count:,} of {total:,} ({_percent(found.count / total)})."
        )
    elif tally.unmatched_rows:
        yield f"{unmatched}. None of them is a cancer."
    if tally.not_searched:
        yield f"{counted(tally.not_searched, 'exam')} could not be searched. A cancer among them counts as missed."
    if tally.exams_without_outcome:
        yield (
            f"no figure counts the {counted(tally.exams_without_outcome, 'exam')} with no outcome,"
            f" of which senod flagged {tally.flagged_without_outcome:,}."
        )
    if tally.taken_as_normal:
        yield f"{counted(tally.taken_as_normal, 'exam')} with no row in the outcomes counted as normal."


def _limits(figures: TrialFigures) -> Iterator[str]:
    """Yield a caution for each thing that these exams cannot show."""
    tally, found = figures.tally, figures.all_cancers.cancers_found
    if tally.outcomes[Outcome.CANCER] > SCREENING_SHARE * tally.exams:
        yield (
            f"{_percent(tally.outcomes[Outcome.CANCER] / tally.exams)} of these exams are cancers, far more than in"
            " screening. For the workload, go by the exams without cancer."
        )
    if len(figures.models) > 1:
        yield "these tables mix the results of several models."
    if not found.total:
        yield "no exam has the outcome cancer, so there is no sensitivity and no ROC curve."
    elif found.total < FEW_CANCERS:
        yield "with so few cancers, go by the intervals."
    if not figures.all_cancers.flagged_without_cancer.total:
        yield "there is no ROC curve without exams that are free of cancer. List them, or give `--unlisted-are-normal`."


def _verdict(comparison: ModelComparison) -> str:
    shared = f"the {counted(comparison.exams, 'exam')} that both have, with {counted(comparison.cancers, 'cancer')}"
    if comparison.is_identical:
        return f"**The models do not differ.** A and B give the same scores and flags to {shared}."
    if (verdict := comparison.verdict) is None:
        return (
            f"**These exams cannot tell whether the models differ.** That takes {FEWEST_TO_COMPARE} patients with a"
            f" cancer and some without, among {shared}."
        )
    if verdict.differs:
        head = f"The models differ: {'B' if verdict.difference > 0 else 'A'} ranks cancers better."
    else:
        head = "The models do not differ by more than chance in how they rank cancers."
    words = (
        f"**{head}** On {shared}, the area for {'calcified' if comparison.rests_on_calcified else 'all'} cancers is"
        f" {verdict.first:.3f} for A and {verdict.second:.3f} for B, a change of {_change(verdict, is_share=False)}."
    )
    flags = (
        ("finds", "the cancers", comparison.cancers_found),
        ("flags", "the other exams", comparison.flagged_without_cancer),
    )
    for verb, exams, change in flags:
        if change:
            words += f" By default, A {verb} {_percent(change.first)} of {exams} and B {_percent(change.second)}"
            words += ", which is more than chance." if change.differs else ", which may be chance."
    return words


def _compared(comparison: ModelComparison) -> str:
    rows = []
    for name, change, is_share in (
        ("Area, calcified cancers", comparison.calcified_auc, False),
        ("Area, all cancers", comparison.auc, False),
        ("Calcified cancers found", comparison.calcified_found, True),
        ("All cancers found", comparison.cancers_found, True),
        ("Exams without cancer, flagged", comparison.flagged_without_cancer, True),
    ):
        if change:
            values = (_percent(value) if is_share else f"{value:.3f}" for value in (change.first, change.second))
            rows.append([name, *values, _change(change, is_share=is_share), "yes" if change.differs else "no"])
    return (
        markdown_table(("Figure", "A", "B", "B less A", "More than chance?"), rows)
        + "\n\nThis table and the curves leave out the exams that only one folder has:"
        f" {comparison.only_in_first:,} of A and {comparison.only_in_second:,} of B."
        " A model that was adapted on these patients looks better here than it is."
    )


def _details(figures: TrialFigures) -> Iterator[tuple[str, str]]:
    kinds = {
        "Showed as calcifications": figures.calcified,
        "Showed no calcifications": figures.not_calcified,
        "The outcomes do not say": figures.calcifications_unknown,
    }
    kinds = {name: group for name, group in kinds.items() if group.cancers_found.total}
    if len(kinds) > 1:
        kinds["All"] = figures.all_cancers
    if kinds:
        rows = [(name, _fraction(g.cancers_found), _fraction(g.cancers_marked), _area(g)) for name, g in kinds.items()]
        yield "Cancers", markdown_table(("Cancers", "Found", "With any mark, even a faint one", "Area"), rows)
        yield "Was the mark in the correct breast?", _sides(figures, kinds)
    yield "Each threshold", _thresholds(figures)
    by_outcome = [(name, _fraction(flagged)) for name, flagged in figures.flagged_by_outcome.items() if flagged.total]
    yield "Each outcome", markdown_table(("Outcome", "Flagged"), by_outcome)
    yield "Each device", _devices(figures.devices)
    yield "Where every exam went", _where_exams_went(figures)


def _sides(figures: TrialFigures, kinds: dict[str, GroupFigures]) -> str:
    if not figures.all_cancers.strong_mark_on_its_side.total:
        return "This takes found cancers with a `side` in the outcomes, and `images.csv` beside `exams.csv`."
    header = "Found cancers", "A strong mark is in the cancer's breast", "So is the exam's best mark", "Side not given"
    rows = []
    for name, group in kinds.items():
        strong, best = group.strong_mark_on_its_side, group.best_score_on_its_side
        rows.append((name, _fraction(strong), _fraction(best), f"{group.cancers_found.count - strong.total:,}"))
    return markdown_table(header, rows)


def _thresholds(figures: TrialFigures) -> str:
    def shares(flag: FlagFigures) -> dict[str, Proportion]:
        named = {
            "Calcified cancers found": flag.calcified_found,
            "All cancers found": flag.cancers_found,
            "Found in the cancer's breast": flag.found_on_its_side,
            "Exams flagged": flag.flagged,
            "Exams without cancer, flagged": flag.flagged_without_cancer,
        }
        return {name: share for name, share in named.items() if share.total}

    header = ["`flag_from`", *(f"{name}, of {share.total:,}" for name, share in shares(figures.default_flag).items())]
    rows = [
        ["default" if flag.flag_from is None else f"{flag.flag_from:g}"]
        + [f"{share.count:,}: {_share(share)}" for share in shares(flag).values()]
        for flag in (figures.default_flag, *figures.thresholds)
    ]
    return markdown_table(header, rows)


def _devices(devices: dict[str, GroupFigures]) -> str:
    if not any(devices):
        return "The tables name no device. `images.csv` has the images' Station Name, except with `--tables-only`."
    header = "Device", "Exams", "Not searched", "Cancers found", "Exams without cancer, flagged", "Area"
    rows = []
    for name, group in devices.items():
        counts = f"{group.exams:,}", f"{group.not_searched:,}"
        shares = _fraction(group.cancers_found), _fraction(group.flagged_without_cancer)
        rows.append((as_markdown(name) or "not named", *counts, *shares, _area(group)))
    return markdown_table(header, rows)


def _where_exams_went(figures: TrialFigures) -> str:
    tally = figures.tally
    counts = {
        "Exams in the tables": tally.exams_in_tables,
        "Less those joined to another of the same patient and accession number": tally.merged_studies,
        "Less those with no outcome": tally.exams_without_outcome,
        "**Exams in the figures**": tally.exams,
        "Of those, not searched": tally.not_searched,
        "Of those, with no mark and searched only in part": tally.partly_searched,
        "Of those, with several rows in the outcomes, of which the gravest counts": tally.exams_with_several_rows,
        "Rows of the outcomes that matched no exam": tally.unmatched_rows,
    }
    return markdown_table(("", "Count"), [(name, f"{count:,}") for name, count in counts.items()])


def _fraction(share: Proportion) -> str:
    return f"{share.count:,} of {share.total:,}, {_share(share)}" if share.total else "none to count"


def _share(share: Proportion) -> str:
    assert share.share is not None and share.interval is not None
    low, high = map(_percent, share.interval)
    return f"{_percent(share.share)} ({low.removesuffix('%')} to {high})"


def _percent(share: float) -> str:
    """Give a decimal near the ends, where whole numbers would hide a missed cancer or a doubled workload."""
    return f"{share:.1%}" if 0 < round(share, 4) < 0.0995 or 0.99 < round(share, 4) < 1 else f"{share:.0%}"


def _area(group: GroupFigures) -> str:
    if group.auc is None or group.auc_interval is None:
        return "none"
    return f"{group.auc:.3f} ({group.auc_interval[0]:.3f} to {group.auc_interval[1]:.3f})"


def _change(change: PairedDifference, *, is_share: bool) -> str:
    values = (change.difference, *change.interval)
    value, low, high = (f"{100 * each:+.1f}" if is_share else f"{each:+.3f}" for each in values)
    return f"{value}{' points' * is_share} ({low} to {high})"
